"""NumPy's functions, written with operations: one module for a topic.

The public ones, such as `bp.sum`, take numbers, arrays and nodes alike, and give plain numbers
where no node is among them. The others are reached through a module's `RULES`.
"""
