"""One run of a script, from its source to a verdict and the clues for a mend."""

import ast
import re
import traceback
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from microbp.diagnose.script import losses, remarks
from microbp.diagnose.script.blame import Blame, Truth, blame, largest, line_of, truth_of
from microbp.diagnose.script.comparison import Comparison, Fit, Outcome, tolerance_for
from microbp.diagnose.script.parameters import Parameter, best_paths, forgotten, parameters_of
from microbp.diagnose.script.processes import OutOfTime, Stop
from microbp.diagnose.script.tape import MOVES, Record, cone
from microbp.diagnose.script.training import Training, discarded
from microbp.diagnose.script.verdict import Verdict
from microbp.diagnose.script.watching import MOST_RECORDS, Watch


@dataclass
class Clues:
    """What the search for a mend needs to know. It crosses a process's border, so it has no graph."""

    outputs: float  # a sum of the first forward pass, which no mend may change
    loss: str
    protected: set[int]  # the lines of the forward pass and of the loss
    updates: list[int]
    crashed: bool = False
    suspects: list[int] = field(default_factory=list)
    early_updates: list[int] = field(default_factory=list)
    truth: Truth | None = None
    slopes: Truth | None = None  # those of the sigmoids and tanhs in the forward pass
    passes: int = 0  # how often the first update's line runs, until the step after the wrong one
    seen: dict[int, dict[float, bool]] = field(default_factory=dict)  # by line: a size, if wrong
    reshapes: bool = False  # whether a step has the wrong shape
    ratio: float | None = None  # by which a step of the right direction is off
    missing: dict[str, Any] = field(default_factory=dict)  # the steps that were never taken


@dataclass
class Examination:
    verdict: Verdict
    clues: Clues | None = None
    try_literals: bool = False  # whether tracking the typed-in numbers might show more


def examine(
    source: str, filename: str, literals: bool, seconds: float, wrong_before: Any = None
) -> Examination:
    """`wrong_before` names parameters: unless fewer are wrong this time, no line is looked for."""
    watch = Watch(source, filename, literals)
    ending = watch.run(seconds)
    with np.errstate(all="ignore"):
        training = Training(watch.tape, finished=ending is None)
        if not training.steps:
            return Examination(
                Verdict(error=_why_no_steps(watch, ending, seconds)),
                None,
                not isinstance(ending, OutOfTime),
            )
        found = _Judge(watch, training).examine(wrong_before)
    found.try_literals = all(
        x.kind != "leaf"
        and None in x.operands
        and x.kind in ("add", "subtract")
        and x.site in watch.tape.sides
        for x in training.roots
    )
    found.try_literals |= found.verdict.error is not None
    if isinstance(ending, Exception) and found.clues:
        found.clues.crashed = True
        found.verdict.warnings.append(f"The script then stopped {_crash(ending, filename)}")
    return found


def _crash(error: BaseException, filename: str) -> str:
    lines = [
        n
        for frame, n in traceback.walk_tb(error.__traceback__)
        if frame.f_code.co_filename == filename
    ]
    message = str(error).split("\n")[0][:300]
    return f"at line {lines[-1] if lines else 1} with {type(error).__name__}{message and ': '}{message}"


def _why_no_steps(watch: Watch, ending: BaseException | None, seconds: float) -> str:
    if isinstance(ending, OutOfTime):
        return f"the script did not finish two training steps in {seconds:.0f} seconds"
    if isinstance(ending, Stop):
        what = (
            f"{MOST_RECORDS:,} operations"
            if len(watch.tape.records) > MOST_RECORDS
            else "1.2 GB of numbers"
        )
        return f"the script computed {what} before its second training step; try it on less data"
    if isinstance(ending, EOFError):
        return (
            f"the script waits for input, and has none: it stopped {_crash(ending, watch.filename)}"
        )
    if ending is not None:
        return f"the script stopped {_crash(ending, watch.filename)}"
    return (
        "the script took no training step: no number was replaced by itself plus a step that is "
        "computed from it. If it only defines functions, add the lines that train on a few examples"
    )


class _Judge:
    def __init__(self, watch: Watch, training: Training) -> None:
        self.watch, self.training, self.text = watch, training, watch.source.split("\n")
        self.starts = _statement_starts(watch.source)
        paths = best_paths(training, watch.paths)
        meetings = losses.meetings(training)
        self.forward = losses.forward_pass(training, meetings)
        if left_out := forgotten(training, self.forward, watch.names, paths):
            for root in left_out:
                training.adopt(root)
            training.sweep()
            meetings = losses.meetings(training)
            self.forward = losses.forward_pass(training, meetings)
        self.errors = losses.error_records(meetings)
        self.implied = losses.implied_losses(meetings, self.forward)
        self.computed = losses.computed_losses(training, self.text)
        printed = [
            x for loss in self.computed if loss.likely for s in loss.seeds.values() for x in s
        ]
        self.of_losses = self._behind(printed)
        self.forward = self.forward or self.of_losses
        self.parameters = parameters_of(training, self.forward, watch.names, paths)
        self.tolerance = tolerance_for(training, watch.source)

    def _behind(self, ends: Any) -> set[Record]:
        return cone(ends, self.training.state.__contains__) & self.training.state

    def examine(self, wrong_before: Any) -> Examination:
        training = self.training
        if not self.implied and not self.computed:
            return _unchecked("it computes no loss, and no output of it is compared with a target")
        comparison = Comparison(
            training, self.parameters, self.forward, self.watch.rates, self.tolerance
        )
        fit = comparison.best_fit(self.computed, self.implied)
        if not fit.right and not fit.wrong:
            if not all(np.isfinite(o.given).all() for o in fit.outcomes):
                return _unchecked("its steps are NaN or infinite from the start")
        elif fit.wrong and (doubt := self._doubt(fit)):
            return _unchecked(doubt)
        of_loss = self._behind(x for seeds in fit.loss.seeds.values() for x in seeds)
        self.forward |= of_loss
        protected = {
            self.starts[x.line] for x in self.forward | self.of_losses if x.kind not in MOVES
        }
        self.protected = {line for line, start in enumerate(self.starts) if start in protected}
        updates = self._lines(u for step in training.steps for u in step.updates)
        backward = self._lines(
            x
            for step in training.steps
            for x in step.used
            if x.kind not in MOVES and x not in self.forward
        )
        by_age = sorted(self.parameters, key=lambda p: (p.root.number, p.positions[0]))
        verdict = Verdict(
            ok=not fit.wrong,
            steps=len(fit.outcomes),
            loss=remarks.loss_phrase(fit.loss, self.watch.names, self.text),
            right=[p.name for p in by_age if p in fit.right],
            wrong=[p.name for p in by_age if p in fit.wrong],
            right_lines=sorted({*backward, *updates} - protected),
        )
        outputs = sum(
            float(np.abs(x.value).sum())
            for x in training.steps[0].live & self.forward & self.errors_outputs()
        )
        clues = Clues(outputs, fit.loss.kind, self.protected, updates)
        if not fit.wrong:
            verdict.remarks = remarks.remarks(
                comparison, fit, self.computed, self._counts(fit), self.starts
            )
            verdict.warnings = remarks.warnings(comparison, fit, self.implied, self.forward)
            if lost := discarded(training):
                self._report_discarded(verdict, lost)
        elif wrong_before is None or set(verdict.wrong) < set(wrong_before):
            self._locate(fit, verdict, clues)
        return Examination(verdict, clues)

    def errors_outputs(self) -> set[Record]:
        return {x for error in self.errors for x in error.parents}

    def _lines(self, records: Any) -> list[int]:
        return list(dict.fromkeys(self.starts[line_of(x, self.protected)] for x in records))

    def _doubt(self, fit: Fit) -> str | None:
        """Why steps that fit no loss may be right all the same."""
        training = self.training
        used = {x for step in training.steps for record in step.used for x in record.parents}
        used = cone(used, lambda x: x not in training.aliases)
        for result, (name, given) in self.watch.cuts.items():
            if result in used and any(x in training.state or x in training.aliases for x in given):
                return f"its training goes through {name} on line {result.line}, which has no derivative here"
        if not fit.right and not self.errors and not fit.loss.likely:
            return "it computes no loss, and no output of it is compared with a target"
        return None

    def _counts(self, fit: Fit) -> set[int]:
        """The numbers that a mean might divide by."""
        found = set()
        for loss in self.implied[:1] + [fit.loss]:
            for seeds in loss.seeds.values():
                for x in list(seeds)[:1]:
                    found |= {len(seeds), x.size, x.size * len(seeds), *x.shape}
        return found - {1}

    def _report_discarded(self, verdict: Verdict, update: Record) -> None:
        line = self.starts[update.line]
        verdict.ok, verdict.slip, verdict.right, verdict.wrong = (
            False,
            "never_updated",
            [],
            verdict.right,
        )
        verdict.lines = verdict.wrong_lines = [line]
        verdict.right_lines = [n for n in verdict.right_lines if n != line]
        verdict.finding = (
            f"The new value from line {line} is never used: each step starts from the old one."
        )

    def _locate(self, fit: Fit, verdict: Verdict, clues: Clues) -> None:
        training, counts = self.training, self._counts(fit)
        failed = [o for o in fit.outcomes if o.wrong]
        o = max(failed, key=lambda o: len(o.wrong))
        clues.truth = truth_of(training, fit.loss, o, counts, self.tolerance)
        units = [x for x in self.forward & o.step.live if x.kind in ("tanh", "divide", "sigmoid")]
        slopes = [f for x in units for f in (1 - x.value**2, x.value * (1 - x.value))]
        clues.slopes = Truth(slopes, [1.0], self.tolerance)
        so_far = training.steps[: training.steps.index(o.step) + 1]
        clues.passes = 1 + sum(
            self._lines([u]) == clues.updates[:1] for s in so_far for u in s.updates
        )
        if any(p.is_updated for p in o.wrong):
            found = blame(training, o, clues.truth, self.forward, self.errors, self.protected)
        else:
            found = Blame(clues.updates + [p.root.line for p in o.wrong])
        if o.cause == "not reset":
            summed = [
                x
                for x in o.step.used
                if x.kind == "add"
                and any(y in training.state and y not in o.step.live for y in x.parents)
            ]
            found.origins = self._lines(summed)
            found.lines = found.origins[:3] + clues.updates + found.lines
        clues.suspects = list(dict.fromkeys(self.starts[line] for line in found.lines))
        clues.early_updates = [self.starts[line] for line in found.early_updates]
        verdict.lines = clues.suspects[:5]
        verdict.wrong_lines = sorted({self.starts[line] for line in found.origins})
        verdict.affected_lines = sorted(
            {self.starts[line] for line in found.affected} - set(verdict.wrong_lines)
        )
        verdict.right_lines = sorted(
            set(verdict.right_lines) - {*verdict.wrong_lines, *verdict.affected_lines}
        )
        verdict.slip = _slip(o, counts, bool(found.early_updates))
        first = next(p for p in self.parameters if p in failed[0].wrong)
        remarks.state_finding(verdict, first, failed[0], training)
        for x in o.step.used:
            if (
                x.site.depth < 3
                and (line := self.starts[x.line]) in clues.suspects
                and x not in self.forward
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


def _unchecked(why: str) -> Examination:
    return Examination(Verdict(error=f"the script trains, but {why}"))


def _slip(o: Outcome, counts: set[int], uses_new_weights: bool) -> str | None:
    """The slips that show in the steps themselves. Others are named by the edit that mends them."""
    ratios = np.array([o.scales.get(p, np.nan) for p in o.wrong]) / (o.scale or 1)

    def is_level(p: Parameter) -> bool:
        given = o.given[p.positions]
        return (
            p.size > 1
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


def _statement_starts(source: str) -> list[int]:
    """For each line, the first line of the simple statement that it is part of."""
    starts = list(range(len(re.findall("\n", source)) + 3))
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.stmt) and not hasattr(node, "body") and node.end_lineno:
            starts[node.lineno : node.end_lineno + 1] = [node.lineno] * (
                node.end_lineno + 1 - node.lineno
            )
    return starts
