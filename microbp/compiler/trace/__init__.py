"""Run a function on traced numbers, and record what it does as a graph."""
