"""Hold a derivative that came with no graph, as a compiled one does, against the plain function."""

import numpy as np

from microbp.engine.op import quietly
from microbp.transforms.check.claim import Claim, Mode, Vector, distance, largest, vector
from microbp.transforms.check.differences import COARSE, FINE, WIDE, Line
from microbp.transforms.check.probe import PlainProbe, are_close
from microbp.transforms.recording import Tree

NUDGE = 1e-13  # a relative move of the point that stands for rounding errors on the way


class Screen:
    """Tells whether answers at one point deserve suspicion. It runs on plain numbers only."""

    def __init__(self, probe: PlainProbe, mode: Mode, is_solved: bool) -> None:
        self._probe, self._mode, self._is_solved = probe, mode, is_solved
        self._centre = probe.centre(None) if probe.origin.size else None
        self._lines: dict[bytes, Line] = {}

    @property
    def seconds(self) -> float:
        """What one run of the function takes."""
        return self._probe.seconds

    @quietly
    def doubts_value(self, value: Tree) -> bool:
        found, centre = vector(value), self._centre
        if centre is None or are_close(centre, found, 1e-2 if self._is_solved else 1e-6):
            return False
        near = self._probe.value(NUDGE * Claim(None).direction(self._probe.origin).shift)
        return near is not None and not is_explained(found, centre, near, self._probe.origin)

    @quietly
    def doubts_slopes(self, derivative: Tree, needs_proof: bool) -> bool:
        """Whether there is firm evidence against it, or if it `needs_proof` no agreement."""
        probe, centre = self._probe, self._centre
        if centre is None or not centre.size:
            return needs_proof
        claim = self._mode.claim(derivative, probe.sizes)
        step = WIDE if needs_proof or self._is_solved else FINE
        ways = [
            (claim.direction(probe.origin), step),
            (claim.quiet_direction(probe.origin), COARSE),
        ]
        for direction, step in ways[: 1 if self._is_solved else 2]:
            if direction is None or (step == COARSE and probe.runs_left < 2):
                break
            if (line := self._lines.get(key := direction.shift.tobytes())) is None:
                line = self._lines[key] = Line(probe, centre, direction, step)
            if line.agrees_with(claim, 0.01 * self._is_solved):
                if needs_proof and len(line.sides) < 2:
                    return True
            elif needs_proof or line.against(claim, lambda row: 0.0):
                return True
        return False


def is_explained(found: Vector, expected: Vector, near: Vector, point: Vector) -> bool:
    """Whether rounding explains a gap: a nudge of the point moves the result about as far."""
    if not found.shape == expected.shape == near.shape:
        return found.shape == expected.shape
    floor = NUDGE * max(1.0, largest(point))
    moved = np.max(distance(near, expected), initial=0.0)
    return bool(np.max(distance(found, expected), initial=0.0) <= 20 * moved + floor)
