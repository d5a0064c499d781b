"""Rules for SciPy, pandas and numba, loaded by name when followed code first calls them."""
