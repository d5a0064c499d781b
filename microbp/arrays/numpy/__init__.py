"""The public functions: NumPy's arguments, checked and turned into operations.

They take numbers, arrays and nodes alike, and give plain numbers where no node is among them.
"""
