"""The curvature of a smooth function of a length, such as norm(x)², where the length is 0.

A length h = |x| gives x the share adjoint · x / h, and at its kink the share 0. That is the right
value, but the wrong slope if the adjoint is 0 there too: then adjoint / h has a limit, the
derivative of the adjoint by h. Where the share will be differentiated, x times that limit is added.
"""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np

from microbp.arrays import steps
from microbp.arrays.ops import moves, reductions
from microbp.arrays.shape import shape_of
from microbp.engine import table
from microbp.engine.node import Node
from microbp.engine.op import Number, Op, Operand, chain
from microbp.engine.reverse import reverse_pass

# The factor of the adjoint that vanishes with h, such as the 2h of h², is a few steps behind it.
# What lies further back is multiplied by that 0. To look no further keeps the pass linear in time.
_REACH = 14
_TWIN_REACH = 4


def install() -> None:
    for op in (table.absolute, table.hypot, reductions.norm):
        op.share = partial(_share, op, op.share)  # type: ignore[method-assign]


def _share(
    op: Op, usual: Any, i: int, adjoint: Number, h: Number, inputs: Sequence[Number], **params: Any
) -> Number:
    share = usual(i, adjoint, h, inputs, **params)
    if not isinstance(h, Node) or not _may_hold(h == 0):
        return share
    node = getattr(adjoint, "stacked", adjoint)  # a Jacobian pulls many seeds back together
    if not isinstance(node, Node) or not (lengths := _lengths_behind(node, h)):
        return share
    if node is not adjoint:
        raise TypeError("at the kink of a length, seeds must be pulled back one at a time")
    at_kink = table.logical_and(h == 0, adjoint == 0)
    if not _may_hold(at_kink):
        return share
    with suppress(TypeError):  # a primitive with no second derivative says so itself, if need be
        rate = _rate(adjoint, lengths, at_kink)
        rate = table.where(table.logical_and(at_kink, abs(rate) < np.inf), rate, 0.0)
        if params:
            rate = moves.with_axes_kept(rate, inputs[i], params["axes"])
        return share + chain(rate, inputs[i])
    return share


def _may_hold(condition: Number) -> bool:
    """A traced condition is not asked, so that one compiled program serves both cases."""
    return isinstance(condition, Operand) or bool(np.any(condition))


def _lengths_behind(adjoint: Node, h: Node) -> dict[Node, bool]:
    """The near nodes that depend on h, each with whether it is h itself."""
    found: dict[Node, bool] = {}
    for node in sorted(_near(adjoint), key=attrgetter("_number")):
        is_length = _same(node, h, _TWIN_REACH)
        if is_length or any(parent in found for parent in steps.parents(node)):
            found[node] = is_length
    return found


def _rate(adjoint: Node, lengths: dict[Node, bool], at_kink: Number) -> Number:
    """The derivative of the adjoint, as the lengths that are at the kink grow."""
    seeds = {adjoint: table.where(at_kink, 1.0, 0.0)}
    shares = reverse_pass(seeds, lengths.__contains__, steps.nodes_seen)
    return sum(steps.whole(share) for node, share in shares if lengths[node])


def _near(adjoint: Node) -> set[Node]:
    """The shares whose sum is the adjoint, and what is within reach behind them."""
    level, near = [adjoint], {adjoint}

    def unseen(node: Node) -> list[Node]:
        found = [x for x in dict.fromkeys(steps.parents(node)) if x not in near]
        near.update(found)
        return found

    for node in level:  # the list grows as we go
        if (step := steps.step_of(node)) and step.op is table.add:
            level += unseen(node)
    for _ in range(_REACH):
        level = [parent for node in level for parent in unseen(node)]
    return near


def _same(x: Any, y: Any, reach: int) -> bool:
    """Whether two operands were computed alike, as the factors of `norm(x) * norm(x)` are."""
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
        and one.op is other.op
        and _equal([*one.params.items()], [*other.params.items()])
        and len(one.operands) == len(other.operands)
        and all(_same(*pair, reach - 1) for pair in zip(one.operands, other.operands, strict=True))
    )


def _equal(x: Any, y: Any) -> bool:
    if isinstance(x, Operand) or isinstance(y, Operand):
        return x is y
    if isinstance(x, list | tuple) and isinstance(y, list | tuple):
        return len(x) == len(y) and all(map(_equal, x, y))
    if isinstance(x, np.ndarray) or isinstance(y, np.ndarray):
        return np.array_equal(x, y)
    return (isinstance(x, int | float | str | slice | None) and x == y) or x is y
