"""Rules for SciPy and pandas, loaded by name when followed code first calls them."""
