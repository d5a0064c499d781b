"""Describe the fault of a wrong script: for its verdict, and for the search for a mend."""

from dataclasses import dataclass, field, replace

import numpy as np

from microbp.diagnose.script.infer.parameters import Parameter
from microbp.diagnose.script.infer.reading import Reading
from microbp.diagnose.script.judge import remarks
from microbp.diagnose.script.judge.blame import Blame, Truth, blame, largest, truth_of, updates_of
from microbp.diagnose.script.judge.comparison import Fit, Outcome
from microbp.diagnose.script.run.tape import Floats, descendants
from microbp.diagnose.script.verdict import Verdict


@dataclass
class Clues:
    """What the search for a mend needs to know. It leaves its process, so it has no graph."""

    protected: set[int] = field(default_factory=set)  # the lines of the forward pass and the loss
    updates: list[int] = field(default_factory=list)
    suspects: list[int] = field(default_factory=list)
    early_updates: list[int] = field(default_factory=list)
    truth: Truth | None = None
    slopes: Truth | None = None  # those of the sigmoids and tanhs in the forward pass
    passes: int = 0  # how often the first update's line runs, until the step after the wrong one
    seen: dict[int, dict[float, bool]] = field(default_factory=dict)  # by line: a size, if wrong
    carrying: set[int] = field(default_factory=set)  # the lines through which the error passes
    reshapes: bool = False  # whether a step has the wrong shape
    ratio: float | None = None  # by which a step of the right direction is off
    missing: dict[str, Floats] = field(default_factory=dict)  # the steps that were never taken


def locate(reading: Reading, fit: Fit, verdict: Verdict, clues: Clues) -> None:
    """Fill in the lines, the finding and the slip, from the step with the most that is wrong."""
    training, failed = reading.training, [o for o in fit.outcomes if o.wrong]
    o = _narrowed(max(failed, key=lambda o: len(o.wrong)))
    clues.truth = truth_of(reading, fit.loss, o)
    units = [x for x in reading.forward & o.step.live if x.kind in ("tanh", "divide", "sigmoid")]
    slopes = [1 - x.value**2 if x.kind == "tanh" else x.value * (1 - x.value) for x in units]
    slopes += [1 - x.value**2 for x in units if x.kind == "divide" and np.min(x.value) < 0]
    clues.slopes = Truth(slopes, [1.0], reading.tolerance)
    so_far = [u for s in training.steps[: training.steps.index(o.step) + 1] for u in s.updates]
    clues.passes = 1 + sum(reading.lines([u]) == clues.updates[:1] for u in so_far)
    if any(p.is_updated for p in o.wrong):
        found = blame(reading, o, clues.truth)
    else:
        found = Blame(clues.updates + reading.lines(p.root for p in o.wrong))
    if o.cause == "not reset":
        earlier = training.state - o.step.live
        summed = (x for x in o.step.used if x.kind == "add" and earlier.intersection(x.parents))
        found.origins = reading.lines(summed)
        found.lines = found.origins[:3] + clues.updates + found.lines
    clues.suspects, clues.early_updates = list(dict.fromkeys(found.lines)), found.early_updates
    clues.carrying = set(reading.lines(descendants(o.step.used, reading.errors)))
    verdict.lines, verdict.wrong_lines = clues.suspects[:5], sorted(found.origins)
    verdict.affected_lines = sorted(found.affected - {*found.origins})
    if found.cleared:  # a line is right only if all that it computed has been vouched for
        doubted = reading.lines({*o.step.used} - found.cleared - reading.forward)
        cleared = reading.own_lines(found.cleared & {*o.step.used})
        verdict.right_lines = sorted({*verdict.right_lines, *cleared} - {*doubted})
    verdict.right_lines = sorted({*verdict.right_lines} - found.affected - {*found.origins})
    verdict.slip = _slip(o, reading.counts, bool(found.early_updates))
    wrong = [(p, step) for step in failed for p in reading.parameters if p in step.wrong]
    quoted = (
        x for x in wrong if reading.lines(updates_of(reading, x[1], x[:1]))[:1] == verdict.lines[:1]
    )
    verdict.finding = remarks.finding(reading, *next(quoted, wrong[0]))
    for update in found.too_new:
        verdict.finding = remarks.too_new(reading, update)
    for x in (x for x in o.step.used if x.site.depth < 3 and x not in reading.forward):
        if (line := reading.starts[x.line]) in clues.suspects:
            clues.seen.setdefault(line, {})[float(largest(x.value, 1).sum())] = x in found.wrong
    scaled = (p for p in o.wrong if p.size > 1 or len(o.wrong) == 1 or verdict.slip)
    clues.ratio = next((o.scales[p] / o.scale for p in scaled if p in o.scales and o.scale), None)
    clues.reshapes = any(p.grows for p in o.wrong)
    clues.missing = {
        p.name: -o.scale * o.gradient[p.positions] for p in o.wrong if not p.is_updated
    }


def _narrowed(o: Outcome) -> Outcome:
    """The plainest part of what is wrong: a size or a sign that is off near the output.

    That may be so for a part of an array only, such as its column of biases.
    """
    o = replace(o, scales=dict(o.scales))
    for p in (p for p in o.wrong if p not in o.scales and p.size > 3):
        ratios = -o.given[p.positions] / o.gradient[p.positions]
        values, counts = np.unique(
            ratios[np.isfinite(ratios)].astype(np.float32), return_counts=True
        )
        if len(values) == 2 and values.all() and counts.max() > 2:
            o.scales[p], o.scale = map(float, values[np.argsort(counts)])
    if o.wrong[0] in o.scales and any(p.size > 1 and p in o.scales for p in o.wrong):
        o.wrong = [p for p in o.wrong if p in o.scales]
    return o


def _slip(o: Outcome, counts: set[int], uses_new_weights: bool) -> str | None:
    """The slips that show in the steps themselves. Others are named by the edit that mends them."""
    ratios = np.array([o.scales.get(p, np.nan) for p in o.wrong]) / (o.scale or 1)

    def is_level(p: Parameter) -> bool:
        given = o.given[p.positions]
        is_bias = p.size > 1 and not p.multiplies
        return bool(is_bias and given.any() and np.ptp(given) <= 1e-12 * max(1e-3, *np.abs(given)))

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
    if np.allclose(ratios, ratios[0], 1e-4) and not any(p.grows for p in o.wrong):
        if ratios[0] < 0 and (not o.right or np.isclose(ratios[0], -1)):
            return "uphill"
        if any(np.isclose(ratios[0], [n, 1 / n]).any() for n in counts):
            return "mean_and_sum_mixed"
        if any(p.size > 1 for p in o.wrong) and o.right:
            return "stray_factor"
    return None
