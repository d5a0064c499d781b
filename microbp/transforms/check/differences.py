"""Finite differences as evidence: firm where several agree with one another, and not with a claim.

The slopes of a smooth function's chords lie on a straight line in the step, whose intercept is the
derivative. A kink, a jump, noise and chaos all scatter them, and so none of these is evidence.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from microbp.transforms.check.claim import Claim, Direction, Vector, distance
from microbp.transforms.check.probe import Probe

# Steps along a `Direction`, and so relative to the size of each entry.
FINE = 2e-6  # which balances rounding against curvature
WIDE = 1e-4  # where a solver adds noise, or a formula may lose its digits beside a special point
COARSE = 1e-3  # for entries that are claimed not to matter
LONG = (2e-3, 2e-2)  # which span many of the stairs that a search makes
_FURTHER = {2: (7.3, -4.1, 2.6), 1: (7.3, 2.6, 4.4)}  # times the step, by the count of sides
MARGIN = 20  # how many times further from the claim than from their line the chords must lie
EPSILON = float(np.finfo(float).eps)
_RULES = 3e-7  # the relative error that a derivative rule may have


class Contradiction(NamedTuple):
    """The row of a claim where the evidence against it is strongest."""

    row: int
    claimed: float
    measured: float
    doubt: float  # how far the true slope may be from `measured`

    @property
    def gap(self) -> float:
        return float(distance(self.claimed, self.measured))

    def is_met_by(self, slope: float) -> bool:
        """Whether another slope is far nearer to the differences than the claimed one."""
        gap = self.gap if np.isfinite(self.gap) else abs(self.measured)
        return bool(abs(slope - self.measured) <= max(self.doubt, gap / 4))


class Line:
    """The plain function along one direction through the point. Each sample is taken once.

    Attributes:
        sides: Those of 1 and −1 on which the function is defined.
    """

    def __init__(self, probe: Probe, centre: Vector, direction: Direction, step: float) -> None:
        self._probe, self._centre = probe, centre
        self.direction, self.step = direction, step
        self._samples: dict[float, Vector | None] = {}
        self.sides = [side for side in (1, -1) if self._sample(side) is not None]

    def _sample(self, multiple: float) -> Vector | None:
        """None where the function fails, leaves its domain or changes the shape of its result."""
        if multiple not in self._samples:
            value = self._probe.sample(multiple * self.step * self.direction.shift)
            fits = value is not None and value.shape == self._centre.shape
            is_inside = fits and np.any(np.isfinite(value - self._centre))  # type: ignore[operator]
            self._samples[multiple] = value if is_inside else None
        return self._samples[multiple]

    def agrees_with(self, claim: Claim, within: float = 0.0) -> bool:
        """Whether the first samples bear out every row that they can test."""
        if not self.sides:
            return False
        measured = self._chords(claim, self.sides).mean(0)
        sizes = abs(measured) + claim.slope_sizes(self.direction)
        gap = distance(claim.slopes(self.direction), measured)
        return not np.any(np.isfinite(measured) & (gap > self._floor(claim) + within * sizes))

    def against(self, claim: Claim, slack: Callable[[int], float]) -> Contradiction | None:
        """Firm evidence against a claim. More samples are taken only while there may be some.

        `slack` gives what else may explain a gap in one row. It is asked late, since it is slow.
        """
        if not self.sides or self.agrees_with(claim):
            return None
        claimed, floor = claim.slopes(self.direction), self._floor(claim)
        rounding = 1e3 * EPSILON * claim.row_sizes(self._centre) / self.step
        multiples: list[float] = [*self.sides]
        first = self._chords(claim, multiples)
        is_open = np.isfinite(first).all(0) & (distance(claimed, first.mean(0)) > floor)
        # Sides that are far apart, and about as far from the claim, show a kink or noise.
        spread, sizes = np.ptp(first, axis=0), claim.slope_sizes(self.direction) + abs(first[0])
        is_open &= (spread < 0.01 * sizes + floor) | (distance(claimed, first[0]) > 5 * spread)
        for multiple in _FURTHER[len(self.sides)]:
            if not is_open.any():
                return None
            multiples.append(multiple * self.sides[0])
            if self._sample(multiples[-1]) is None:
                return None
            measured, bend, scatter = _fit(multiples, self._chords(claim, multiples))
            doubt = MARGIN * scatter + floor
            is_open &= np.isfinite(measured) & (distance(claimed, measured) > doubt)
            # Against a huge claim, as in chaos, any chords agree. They must on their own scale.
            is_open &= MARGIN * scatter <= abs(measured) + abs(bend) + rounding
        strength = np.where(is_open, distance(claimed, measured) / (doubt + 1e-300), 0.0)
        for k in map(int, np.argsort(-strength)[: min(3, is_open.sum())]):
            found = Contradiction(k, claimed[k], measured[k], doubt[k] + slack(k))
            if found.gap > found.doubt:
                return found
        return None

    def _chords(self, claim: Claim, multiples: list[int] | list[float]) -> Vector:
        rises = [claim.rows(self._samples[m] - self._centre) for m in multiples]  # type: ignore[operator]
        return np.array([rise / (self.step * m) for rise, m in zip(rises, multiples, strict=True)])

    def _floor(self, claim: Claim) -> Vector:
        """The gap that rounding and the rules' own errors explain."""
        sizes = claim.slope_sizes(self.direction)
        return _RULES * sizes + 8 * EPSILON * (claim.row_sizes(self._centre) + sizes) / self.step


def _fit(steps: list[float], chords: Vector) -> tuple[Vector, Vector, Vector]:
    """For a straight line through each column: its value at 0, its slope and its worst residual."""
    design = np.vander(steps, 2)
    line = np.linalg.pinv(design) @ chords
    return line[1], line[0], np.max(abs(chords - design @ line), axis=0)
