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
from microbp.arrays.alike import alike
from microbp.engine import table
from microbp.engine.node import Node
from microbp.engine.op import Number, Op, Operand, chain
from microbp.engine.reverse import reverse_pass
from microbp.ops import reductions
from microbp.ops import shape as moves

# The factor of the adjoint that vanishes with h, such as the 2h of h², is a few steps behind it.
# What lies further back is multiplied by that 0. To look no further keeps the pass linear in time.
_REACH = 14


def install() -> None:
    for op in (table.absolute, table.hypot, reductions.norm):
        op.share = partial(_share, op, op.share)  # type: ignore[method-assign]


def _share(
    op: Op, usual: Any, i: int, adjoint: Number, h: Number, inputs: Sequence[Number], **params: Any
) -> Number:
    share = usual(i, adjoint, h, inputs, **params)
    node = getattr(adjoint, "stacked", adjoint)  # a Jacobian pulls many seeds back together
    if not isinstance(h, Node) or not isinstance(node, Node):
        return share
    at_kink = table.logical_and(h == 0, adjoint == 0) if node is adjoint else h == 0
    if not _may_hold(at_kink) or not (lengths := _lengths_behind(node, h)):
        return share
    if node is not adjoint:
        raise TypeError("at the kink of a length, seeds must be pulled back one at a time")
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


def _lengths_behind(adjoint: Node, h: Node, terms: int = 32) -> dict[Node, bool]:
    """The near nodes that depend on h, each with whether it is h itself.

    In a loop, the adjoint may be the end of one long sum. That is read while its terms depend on h.
    """
    sums = _sums(adjoint, terms)
    found: dict[Node, bool] = {}
    for node in sorted(_near(sums), key=attrgetter("_number")):
        is_length = alike(node, h)
        if is_length or any(parent in found for parent in steps.parents(node)):
            found[node] = is_length
    if len(sums) >= terms and not found.keys().isdisjoint(sums[terms // 2 :]):
        return _lengths_behind(adjoint, h, 4 * terms)
    return found


def _rate(adjoint: Node, lengths: dict[Node, bool], at_kink: Number) -> Number:
    """The derivative of the adjoint, as the lengths that are at the kink grow."""
    seeds = {adjoint: table.where(at_kink, 1.0, 0.0)}
    shares = reverse_pass(seeds, lengths.__contains__, steps.nodes_seen)
    return sum(steps.whole(share) for node, share in shares if lengths[node])


def _sums(adjoint: Node, most: int) -> list[Node]:
    """The adjoint, and the shares and partial sums that add up to it, nearest first."""
    sums = [adjoint]
    for node in sums:  # the list grows as we go
        if len(sums) < most and (step := steps.step_of(node)) and step.op is table.add:
            sums += steps.parents(node)
    return sums


def _near(level: list[Node]) -> set[Node]:
    near = set(level)
    for _ in range(_REACH):
        level = [x for node in level for x in steps.parents(node) if x not in near]
        near.update(level := list(dict.fromkeys(level)))
    return near
