"""The native back end: LLVM IR, written as text and compiled by llvmlite.

`plan` rolls repeats into `loops` and gives values their places in memory. `module` writes the IR,
with each operation's form from `forms`. `jit` makes that into a built-in function of Python.
"""
