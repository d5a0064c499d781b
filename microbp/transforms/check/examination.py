"""The check of one call: keep its answer, mend it by a limit, or refuse it.

Runs on plain numbers raise a suspicion. Runs on nodes beside the point then say whose fault it is.
If the derivative is right there, the point is special, and the limit is the answer. If it is as
wrong there, the answer is refused. If it swings, the function is too rough for differences.
"""

from collections.abc import Callable
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from microbp.engine.node import Node
from microbp.engine.op import quietly
from microbp.ops.events import Event
from microbp.transforms.check import bounds, refusals
from microbp.transforms.check.claim import (
    Claim,
    Direction,
    Vector,
    aligned,
    distance,
    largest,
    weights,
)
from microbp.transforms.check.differences import (
    COARSE,
    EPSILON,
    FINE,
    LONG,
    WIDE,
    Contradiction,
    Line,
)
from microbp.transforms.check.limit import Limit, best_limit, lies_outside
from microbp.transforms.check.probe import CheckFailed, Probe, are_close
from microbp.transforms.check.run import Run
from microbp.transforms.recording import Tree

_BESIDE = 1e-13  # a step that breaks a tie, and crosses nothing else
_BESIDE_ZERO = 1e-40  # the same for entries that are 0, below any ε that is added to them
_SINGLE = 1e-6  # the rounding of float32, which the plain function may use, with a margin


class Mend(NamedTuple):
    """What takes the place of the answer. The value is None if that was right."""

    derivative: Tree
    value: Vector | None


class _Inconclusive(Exception):
    """The function does not give the same result twice."""


class Examination:
    """The check of one run, from the state in which that run began.

    Attributes:
        is_clear: Whether the plain function has borne the answer out, rather than said nothing.
        is_erratic: Whether a suspicion was dropped since the function does not repeat itself.
    """

    def __init__(self, probe: Probe, run: Run, repeats: int) -> None:
        self._probe, self._run, self._repeats = probe, run, repeats
        self._bound: Callable[[int], bounds.Bound] = cache(
            lambda row: bounds.Bound(run, run.claim.cotangent(row, len(run.value)))
        )
        self._runs: dict[tuple[bytes, float], Run | None] = {}
        self._is_true_kink = self.is_clear = self.is_erratic = False
        probe.trials.may_hang = bool(run.log.count(Event.TIE))

    @quietly
    def verdict(self) -> Mend | None:
        """None if the answer stands. A refusal is raised."""
        probe, run = self._probe, self._run
        if not (run.value.size and probe.origin.size):
            self.is_clear = True
            return None
        centre = probe.centre(run.value)
        if centre is None or probe.trials.result(lambda: run.claim) is None:
            return None
        self._centre, self._direction = centre, run.claim.direction(probe.origin)
        try:
            return self._of_value() or self._of_slopes()
        except _Inconclusive:
            self.is_clear, self.is_erratic = False, True
            return None

    def _of_value(self) -> Mend | None:
        value, centre = self._run.value, self._centre
        if value.shape != centre.shape:
            self._repeat()
            raise refusals.of_size(self._probe, self._run, len(centre))
        gaps = distance(value, centre) - _SINGLE * np.nan_to_num(abs(centre), posinf=0.0)
        entry = int(np.argmax(gaps))
        if gaps[entry] <= 0:
            return None
        bound = bounds.Bound(self._run, np.eye(1, len(value), entry)[0])
        if gaps[entry] <= 10 * _SINGLE * bound.typical + 1e3 * EPSILON * bound.total + bound.solved:
            return None
        self._repeat()
        if self._is_special and (limit := self._limit(may_jump=False)):
            value = np.where(distance(value, centre) > 1e-9 * abs(centre), centre, value)
            return Mend(limit.derivative(self._has_branched), value)
        # Rounding may have tipped a comparison, or been blown up in a way that slopes do not show.
        for step in (_BESIDE, -_BESIDE):
            near = self._probe.value(step * self._direction.shift, None)
            if near is not None and near.shape == centre.shape:
                if distance(near[entry], value[entry]) < gaps[entry] / 20 and not self._is_special:
                    return None
                if gaps[entry] / 20 <= distance(near[entry], centre[entry]) and not self._run.log:
                    return None
        raise refusals.of_value(self._probe, self._run, entry, centre[entry])

    def _of_slopes(self) -> Mend | None:
        probe, claim = self._probe, self._run.claim
        line = Line(probe, self._centre, self._direction, self._step) if self._can_differ else None
        self.is_clear = line is None or (line.agrees_with(claim, 1e-3) and bool(probe.origin.any()))
        is_borne_out = line is not None and len(line.sides) == 2 and line.agrees_with(claim)
        is_apart = self._is_special and not is_borne_out and self._is_isolated()
        if is_apart and (mend := self._mend(line, may_jump=True)):
            return mend
        if line is None:
            return None
        if mend := self._along(line, may_mend=True):
            return mend
        if (
            probe.runs_left >= 3
            and not self._opaque
            and (quiet := claim.quiet_direction(probe.origin))
        ):
            with probe.far_away():
                self._along(Line(probe, self._centre, quiet, COARSE), may_mend=False)
        if self._run.log.has_stairs and not self._opaque:
            self._across_stairs()
        return None

    def _across_stairs(self) -> None:
        with self._probe.far_away():
            for step in LONG:
                line = Line(self._probe, self._centre, self._direction, step)
                if not line.agrees_with(self._run.claim, step):
                    self._along(line, may_mend=False)

    def _along(self, line: Line, may_mend: bool) -> Mend | None:
        """Judge the claim by the differences on one line."""
        claim = self._run.claim
        if self._is_solved and line.agrees_with(claim, 0.01):
            return None
        if (found := line.against(claim, lambda row: self._slack(row, line))) is None:
            return None
        near = self._near(line.direction, line.step, line.sides)
        if near is None:
            return None
        slopes = np.array([run.claim.slopes(line.direction)[found.row] for run in near])
        if found.is_met_by(slopes.mean()):
            # The claim is right on a finer scale, unless its formula holds on neither side.
            if not may_mend or self._is_true_kink or any(x.path == self._run.path for x in near):
                return None
            mend = self._mend(line, may_jump=False)
            if mend or self._is_true_kink or not self._run.log.ties:
                return mend
        elif not self._is_at_fault(found, line, near, slopes):
            if not (may_mend and self._is_special and not self._is_true_kink):
                return None
            return self._mend(line, may_jump=False) if self._has_branched else None
        self._repeat()
        raise self._refusal(found, line)

    def _is_at_fault(
        self, found: Contradiction, line: Line, near: list[Run], slopes: Vector
    ) -> bool:
        """Whether the slopes beside the point are as wrong, with nothing to excuse them."""
        run, bound = self._run, self._bound(found.row)
        if abs(found.measured) <= abs(found.claimed) / 100 < EPSILON:
            return False  # terms that cancel have left their rounding
        if not np.isfinite(found.claimed):
            return not np.isfinite(slopes).any()
        if not abs(slopes.mean() - found.claimed) < found.gap / 4 and not self._is_steady(
            found, slopes
        ):
            return False
        first, last = (near[1], near[0]) if len(near) == 2 else (run, near[0])
        length = line.step * (2 if len(near) == 2 else line.sides[0])
        chord = run.claim.rows(last.value - first.value)[found.row] / length
        # Where the values differ too, those of a plain function in float32 may not have moved.
        is_too_fine = found.gap * line.step * 7 < _SINGLE * bound.typical
        if is_too_fine and not self._probe.stops and not found.is_met_by(chord):
            return False
        if line.step not in LONG and self._has_fine_structure(found, line):
            return False
        if not self._opaque:
            return True
        rates = bounds.rates_between(first, last, self._opaque, length)
        if rates is None or self._probe.stops:
            return False
        past, through = bound.parts_of_slope(line.direction.shift, self._opaque, rates)
        if abs(chord - past - through) > found.doubt + 0.01 * abs(through) + abs(
            chord - found.measured
        ):
            return True
        is_far_off = found.gap > 2 * abs(found.claimed - past) + bound.solved + found.doubt
        return (
            is_far_off
            and all(map(bounds.is_solved, self._opaque))
            and not run.log.count(Event.OWN_RULE)
        )

    @staticmethod
    def _is_steady(found: Contradiction, slopes: Vector) -> bool:
        """Whether the slopes on both sides agree on a third value."""
        return len(slopes) == 2 and bool(np.ptp(slopes) < abs(slopes.mean() - found.measured) / 100)

    def _has_fine_structure(self, found: Contradiction, line: Line) -> bool:
        """Whether the claim holds over a short step, where a relative one is long, as in a date."""
        step = max(1e-4 / largest(line.direction.shift), _BESIDE) * line.sides[0]
        noise = 100 * EPSILON * self._bound(found.row).total
        if abs(step) > line.step / 10 or found.gap * abs(step) < noise:
            return False
        if (run := self._run_at(line.direction, step)) is None:
            return True
        rise = self._run.claim.rows(run.value - self._run.value)[found.row]
        return not found.is_met_by(rise / step)

    def _slack(self, row: int, line: Line) -> float:
        bound = self._bound(row)
        has_rules = self._run.claim.slope_sizes(line.direction)[row] > 0  # whose terms may cancel
        return float(4 * EPSILON * bound.total / line.step + 1e-9 * bound.typical * has_rules)

    # Special points

    def _is_isolated(self) -> bool:
        """Whether the answer is unlike those just beside the point, on every side."""
        if not (near := self._near(self._direction, _BESIDE)) or self._brackets(near):
            return False
        if self._probe.origin.all() or self._run.claim.tangent is not None:
            return True
        shift = self._direction.shift * np.where(self._probe.origin, 1.0, _BESIDE_ZERO / _BESIDE)
        near = self._near(Direction(shift, shift), _BESIDE)
        is_telling = near and all(
            run.log.ties < self._run.log.ties and run.path == self._run.path for run in near
        )
        return not (near and is_telling and self._brackets(near))

    def _brackets(self, near: list[Run]) -> bool:
        entries = aligned([run.claim.matrix for run in (self._run, *near)])[0]
        if not np.isfinite(entries[1:]).all() and np.isfinite(entries[0]).all():
            return False
        if self._has_branched and not any(
            are_close(run.value, self._run.value, 1e-6)
            or largest(run.value - self._run.value) < 1e-9
            for run in near
        ):
            return False  # a jump, or a formula that has lost its digits
        return not lies_outside(
            entries[0], entries[1:], 1e-9 * max(largest(entries), 1e-2), True
        ).any()

    def _mend(self, line: Line | None, may_jump: bool) -> Mend | None:
        """The limit, if there is one that differs from the claim."""
        if (limit := self._limit(may_jump)) is None:
            return None
        claim = self._run.claim._replace(matrix=limit.matrix(self._has_branched))
        if not self._is_confirmed(claim, limit):
            self._is_true_kink = True
            return None
        self._repeat()
        if line is not None and not self._opaque:
            found = line.against(claim, lambda row: self._slack(row, line))
            if found and found.gap > 1e-3 * claim.slope_sizes(line.direction)[found.row]:
                raise self._refusal(found, line)
        return Mend(limit.derivative(self._has_branched), None)

    def _limit(self, may_jump: bool) -> Limit | None:
        sides = [s for s in (1, -1) if self._near(self._direction, WIDE, [s])] or [1, -1]

        def runs_at(step: float) -> list[Run] | None:
            runs = self._near(self._direction, step, sides)
            self._runs.clear()  # each holds a graph
            return runs

        with self._probe.far_away():
            return best_limit(
                self._run, self._direction, runs_at, lambda x: x.has_value(self._centre, may_jump)
            )

    def _is_confirmed(self, mended: Claim, limit: Limit) -> bool:
        """Whether a move of only the entries with new slopes finds these too.

        At a kink such as that of a maximum of three, both sides of one line may agree by chance.
        """
        entries, _, columns = aligned([self._run.claim.matrix, mended.matrix])
        moves = np.isin(np.arange(mended.matrix.shape[1]), columns[distance(*entries) > 0])
        if mended.tangent is not None or not moves.any():
            return bool(moves.any())
        usual = weights(len(moves))
        shifts = [self._direction.shift * moves * x for x in ((1.5 - usual) / usual, 1.0)]
        mixed = shifts[1] * (-1.0) ** np.cumsum(moves)  # which may leave a domain on both sides
        if moves.sum() > 1 and self._near(Direction(mixed, mixed), 3 * limit.step, [1, -1]):
            shifts.append(mixed)
        return all(self._finds(mended, Direction(x, x), 3 * limit.step) for x in shifts)

    def _finds(self, mended: Claim, direction: Direction, step: float) -> bool:
        if not (near := self._near(direction, step)):
            return False
        matrices = [self._run.claim.matrix, mended.matrix, *(run.claim.matrix for run in near)]
        entries, _, columns = aligned(matrices)
        entries = (entries * abs(direction.columns)[columns])[:, direction.columns[columns] != 0]
        old, new, sides = entries[0], entries[1], entries[2:]
        change = np.where(np.isfinite(old), distance(old, new), abs(new) + 1e-3)
        curvature = 100 * step * largest(new)
        # After an exact comparison a lesser kink may remain, as that of a lasso penalty does.
        kink = largest(change) * (0.3 if self._has_branched else 0.01)
        is_near = (change == 0) | (distance(sides.mean(0), new) <= change / 8 + curvature)
        return bool(is_near.all()) and largest(np.ptp(sides, axis=0)) <= kink + curvature

    def are_ties_harmless(self) -> bool:
        """Whether the formula at the point holds beside it too, so that no tie made it special."""
        with np.errstate(all="ignore"):
            near = hasattr(self, "_direction") and self._near(self._direction, 100 * _BESIDE)
            return not near or any(run.path == self._run.path for run in near)

    # Runs

    def _near(
        self, direction: Direction, step: float, sides: list[int] | None = None
    ) -> list[Run] | None:
        """The runs on each of these sides, or without `sides` on each where there is one."""
        runs = [self._run_at(direction, side * step) for side in sides or (1, -1)]
        found = [run for run in runs if run is not None]
        return found if found and (sides is None or len(found) == len(runs)) else None

    def _run_at(self, direction: Direction, step: float) -> Run | None:
        key = direction.shift.tobytes(), step
        if key not in self._runs:
            run, value = self._probe.run(step * direction.shift, self._run.mode), self._run.value
            fits = run is not None and run.value.shape == value.shape
            is_inside = fits and np.isfinite(run.value).sum() >= np.isfinite(value).sum()  # type: ignore[union-attr]
            self._runs[key] = run if is_inside else None
        return self._runs[key]

    def _repeat(self) -> None:
        """Stop, unless the function gives the same again, on nodes and on plain numbers."""
        while self._repeats:
            self._repeats -= 1
            again = self._probe.run(0.0, self._run.mode)
            if again is None or not are_close(again.value, self._run.value, 1e-12):
                raise _Inconclusive
            centre = self._probe.value(0.0, None)
            if centre is None or not are_close(centre, self._centre, 1e-12):
                raise _Inconclusive

    def _refusal(self, found: Contradiction, line: Line) -> CheckFailed:
        return refusals.of_slope(self._probe, self._run, found, line)

    # What the run has shown of itself

    @cached_property
    def _is_special(self) -> bool:
        return (
            bool(self._run.log.ties)
            or not np.isfinite(self._run.claim.slopes(self._direction)).all()
        )

    @cached_property
    def _has_branched(self) -> bool:
        return bool(self._run.log.count(Event.TIE))

    @cached_property
    def _opaque(self) -> list[Node]:
        return bounds.opaque_steps(self._run.recording)

    @cached_property
    def _is_solved(self) -> bool:
        return any(map(bounds.is_solved, self._opaque))

    @property
    def _can_differ(self) -> bool:
        """Whether the differences should be the derivative: the user has not chosen another."""
        log = self._run.log
        return not log.count(Event.OVERRIDE) and log.count(Event.STOP) == len(self._probe.stops)

    @property
    def _step(self) -> float:
        if not are_close(self._run.value, self._centre, 1e-10):
            return COARSE  # the plain function has fewer digits
        return WIDE if self._is_special or self._is_solved else FINE
