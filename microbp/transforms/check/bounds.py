"""What the graph says of errors that are nobody's fault: rounding, solvers and users' own rules.

Those last two, and steps such as `floor`, are *opaque*: differences need not match their rule.
"""

from collections.abc import Sequence

import numpy as np

from microbp.engine.node import Node
from microbp.engine.op import Op
from microbp.engine.reverse import reverse_pass
from microbp.ops import elementwise as rows
from microbp.ops.steps import seen_of, serial_of, value_of, whole
from microbp.transforms.check.claim import Vector, split, vector
from microbp.transforms.check.run import Run
from microbp.transforms.recording import Recording

_STAIRCASES = frozenset(
    [rows.floor, rows.ceil, rows.trunc, rows.rint, rows.floor_divide, rows.remainder, rows.fmod]
)


def _op_of(node: Node) -> Op | None:
    op: Op | None = getattr(node._made_by, "op", node._made_by)
    return op


def is_solved(node: Node) -> bool:
    return getattr(_op_of(node), "is_approximate", False)


def opaque_steps(recording: Recording) -> list[Node]:
    """Oldest first."""
    ops = set(map(_op_of, recording.nodes))
    opaque = {
        op
        for op in ops
        if op in _STAIRCASES
        or getattr(op, "is_approximate", False)
        or getattr(op, "is_custom", False)
    }
    nodes = (x for x in recording.nodes if _op_of(x) in opaque) if opaque else ()
    return sorted(filter(recording.is_active, nodes), key=serial_of)


class Bound:
    """The running error bound of a weighted sum of a result: each step's size times its adjoint.

    Attributes:
        total: The sum over all steps. Times a relative error in each, it bounds the row's error.
        typical: The root of the sum of squares, for errors that are independent.
        solved: How far loosely solved steps may move the row.
    """

    def __init__(self, run: Run, cotangent: Vector) -> None:
        self._recording = recording = run.recording
        cotangents = split(cotangent, recording.outputs)
        self._seeds = recording.seeds(cotangents)
        self.total = self.solved = squares = 0.0
        for node, adjoint in reverse_pass(self._seeds, recording.is_active):
            weight, size = abs(seen_of(whole(adjoint))), abs(value_of(node))
            if type(term := weight * size) is float:
                term = term if term < np.inf else 0.0
            else:
                term = float(np.sum(term, where=np.isfinite(term)))
            self.total, squares = self.total + term, squares + term * term
            if is_solved(node):
                self.solved += 0.1 * term + 1e-3 * float(np.sum(weight))
        self.typical = squares**0.5

    def parts_of_slope(
        self, shift: Vector, opaque: Sequence[Node], rates: Sequence[Vector]
    ) -> tuple[float, float]:
        """The row's slope where the opaque steps change at these rates: past them, and through."""
        moves = dict(zip(self._recording.inputs, split(shift, self._recording.inputs), strict=True))
        given, past, through, goes_on = dict(zip(opaque, rates, strict=True)), 0.0, 0.0, True

        def is_wanted(x: Node) -> bool:
            return goes_on and self._recording.is_active(x)

        for node, adjoint in reverse_pass(self._seeds, is_wanted):
            goes_on = node not in given and node not in moves
            if node in given:
                through += _inner(vector(whole(adjoint)), given[node])
            elif node in moves:
                past += _inner(vector(whole(adjoint)), np.ravel(moves[node]))
        return past, through


def _inner(x: Vector, y: Vector) -> float:
    return float(np.sum(x * y, where=(x != 0) & (y != 0)))


def rates_between(
    first: Run, second: Run, like: Sequence[Node], step: float
) -> list[Vector] | None:
    """How fast each opaque step changes from one run to another. None if they have other steps."""
    runs = [opaque_steps(run.recording) for run in (first, second)]
    forms = [[(getattr(_op_of(x), "name", ""), x.shape) for x in nodes] for nodes in (like, *runs)]
    if not forms[0] == forms[1] == forms[2]:
        return None
    return [(vector(y) - vector(x)) / step for x, y in zip(*runs, strict=True)]
