"""The curvature of a smooth function of a length, such as norm(x)², where the length is 0.

A length h = |x| gives x the share adjoint · x / h, and at its kink the share 0. That is the right
value, but the wrong slope if the adjoint is 0 there too: then adjoint / h has a limit, the
derivative of the adjoint by h. Where the share will be differentiated, x times that limit is added.
"""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from microbp.engine import table
from microbp.engine.node import Node
from microbp.engine.op import Number, Op, Operand, chain
from microbp.engine.reverse import Pass, reverse_pass
from microbp.ops import reductions, steps
from microbp.ops import shape as moves
from microbp.ops.kinds import ManyAdjoints, Symbolic
from microbp.ops.steps import Applied, parents, serial_of

_LENGTHS = frozenset([table.absolute, table.hypot, reductions.norm])

# With more nodes than this behind an adjoint, it is cheaper to ask first whether any entry is at
# the kink, although compiled code needs a guard for that. The answer is the same either way.
_FEW = 200


def nodes_seen(node: Node) -> tuple[Op, Number, Sequence[Number]]:
    """For `reverse_pass`: shares that can be differentiated again, at the kink of a length too."""
    op, h, inputs = steps.as_nodes(node)
    if (op.op if isinstance(op, Applied) else op) in _LENGTHS:
        op = _Length(op)
    return op, h, inputs


class _Length(Op):
    """The rule of one length in one pass."""

    passes_on, reads_pass = False, True

    def __init__(self, usual: Op) -> None:
        self._usual = usual
        self._axes = usual.params.get("axes") if isinstance(usual, Applied) else None

    def within(self, running: Pass) -> Op:
        self._running = running
        return self

    def share(self, i: int, adjoint: Number, h: Number, inputs: Sequence[Number]) -> Number:
        share, x = self._usual.share(i, adjoint, h, inputs), inputs[i]
        if (rate := self._rate(steps.whole(adjoint), h)) is None:
            return share
        if self._axes is not None:
            rate = moves.with_axes_kept(rate, x, self._axes)
        return share + moves.unbroadcast(chain(rate, x), moves.shape_of(x))

    def _rate(self, adjoint: Number, h: Node) -> Number | None:
        """The derivative of the adjoint by h, where both are 0. None if there is no such place."""
        node = adjoint.stacked if isinstance(adjoint, ManyAdjoints) else adjoint
        if not isinstance(node, Node):
            return None
        at_kink = table.equal(h, 0.0)
        if node is adjoint:
            at_kink = table.logical_and(at_kink, table.equal(adjoint, 0.0))
        # A traced condition is not asked yet, so that one compiled program may serve both cases.
        if not isinstance(at_kink, Operand) and not np.any(at_kink):
            return None
        lengths = steps.twins_of(self._running)
        can_ask = not isinstance(at_kink, Symbolic) or at_kink.is_decidable
        between = _between(lengths, node, _FEW if can_ask else np.inf)
        if not (_has_nonzero(at_kink) if between is None else between):
            return None
        if node is not adjoint:
            raise TypeError("at the kink of a length, seeds must be pulled back one at a time")
        with suppress(TypeError):  # a primitive with no second derivative says so itself
            rate = _pulled_back(node, table.where(at_kink, 1.0, 0.0), lengths, between)
            return table.where(table.logical_and(at_kink, abs(rate) < np.inf), rate, 0.0)
        return None


def _has_nonzero(x: Number) -> bool:
    axes = tuple(range(len(moves.shape_of(x))))
    return bool(moves.total(table.not_equal(x, 0.0), axes=axes, keepdims=False) > 0)


def _between(lengths: list[Node], adjoint: Node, most: float) -> set[Node] | None:
    """The nodes on the ways from the lengths to the adjoint; None if over `most` may be."""
    oldest, nodes, met = serial_of(lengths[0]), [adjoint], {adjoint}
    for node in nodes:  # the list grows as we go
        new = [x for x in dict.fromkeys(parents(node)) if serial_of(x) >= oldest and x not in met]
        nodes += new
        met.update(new)
        if len(nodes) > most:
            return None
    found = met.intersection(lengths)
    for node in sorted(nodes, key=serial_of):
        if not found.isdisjoint(parents(node)):
            found.add(node)
    return found


def _pulled_back(
    adjoint: Node, seed: Number, lengths: list[Node], between: set[Node] | None
) -> Number:
    """The sum of the lengths' shares of a seed.

    Most of a long graph is multiplied by the factor that vanishes with h, such as the 2h of h². So
    where the nodes `between` are not known, the pass ends wherever its share is 0.
    """
    ends, oldest, rate, goes_on = set(lengths), serial_of(lengths[0]), 0.0, True

    def wanted(x: Node) -> bool:
        if between is not None:
            return x in between
        return goes_on and x.requires_grad and serial_of(x) >= oldest

    for node, share in reverse_pass({adjoint: seed}, wanted, steps.as_nodes):
        if node in ends:
            rate, goes_on = rate + steps.whole(share), False
        elif between is None:
            goes_on = _has_nonzero(steps.whole(share))
    return rate
