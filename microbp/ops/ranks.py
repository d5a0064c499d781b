"""Where operands of several kinds meet in one call, the kind with the highest rank applies the op.

It unwraps its own arguments and calls the op again, so a kind ranks above those that it can hold.
"""

from microbp.engine import Value

TRACED = 1  # a number in a program that is being compiled
SOLVER_TRACER = 2  # a number in a solver's callback
VALUE: int = Value._rank
TENSOR: int = VALUE + 1
INTEGER_NODE: int = VALUE + 2  # an integer argument of a compiled function
ABSTRACT_ADJOINT = 70  # a batch of adjoints, or their sparsity pattern
COMPLEX = 80
MUTABLE = 90  # an array or table in followed code
SYMBOL = 100  # a formula in a lesson
