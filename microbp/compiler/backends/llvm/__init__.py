"""The native back end: LLVM IR, written as text and compiled by llvmlite.

`arrays` generates code for a graph of whole arrays, and `scalars` for a scalar program. Both take
each op's IR from `forms`, and `jit` makes their module into a built-in function of Python.
"""
