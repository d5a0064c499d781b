"""Compile a function again from its source, with hooks in it."""
