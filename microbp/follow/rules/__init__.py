"""Rules for Python's own functions and NumPy's. The `registry` loads each module when needed."""
