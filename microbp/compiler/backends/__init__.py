"""Run the IR: on NumPy, as generated Python, or as machine code."""
