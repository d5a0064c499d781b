"""Tensor, the methods that nodes share with NumPy's arrays, and NumPy's functions on nodes."""
