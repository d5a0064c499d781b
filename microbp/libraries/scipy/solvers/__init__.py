"""Solvers, differentiated by their own mathematics while they run on plain numbers."""
