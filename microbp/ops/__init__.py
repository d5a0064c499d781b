"""Every operation and its derivative rule, written once. Nothing here knows of nodes.

Start with `table`, the elementwise rules. `op` says what an operation is. The other modules hold
the operations that work on whole arrays.
"""
