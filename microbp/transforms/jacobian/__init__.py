"""Jacobians and Hessians: many seeds pulled back through one recording."""
