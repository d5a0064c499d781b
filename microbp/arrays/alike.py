"""Recognise a result that was computed twice, as each factor of `norm(x) * norm(x)` is."""

from typing import Any

import numpy as np

from microbp.arrays import steps
from microbp.arrays.shape import shape_of
from microbp.engine import table
from microbp.engine.node import Node
from microbp.engine.op import Operand


def alike(x: Any, y: Any, reach: int = 4) -> bool:
    """Whether the last few steps behind two operands are the same, from the same nodes."""
    if x is y:
        return True
    if not isinstance(x, Node) or not isinstance(y, Node):
        return _equal(x, y)
    if not reach or shape_of(x) != shape_of(y):
        return False
    one, other = steps.step_of(x), steps.step_of(y)
    return (
        one is not None
        and other is not None
        and one.op is other.op is not table.copy  # a copy may be a transform's own input
        and _equal([*one.params.items()], [*other.params.items()])
        and len(one.operands) == len(other.operands)
        and all(alike(*pair, reach - 1) for pair in zip(one.operands, other.operands, strict=True))
    )


def _equal(x: Any, y: Any) -> bool:
    if isinstance(x, Operand) or isinstance(y, Operand):
        return x is y
    if isinstance(x, list | tuple) and isinstance(y, list | tuple):
        return len(x) == len(y) and all(map(_equal, x, y))
    if isinstance(x, np.ndarray) or isinstance(y, np.ndarray):
        return np.array_equal(x, y)
    return (isinstance(x, int | float | str | slice | None) and x == y) or x is y
