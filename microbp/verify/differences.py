"""Judge claimed derivatives by central differences, without knowing the function's scale.

No single step suits every function: a long one meets curvature, and a short one rounding. So the
differences are taken down a ladder of steps, and a slope is believed where neighbouring rungs agree
on it. The slopes to the left and to the right are compared too, which shows a kink.

This module imports nothing of the engine.
"""

import math
from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from microbp._pickles import picklable

Array = NDArray[np.float64]

TOLERANCE = 1e-6
_RATIO = 3.7  # between rungs; with a power of 2, rounding errors would repeat and look like a slope
_MOST_RUNGS = 500  # the last step is then 1e-284 of the first
_EPSILON = float(np.finfo(float).eps)


@picklable
class Verdict(IntEnum):
    AGREES = 0
    KINK = 1  # the one-sided slopes differ, and the claim lies between them
    UNSETTLED = 2  # a jump, the edge of the domain or rounding hides the slope
    WRONG = 3


class Finding(NamedTuple):
    """One entry for each output of the function."""

    verdict: NDArray[np.int_]
    slope: Array
    gap: Array  # the slope to the right minus the slope to the left, at a kink; else 0
    resolution: Array  # a slope smaller than this is not known to within the tolerance


class _Ladder(NamedTuple):
    """One row for each rung, from the longest step down, and one column for each output."""

    step: Array
    slope: Array
    gap: Array
    error: Array  # how far the slope and the gap may be off
    flat: NDArray[np.bool_]  # whether the function did not move at all
    spread: Array  # how much the function moved over the whole ladder
    grain: Array  # its smallest move other than 0


@np.errstate(all="ignore")
def judge(f: Callable[[float], Array], x: float, claim: Array, unit: float = 1.0) -> Finding:
    """Compare `claim` with the derivative at `x` of `f`, which returns a flat array.

    `unit` is the change in `x` over which `f` is expected to vary. It is only a first guess.

    >>> found = judge(lambda x: np.array([x * x, abs(x - 3), x]), 3.0, np.array([6.0, 0.0, 2.0]))
    >>> [Verdict(verdict).name for verdict in found.verdict]
    ['AGREES', 'KINK', 'WRONG']
    """
    centre, zeros = f(x), np.zeros(len(claim))
    if not math.isfinite(x):
        return Finding(np.full(len(claim), Verdict.WRONG), zeros + np.nan, zeros, zeros)
    long, short = max(abs(x), unit), min(abs(x), unit) or unit

    ladder = _climb(f, x, centre, top=3e-3 * (abs(x) or unit), rungs=4)
    resolved = ladder.error[0] <= TOLERANCE * np.abs(claim).max(initial=0.0)
    if (_confirms(ladder, claim)[0] | ((claim == 0) & (ladder.spread == 0) & resolved)).all():
        return Finding(np.full(len(claim), Verdict.AGREES), ladder.slope[0], zeros, zeros)

    bottom = max(1e-14 * short, 8 * math.ulp(x))
    rungs = int((math.log(long) - math.log(bottom)) / math.log(_RATIO))
    ladder = _climb(f, x, centre, top=long / 2, rungs=min(rungs, _MOST_RUNGS))
    return _weigh(ladder, claim, np.abs(centre), short, unit)


def _climb(f: Callable[[float], Array], x: float, centre: Array, top: float, rungs: int) -> _Ladder:
    steps = (x + top * _RATIO ** -np.arange(rungs)) - x  # the steps that x can really take
    right = np.array([f(x + h) for h in steps], dtype=float)
    left = np.array([f(x - h) for h in steps], dtype=float)
    h = steps[:, np.newaxis]
    slope, slope_error = _extrapolate((right - left) / (2 * h), order=2)
    gap, gap_error = _extrapolate(((right - centre) - (centre - left)) / h, order=1)
    rounding = 2 * _EPSILON * np.maximum(np.abs(right), np.abs(left)) / h
    error = slope_error + gap_error / 2 + rounding[2:-1]
    error[~np.isfinite(error)] = np.inf
    moves = np.abs(np.vstack([right, left]) - centre)
    spread = moves.max(axis=0, where=np.isfinite(moves), initial=0.0)
    grain = moves.min(axis=0, where=moves > 0, initial=np.inf)
    flat = (right == centre) & (left == centre)
    return _Ladder(h[2:-1], slope, gap, error, flat[2:-1], spread, grain)


def _extrapolate(estimates: Array, order: int) -> tuple[Array, Array]:
    """Cancel the error that goes as hᵒʳᵈᵉʳ (Richardson), and see how far the neighbours lie."""
    better = estimates[1:] + np.diff(estimates, axis=0) / (_RATIO**order - 1)
    change = np.abs(np.diff(better, axis=0))
    return better[1:-1], np.maximum(change[:-1], change[1:])


def _distance(ladder: _Ladder, claim: Array) -> Array:
    """The farthest that a one-sided slope may lie from the claim, by each rung."""
    distance = np.abs(ladder.slope - claim) + np.abs(ladder.gap) / 2 + ladder.error
    return np.where(np.isfinite(distance), distance, np.inf)


def _confirms(ladder: _Ladder, claim: Array) -> NDArray[np.bool_]:
    return np.less(_distance(ladder, claim), TOLERANCE * np.abs(claim))


def _weigh(ladder: _Ladder, claim: Array, height: Array, short: float, unit: float) -> Finding:
    """Choose the most trustworthy rung for each output, and hold the claim against it."""
    size = np.abs(ladder.slope) + np.abs(ladder.gap) / 2
    clear = ladder.error < 1e-3 * size
    # Where no rung shows a clear slope it is near 0, and all that f does may be rounding.
    noise = np.minimum(ladder.grain, np.where(ladder.spread > 0, 1e-10 + 2e-7 * height, _EPSILON))
    errors = np.where(clear, ladder.error, ladder.error + noise / np.minimum(ladder.step, unit))
    rank = np.where(clear.any(axis=0), np.where(clear, errors / size, np.inf), errors)
    confirming = _confirms(ladder, claim)
    confirmed = confirming.any(axis=0)
    rung = np.where(confirmed, np.where(confirming, errors, np.inf), rank).argmin(axis=0)

    best = rung, np.arange(len(claim))
    slope, gap, error = ladder.slope[best], ladder.gap[best], errors[best]
    step = ladder.step[rung, 0]
    allowed = 5 * error + TOLERANCE * np.abs(slope)
    kinked = clear[best] & (np.abs(gap) > 10 * allowed)
    wrong = np.abs(claim - slope) > np.abs(gap) / 2 + allowed

    # A kink or a narrow bump nearby misleads the long steps, and the shorter ones are then right.
    # But where f is flat under a very short step, the step may have been rounded away inside f.
    shorter = ladder.step < step
    felt = ~ladder.flat | (ladder.step > 1e-8 * short)
    closer = _distance(ladder, claim) < 0.03 * (np.abs(claim - slope) + np.abs(gap))
    overruled = (shorter & felt & closer).any(axis=0) & (kinked | wrong)
    stepped_over = (shorter & (ladder.error * ladder.step > 100 * error * step)).any(axis=0)

    # An error as large as the function's whole movement comes from a jump, or from rounding.
    blurred = ~clear[best] & (error * step > 1e-3 * ladder.spread)
    jumps = ~np.isfinite(error) | (blurred & (ladder.spread > 1e-6 * height + 1e-9))
    drowned = blurred & (np.abs(claim) > 1e-12)

    first_that_holds = [
        (~np.isfinite(claim) | ~np.isfinite(height), Verdict.WRONG),
        (confirmed | overruled, Verdict.AGREES),
        (jumps | (wrong & stepped_over & ~clear[best]), Verdict.UNSETTLED),
        (wrong, Verdict.WRONG),
        (kinked, Verdict.KINK),
        (drowned, Verdict.UNSETTLED),
    ]
    conditions, verdicts = zip(*first_that_holds, strict=True)
    verdict = np.select(conditions, verdicts, default=Verdict.AGREES)
    slope = np.where(np.isfinite(height), np.where(overruled, claim, slope), np.nan)
    kinked &= verdict != Verdict.AGREES
    return Finding(verdict, slope, np.where(kinked, gap, 0.0), error / TOLERANCE)
