"""Describe the fault of a wrong script: for its verdict, and for the search for a mend."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from microbp.diagnose.script.infer.parameters import Parameter
from microbp.diagnose.script.infer.reading import Reading
from microbp.diagnose.script.infer.training import descendants
from microbp.diagnose.script.judge import remarks
from microbp.diagnose.script.judge.blame import Blame, Truth, blame, largest, truth_of
from microbp.diagnose.script.judge.comparison import Fit, Outcome
from microbp.diagnose.script.verdict import Verdict


@dataclass
class Clues:
    """What the search for a mend needs to know. It leaves its process, so it has no graph."""

    outputs: list[float]  # sums from the first forward pass, which no mend may change
    loss: str
    protected: set[int]  # the lines of the forward pass and of the loss
    updates: list[int]
    crashed: bool = False  # or its parameters have become NaN
    is_own_loss: bool = False  # whether the script computes it, and calls it a loss
    suspects: list[int] = field(default_factory=list)
    early_updates: list[int] = field(default_factory=list)
    truth: Truth | None = None
    slopes: Truth | None = None  # those of the sigmoids and tanhs in the forward pass
    passes: int = 0  # how often the first update's line runs, until the step after the wrong one
    seen: dict[int, dict[float, bool]] = field(default_factory=dict)  # by line: a size, if wrong
    carrying: set[int] = field(default_factory=set)  # the lines through which the error passes
    reshapes: bool = False  # whether a step has the wrong shape
    ratio: float | None = None  # by which a step of the right direction is off
    missing: dict[str, Any] = field(default_factory=dict)  # the steps that were never taken


def locate(reading: Reading, fit: Fit, verdict: Verdict, clues: Clues) -> None:
    """Fill in the lines, the finding and the slip, from the step with the most that is wrong."""
    training, counts = reading.training, reading.counts
    failed = [o for o in fit.outcomes if o.wrong]
    o = max(failed, key=lambda o: len(o.wrong))
    clues.truth = truth_of(training, fit.loss, o, counts, reading.tolerance)
    units = [x for x in reading.forward & o.step.live if x.kind in ("tanh", "divide", "sigmoid")]
    slopes = [f for x in units for f in (1 - x.value**2, x.value * (1 - x.value))]
    clues.slopes = Truth(slopes, [1.0], reading.tolerance)
    so_far = training.steps[: training.steps.index(o.step) + 1]
    clues.passes = 1 + sum(
        reading.lines([u]) == clues.updates[:1] for s in so_far for u in s.updates
    )
    if any(p.is_updated for p in o.wrong):
        found = blame(training, o, clues.truth, reading.forward, reading.errors, reading.protected)
    else:
        found = Blame(clues.updates + [p.root.line for p in o.wrong])
    if o.cause == "not reset":
        summed = [
            x
            for x in o.step.used
            if x.kind == "add"
            and any(y in training.state and y not in o.step.live for y in x.parents)
        ]
        found.origins = reading.lines(summed)
        found.lines = found.origins[:3] + clues.updates + found.lines
    clues.suspects = list(dict.fromkeys(reading.starts[line] for line in found.lines))
    clues.early_updates = [reading.starts[line] for line in found.early_updates]
    clues.carrying = set(reading.lines(descendants(o.step.used, reading.errors)))
    verdict.lines = clues.suspects[:5]
    verdict.wrong_lines = sorted({reading.starts[line] for line in found.origins})
    verdict.affected_lines = sorted(
        {reading.starts[line] for line in found.affected} - set(verdict.wrong_lines)
    )
    verdict.right_lines = sorted(
        set(verdict.right_lines) - {*verdict.wrong_lines, *verdict.affected_lines}
    )
    verdict.slip = _slip(o, counts, bool(found.early_updates))
    first = next(p for p in reading.parameters if p in failed[0].wrong)
    remarks.state_finding(verdict, first, failed[0], training)
    for x in o.step.used:
        if (
            x.site.depth < 3
            and (line := reading.starts[x.line]) in clues.suspects
            and x not in reading.forward
        ):
            clues.seen.setdefault(line, {})[float(largest(x.value, 1).sum())] = x in found.wrong
    if o.scale and (
        ratios := [
            o.scales[p] / o.scale
            for p in o.wrong
            if p in o.scales and (p.size > 1 or len(o.wrong) == 1 or verdict.slip)
        ]
    ):
        clues.ratio = ratios[0]
    clues.reshapes = any(p.grows for p in o.wrong)
    clues.missing = {
        p.name: -o.scale * o.gradient[p.positions] for p in o.wrong if not p.is_updated
    }


def _slip(o: Outcome, counts: set[int], uses_new_weights: bool) -> str | None:
    """The slips that show in the steps themselves. Others are named by the edit that mends them."""
    ratios = np.array([o.scales.get(p, np.nan) for p in o.wrong]) / (o.scale or 1)

    def is_level(p: Parameter) -> bool:
        given = o.given[p.positions]
        return (
            p.size > 1
            and given.any()
            and not p.multiplies
            and np.ptp(given) <= 1e-12 * max(1e-3, np.abs(given).max())
        )

    if not any(p.is_updated for p in o.wrong):
        return "never_updated"
    if o.cause == "not reset":
        return "gradient_not_reset"
    if o.cause == "penalty":
        decayed = [p for p in o.wrong if o.move.parts.own[p.positions].any()]
        if not decayed:
            return "ridge_missing"
        return "ridge_scale" if all(p.multiplies for p in decayed) else "bias_penalised"
    if uses_new_weights:
        return "updated_before_propagating"
    if all(map(is_level, o.wrong)):
        return "bias_summed_over_units"
    if (
        np.isfinite(ratios).all()
        and np.allclose(ratios, ratios[0], 1e-4)
        and not any(p.grows for p in o.wrong)
    ):
        if ratios[0] < 0 and (not o.right or np.isclose(ratios[0], -1)):
            return "uphill"
        if any(np.isclose(ratios[0], [n, 1 / n]).any() for n in counts):
            return "mean_and_sum_mixed"
        if any(p.size > 1 for p in o.wrong) and o.right:
            return "stray_factor"
    return None
