"""Detect a callback that jumps at a boundary which moves with the parameters.

Moving such a boundary changes the solution, in a way that derivatives on either side miss.
"""

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Callable, Hashable

import numpy as np

from microbp.engine.op import Number, Rule
from microbp.libraries.scipy.refusal import refuse
from microbp.libraries.scipy.solvers.callback import Marks


class Discontinuities:
    """Watches the points that a solver visits. Both functions take a point as one vector."""

    def __init__(
        self, name: str, order: int, marker: Callable[..., Marks], function: Rule, floor: Number
    ) -> None:
        self._name, self._order = name, order
        self._marker, self._function, self._floor = marker, function, floor
        self._last: tuple[Number, Marks] | None = None
        self._crossed: defaultdict[Hashable, list[float]] = defaultdict(list)  # where, in order

    def visit(self, point: Number) -> None:
        marks = self._marker(point)
        start, before = self._last or (point, marks)
        self._last = point, marks
        span = sorted((float(start[0]), float(point[0])))
        while not all(self._is_known(x, *span) for x in _changes(before, marks)):
            low, high, after = self._bisected(start, before, point, marks)
            self._check(low, high, point - start)
            for change in _changes(before, after) or _changes(before, marks):
                insort(self._crossed[change], float(high[0]))
            start, before = high, after

    def _is_known(self, change: Hashable, low: float, high: float) -> bool:
        """Whether this border has been looked at near here. Elsewhere on it may be a jump."""
        places = self._crossed[change]
        if low == high:  # the solver is correcting its step
            return bool(places)
        k = bisect_left(places, 2 * low - high)
        return k < len(places) and places[k] <= 2 * high - low

    def _bisected(
        self, low: Number, before: Marks, high: Number, after: Marks
    ) -> tuple[Number, Number, Marks]:
        for _ in range(54):
            middle = (low + high) / 2
            marks = self._marker(middle)
            if _changes(before, marks):
                high, after = middle, marks
            else:
                low = middle
        return low, high, after

    def _check(self, low: Number, high: Number, direction: Number) -> None:
        """A continuous function changes less across the border than in a short way beside it."""
        relative = np.nanmax(abs(direction) / (abs(low) + abs(direction) + 1e-300))
        way = direction * (1e-9 / relative)
        low, high = low - way / 1000, high + way / 1000  # at a tie, a value may lie halfway
        far_left, left, right, far_right = map(self._function, (low - way, low, high, high + way))
        beside = abs(far_left - left) + abs(far_right - right) + 1e-9 * abs(left)
        if np.any(abs(right - left) > beside + self._floor):
            what = "jumps" if self._order == 1 else "has a kink"
            refuse(
                self._name,
                f"has no {'derivative' if self._order == 1 else 'higher derivative'} rule for a "
                f"callback that {what} at a place that depends on tracked numbers, as this one "
                f"does near {low[0]:.6g}. Solve each smooth piece with a call of its own: the "
                "limits and the times of events may be tracked",
            )


def _changes(before: Marks, after: Marks) -> set[Hashable]:
    """The boundaries between two points. Paths may have different marks, and NaN is no piece."""
    if before == after:
        return set()
    pairs = ((name, mark, after.get(name, mark)) for name, mark in before.items())
    return {(name, frozenset((a, b))) for name, a, b in pairs if a != b and a == a and b == b}
