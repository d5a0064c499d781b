"""Native code for a program with branches and loops.

`driver` writes the control flow and the work on single numbers, and leaves it to LLVM to optimise
and vectorise them. The `segments` of work on arrays go through the array back end.
"""
