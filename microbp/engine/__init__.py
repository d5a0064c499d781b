"""Nodes that record a computation, and the reverse pass that differentiates it.

Read `node`, `value` and `reverse`, in that order.
"""

from microbp.engine.tensor import Tensor
from microbp.engine.value import Value

__all__ = ["Tensor", "Value"]
