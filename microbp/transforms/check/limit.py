"""The derivative at a special point, as the limit of the derivatives beside it.

Richardson's extrapolation finds it on each side. Long steps lose accuracy to curvature and to other
kinks, and short ones to cancellation, so the steps are chosen where the estimate changes least.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from microbp.arrays import pytree as trees
from microbp.engine import table
from microbp.engine.op import Number, Operand, quietly
from microbp.ops.steps import seen_of
from microbp.transforms.check.claim import (
    Direction,
    Mask,
    Matrix,
    Vector,
    aligned,
    distance,
    largest,
)
from microbp.transforms.check.run import Run
from microbp.transforms.recording import Tree

_START, _RATIO = 1e-4, 3.0
_LONGER, _SHORTER = range(8), range(-1, -18, -1)  # powers of the ratio: steps from 0.2 to 1e-12
_MOST_LEVELS = 5  # in one extrapolation
_EXACT, _GOOD, _USABLE = 1e-11, 1e-8, 1e-5  # relative errors


class Level(NamedTuple):
    """What the runs at one distance gave, with an entry for each side."""

    values: list[Vector]
    matrices: list[Matrix]
    derivatives: list[Tree]


class Limit:
    """An extrapolation to step 0 from levels of growing distance.

    Attributes:
        step: That of the nearest level.
        error: An estimate, relative to the derivative or to its distance from the claimed one.
    """

    def __init__(self, given: Run, direction: Direction, levels: list[Level], step: float) -> None:
        self._given, self._levels, self.step = given, levels, step
        matrices = [given.claim.matrix, *(m for level in levels for m in level.matrices)]
        entries, _, columns = aligned(matrices)
        entries = entries * abs(direction.columns)[columns]
        claimed, by_level = entries[0], entries[1:].reshape(len(levels), -1, entries.shape[1])
        mean, self._errors = _extrapolated(by_level.mean(1))
        finite = np.isfinite(by_level).all((0, 1))
        size = max(largest(mean), min(largest(claimed), largest(by_level[-1]))) or 1.0
        self.error = (
            float(np.max(self._errors, where=finite, initial=0.0)) / size
            if finite.any()
            else np.inf
        )

    def has_value(self, centre: Vector, may_jump: bool) -> bool:
        """Whether the values tend to this one. If they `may_jump`, it lies between their limits."""
        values = np.array([level.values for level in self._levels])
        sides, errors = _extrapolated(values)
        slack = 10 * errors.max(0) + 1e-7 * abs(centre) + 1e-9 * (largest(centre) + largest(values))
        middle = distance(centre, sides.mean(0)) <= slack + np.ptp(sides, axis=0) / 2 * may_jump
        is_joined = may_jump | (np.ptp(sides, axis=0) <= 2 * slack)
        return bool(np.all((middle & is_joined) | ~np.isfinite(values).any((0, 1))))

    def matrix(self, at_kinks: bool) -> Matrix:
        """The claimed matrix, with the limit for each entry that it shows to be wrong."""
        matrices = (m for level in self._levels for m in level.matrices)
        return self._mended(at_kinks, self._given.claim.matrix, *matrices)

    def derivative(self, at_kinks: bool) -> Tree:
        """The same, in the form of the transform's answer."""

        @quietly
        def combine(given: Tree, *nearby: Tree) -> Tree:
            leaves, structure = trees.flatten(given)
            columns = zip(leaves, *(trees.flatten(tree)[0] for tree in nearby), strict=True)
            return trees.build(structure, (self._mended(at_kinks, *column) for column in columns))

        derivatives = [d for level in self._levels for d in level.derivatives]
        return self._given.mode.combined(combine, [self._given.derivative, *derivatives])

    def _mended(self, at_kinks: bool, given: Number, *nearby: Number) -> Number:
        if hasattr(given, "tocsr"):
            entries, rows, columns = aligned([given, *nearby])
            return type(given)((self._mended(at_kinks, *entries), (rows, columns)), given.shape)
        count = len(self._levels)
        numbers = np.array([seen_of(x) for x in nearby])
        sides, errors = _extrapolated(numbers.reshape(count, -1, *numbers.shape[1:]))
        is_wrong = lies_outside(seen_of(given), sides, 10 * errors.max(0), at_kinks)
        width = len(sides)
        factors = np.repeat(_factors(count), width) / width
        limit = sum(float(factor) * x for factor, x in zip(factors, nearby, strict=True))
        mended = table.where(is_wrong if is_wrong.ndim else bool(is_wrong), limit, given)
        return mended if isinstance(mended, Operand) or np.ndim(mended) else float(mended)


def lies_outside(given: Vector, sides: Vector, error: Vector | float, at_kinks: bool) -> Mask:
    """Which entries are far from those on both sides. Unless `at_kinks`, the sides must agree."""
    mean, spread = sides.mean(0), np.ptp(sides, axis=0)
    gap, slack = distance(given, mean), error + 1e-9 * abs(mean) + 1e-10 * largest(mean)
    is_outside: Mask = np.isfinite(mean) & (gap > spread + slack)
    return (
        is_outside
        if at_kinks
        else is_outside & (spread <= slack + 1e-6 * np.fmin(gap, abs(mean) + largest(mean)))
    )


def _factors(count: int) -> Vector:
    """The weights of that many levels, in the value at 0 of the polynomial through them."""
    steps = _RATIO ** np.arange(count)
    return np.array([np.prod([s / (s - t) for s in steps if s != t]) for t in steps])


def _extrapolated(levels: Vector) -> tuple[Vector, Vector]:
    """The limit along the first axis, and how far it is from that without the furthest level."""
    best, less = (np.tensordot(_factors(n), levels[:n], 1) for n in (len(levels), len(levels) - 1))
    return best, abs(best - less)


def best_limit(
    given: Run,
    direction: Direction,
    runs_at: Callable[[float], Sequence[Run] | None],
    is_plausible: Callable[[Limit], bool],
) -> Limit | None:
    """Of the plausible extrapolations, that with the least error; None if they do not settle."""
    levels: dict[int, Level] = {}
    best, least = None, _USABLE
    for powers in (_LONGER, _SHORTER):
        idle = 0
        for power in powers:
            if runs := runs_at(_START * _RATIO**power):
                parts = [(run.value, run.claim.matrix, run.derivative) for run in runs]
                levels[power] = Level(*map(list, zip(*parts, strict=True)))
            idle += 1
            for first, window in _windows(levels, power):
                limit = Limit(given, direction, window, _START * _RATIO**first)
                if limit.error < least and is_plausible(limit):
                    best, least, idle = limit, limit.error, 0
            if least < _EXACT or (best is not None and idle >= 2):
                break
        if least < _GOOD:
            break
    return best


def _windows(levels: dict[int, Level], newest: int) -> Iterator[tuple[int, list[Level]]]:
    """The rows of three or more neighbouring levels that end in the newest."""
    for count in range(3, _MOST_LEVELS + 1):
        first = newest - count + 1 if newest >= 0 else newest
        if all(k in levels for k in range(first, first + count)):
            yield first, [levels[k] for k in range(first, first + count)]
