"""How many digits a reader must be shown, to repeat a piece of arithmetic on a calculator."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from microbp.viz.numerals import MOST_DIGITS, Numbers, rounded

Rounding = Callable[[Numbers], Numbers]
Way = Callable[[Rounding], Numbers]  # to a result, from numbers that each pass through the rounding

CALCULATOR_DIGITS = 12  # that a pocket calculator keeps
_NUDGE, _NUDGES = 1e-9, 4


def to_digits(digits: int) -> Rounding:
    """The rounding of numbers that are shown to so many digits."""
    return partial(rounded, digits=digits)


def digits_needed(results: Iterable[tuple[Numbers, Way]], digits: int) -> int | None:
    """The fewest digits, from `digits` up, with which each way leads to its result.

    It must lose no more than about one of the result's `digits`. None if no number is enough.

    >>> a = 0.99995460213
    >>> digits_needed([(a * a, lambda r: r(a) * r(a))], 4)
    4
    >>> digits_needed([(1 - a, lambda r: 1 - r(a))], 4)
    7
    """
    results, share = list(results), min(2 * 10.0 ** (1 - min(digits, 6)), 0.01)
    for shown in range(digits, MOST_DIGITS + 1):
        if all(_arrives(way, result, shown, share) for result, way in results):
            return shown
    return None


@np.errstate(all="ignore")
def _arrives(way: Way, result: Numbers, shown: int, share: float) -> bool:
    found = np.asarray(way(to_digits(shown)))
    near = (abs(found - result) <= share * np.abs(result)) & np.isfinite(result)
    near |= (found == result) | (np.isnan(found) & np.isnan(result))
    if near.all() or np.any(~near & (result != 0)):
        return bool(near.all())
    # No number of digits makes 1/3 + 1/3 − 2/3 come to 0, so what the rounding leaves is allowed.
    return bool(np.all(near | (abs(found) <= 10.0 ** (1 - shown) * size_of_terms(way))))


@np.errstate(all="ignore")
def size_of_terms(way: Way) -> Numbers:
    """How far a result moves when its numbers do, each by a share of itself. A jump counts as 0."""

    def nudged(by: float, seed: int) -> Numbers:
        rng = np.random.default_rng(seed)
        return way(lambda x: x * (1 + by * rng.normal(size=np.shape(x) or None)))

    middle = nudged(0.0, 0)
    moves = [
        np.minimum(*(np.abs(nudged(by, seed) - middle) for by in (_NUDGE, -_NUDGE)))
        for seed in range(_NUDGES)
    ]
    size: Numbers = np.nan_to_num(moves, posinf=0.0).sum(axis=0) / _NUDGE
    return size
