"""Small helpers for the operands of a rule: plain numbers, nodes or traced numbers."""

from collections.abc import Sequence

import numpy as np

from microbp.engine.node import Node
from microbp.engine.op import Number
from microbp.ops import shape as moves
from microbp.ops.shape import shape_of
from microbp.ops.steps import is_traced as is_traced


def flat(x: Number) -> Number:
    return x if len(shape_of(x)) == 1 else moves.reshape(x, shape=(int(np.prod(shape_of(x))),))


def joined(parts: Sequence[Number]) -> Number:
    """All the entries of the parts, in one vector."""
    if not any(map(shape_of, parts)):
        return moves.stack(*parts, axis=0) if parts else np.zeros(0)
    vectors = [flat(part) for part in parts]
    if len(vectors) == 1:
        return vectors[0]
    bounds = (0, *np.cumsum([x.shape[0] for x in vectors]).tolist())
    return moves.concatenate(*vectors, axis=0, bounds=bounds)


def is_tracked(x: object) -> bool:
    """Whether someone may ask for a derivative by `x`."""
    return isinstance(x, Node) and x.requires_grad
