"""The gradient through eigenvectors whose eigenvalues are equal.

The rule divides a number N, which it makes of the vectors' adjoint, by the gap between two values.
A result such as V·f(w)·Vᵀ is smooth where the gap is 0, and there N is 0 too. The adjoint alone
does not tell the quotient. It is the limit N′ / gap′ as the values move apart, and N′ is a
derivative of the adjoint: so the steps after the decomposition are run again, and differentiated.
"""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from microbp.engine import table
from microbp.engine.node import Node
from microbp.engine.op import Number, chain
from microbp.engine.reverse import Pass, reverse_pass
from microbp.ops import pairs, steps
from microbp.ops import shape as moves
from microbp.ops.array_op import ArrayOp
from microbp.ops.events import Event, report
from microbp.ops.kinds import ManyAdjoints
from microbp.ops.kinks import nodes_seen
from microbp.ops.linalg import largest_entry
from microbp.ops.packed import Parts, unpacked
from microbp.ops.shape import shape_of

# Closer than this, relative to their size, values count as tied. Dividing by a smaller gap loses
# more than the limit does. A quotient that will be differentiated loses twice as many digits.
_NEAR, _NEAR_WHEN_NESTED = 1e-8, 1e-5
_ROUNDING = 1e-13  # of the largest value, for values that should have been 0

limit = ArrayOp("limit", lambda x: x, lambda adjoint, h, x: adjoint)  # marks what came from here


class _Downstream(NamedTuple):
    twins: list[Node]  # the decomposition, and any that repeat it, as `eigvalsh` may after `eigh`
    later: list[Node]  # the nodes from these to the seeds, oldest first
    readers: int  # how many twins have their vectors read, and share the limit


class Ties:
    """What one reverse pass needs in order to divide by the gaps of one decomposition h.

    Without a pass, as when the rule is run alone for a picture, it only divides.
    """

    def __init__(self, adjoint: Number, h: Number, layout: Parts, running: Pass | None) -> None:
        self.adjoints = unpacked(adjoint, layout)
        self._h, self._layout, self._nested = h, layout, isinstance(h, Node)
        self._values = unpacked(h, layout[:2])[0]
        self._running = running
        pieces = running.adjoint if running else None
        indices = pieces.only_at if isinstance(pieces, moves.Scattered) else None
        self.values_only = bool(indices) and all(map(self._is_of_values, indices or ()))
        self._sizes = table.absolute(moves.frozen(self._values))

    def quotient(
        self,
        numerator: Callable[[list[Number]], Number],
        gaps: Callable[[Number], Number],
        used: Any,
    ) -> Number:
        """`numerator(adjoints) / gaps(values)` where `used`, and else 0. Both are linear."""
        if self.values_only:
            return 0.0
        above, gap = numerator(self.adjoints), gaps(self._values)
        plain = chain(above, table.where(used, table.divide(1.0, gap), 0.0))
        row = moves.take(self._sizes, index=(..., None, slice(None)))
        largest = largest_entry(row)
        near = (_NEAR_WHEN_NESTED if self._nested else _NEAR) * row + _ROUNDING * largest
        apart = table.absolute(moves.frozen(gap))
        tied = table.logical_and(table.less_equal(apart, near), used)
        if self._running is None or not _count(tied) > 0:  # in a compiled program, a branch
            return plain
        report(Event.KINK)

        # Taylor's series along the direction, back to the point where the gap is exactly 0.
        speed = table.where(tied, gaps(self._direction), 1.0)
        back = table.where(tied, gap / speed, 0.0)
        above, rate, *more = map(numerator, self._rates)
        if more:
            rate = rate - chain(more[0], back / 2)
        # If N is not 0 there, the result depends on the choice of vectors: divide after all.
        left_over = table.absolute(moves.frozen(above - chain(rate, back)))
        size = sum(map(largest_entry, self._rates[0][1:])) + largest_entry(rate) * largest
        # Adjoints that cancelled to rounding errors give no scale to judge N by.
        floor = table.where(table.less_equal(apart, _ROUNDING * largest), 1e-11, 0.0)
        smooth = table.logical_and(tied, table.less_equal(left_over, 1e-9 * size + floor))
        return table.where(smooth, _marked(rate / speed / self._downstream.readers), plain)

    def _is_of_values(self, index: moves.Index) -> bool:
        return bool(index[0].stop <= self._layout[0].size)

    @cached_property
    def _direction(self) -> Any:
        """A speed for each value, such that no gap, sum or value stands still."""
        shape = self._layout[0].shape
        return np.broadcast_to(1.0 + np.arange(shape[-1]), shape).copy()

    @cached_property
    def _downstream(self) -> _Downstream:
        assert self._running is not None
        twins = steps.twins_of(self._running)
        later, among = _after(twins, self._running.seeds), set(twins)
        readers = {
            step.operands[0]
            for step in map(steps.step_of, later)
            if step and isinstance(step.operands[0], Node) and step.operands[0] in among
            if step.op is not moves.take or not self._is_of_values(step.params["index"])
        }
        return _Downstream(twins, later, len(readers))

    @cached_property
    def _rates(self) -> list[list[Number]]:
        """The twins' adjoints, their derivative along the direction, and if nested the next."""
        h = self._h
        if self._nested:
            start = steps.copy_of(h, steps.value_of(h))
        else:
            start = steps.copy_of(self._downstream.twins[0], h)
            steps.detach(start)
            start.requires_grad = False
        seeds = self._run_again(start)
        if any(isinstance(seed, ManyAdjoints) for seed in seeds.values()):
            raise TypeError("at repeated values, seeds must be pulled back one at a time")
        stay_nodes = self._nested or any(isinstance(seed, Node) for seed in seeds.values())
        direction = np.zeros(shape_of(h))
        direction[: self._direction.size] = self._direction.ravel()

        # An adjoint is a gradient. Its Jacobian is symmetric, so a reverse pass can push forwards.
        adjoint = _pulled_back(seeds, start, on_nodes=True)
        rates = [unpacked(adjoint if stay_nodes else steps.seen_of(adjoint), self._layout)]
        for _ in range(1 + self._nested):
            seeds = {adjoint: direction} if isinstance(adjoint, Node) else {}
            adjoint = _pulled_back(seeds, start, stay_nodes)
            rates.append(unpacked(adjoint, self._layout))
        return rates

    def _run_again(self, start: Node) -> dict[Node, Number]:
        """Repeat the later steps from `start`, and give the seeds to the copies."""
        twins, later, _ = self._downstream
        copies: dict[Node, Any] = dict.fromkeys(twins, start)
        for old in later:
            step = steps.step_of(old)
            assert step is not None
            if step.op is limit and self._nested:
                raise TypeError(
                    "at repeated eigenvalues or singular values, microbp gives the first and "
                    "second derivatives of one decomposition, or the first of two in a row; "
                    "this needs more"
                )
            outside = nodes_seen(old)[2] if self._nested else step.seen
            inputs = [
                copies.get(x, other) if isinstance(x, Node) else other
                for x, other in zip(step.operands, outside, strict=True)
            ]
            copies[old] = step.op(*inputs, **step.params)
        assert self._running is not None
        return {copies[y]: seed for y, seed in self._running.seeds.items() if y in copies}


def _marked(x: Number) -> Number:
    return pairs.paired(limit(x.real), limit(x.imag)) if pairs.is_complex(x) else limit(x)


def _count(mask: Number) -> Number:
    return moves.total(mask, axes=tuple(range(len(shape_of(mask)))), keepdims=False)


def _after(starts: list[Node], outputs: Iterable[Node]) -> list[Node]:
    """The nodes on the ways from the starts, of which the first is oldest, to the outputs."""
    found = dict.fromkeys(starts)
    for node in steps.ancestors(outputs, steps.serial_of(starts[0])):
        if any(parent in found for parent in steps.parents(node)):
            found[node] = None
    return list(found)[len(starts) :]


def _pulled_back(seeds: dict[Node, Number], start: Node, on_nodes: bool) -> Number:
    between = {start, *_after([start], seeds)}
    seeds = {y: seed for y, seed in seeds.items() if y in between}
    seen = nodes_seen if on_nodes else None
    for node, adjoint in reverse_pass(seeds, between.__contains__, seen):
        if node is start:
            return steps.whole(adjoint)
    return np.zeros(start.shape)
