"""One run of a script, from its source to a verdict."""

import traceback
from dataclasses import dataclass

import numpy as np

from microbp.diagnose.script.infer.parameters import misshapen, overwritten
from microbp.diagnose.script.infer.reading import Reading
from microbp.diagnose.script.infer.training import Training, discarded
from microbp.diagnose.script.judge import remarks
from microbp.diagnose.script.judge.comparison import Comparison, Fit
from microbp.diagnose.script.judge.fault import Clues, locate
from microbp.diagnose.script.run.processes import OutOfTime, Stop
from microbp.diagnose.script.run.tape import MOVES, Record, cone
from microbp.diagnose.script.run.watch import MOST_RECORDS, MOST_STEPS, Watch
from microbp.diagnose.script.verdict import Verdict

_NO_LOSS = "it computes no loss, and no output of it is compared with a target"
_ONLY_THE_STEP = "is only the step: the old value is not added to it"


@dataclass
class Examination:
    verdict: Verdict
    clues: Clues | None = None
    try_literals: bool = False  # whether tracking the typed-in numbers might show more
    records: int = 0


def examine(
    source: str,
    filename: str,
    literals: bool,
    seconds: float,
    wrong_before: list[str] | None = None,
    steps: int = MOST_STEPS,
    records: int = MOST_RECORDS,
) -> Examination:
    """`wrong_before` names parameters: unless fewer are wrong this time, no line is looked for."""
    watch = Watch(source, filename, literals, steps, min(records, MOST_RECORDS))
    ending = watch.run(seconds)
    with np.errstate(all="ignore"):
        training = Training(watch.tape, finished=ending is None)
        reading = Reading(watch, training) if training.steps else None
        if reading and (sites := reading.unread_sites()):
            training = Training(watch.tape, ending is None, sites)
            reading = Reading(watch, training) if training.steps else None
        found = _judged(reading, wrong_before) if reading else None
    if found is None or (found.verdict.error and isinstance(ending, Exception)):
        verdict = Verdict(error=_why_no_steps(watch, ending, seconds))
        return Examination(verdict, None, not isinstance(ending, Stop))
    found.records = len(watch.tape.records)
    first_seen_updated = all(x.site in watch.tape.sides for x in training.roots)
    found.try_literals = first_seen_updated or found.verdict.error is not None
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
    kind = type(error).__name__
    return f"at line {lines[-1] if lines else 1} with {kind}{message and ': '}{message}"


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
        "computed from it. The file must hold both the network and the lines that train it"
    )


def _judged(reading: Reading, wrong_before: list[str] | None) -> Examination:
    training, steps = reading.training, reading.training.steps
    if not reading.implied and not reading.computed:
        return Examination(Verdict(error=f"the script trains, but {_NO_LOSS}"))
    comparison, fit = _compared(reading)
    if doubt := _doubt(reading, fit):
        return Examination(Verdict(error=f"the script trains, but {doubt}"))
    reading.settle_on(fit.loss)
    updates = reading.lines(u for step in steps for u in step.updates)
    backward = [x for step in steps for x in step.used if x not in reading.forward]
    lines = {*reading.lines(x for x in backward if x.kind not in MOVES), *updates}
    by_age = sorted(reading.parameters, key=lambda p: (p.root.number, p.positions[0]))
    verdict = Verdict(
        ok=not fit.wrong,
        steps=len(fit.outcomes),
        loss=remarks.loss_phrase(fit.loss, reading.watch.names, reading.text),
        right=[p.name for p in by_age if p in fit.right],
        wrong=[p.name for p in by_age if p in fit.wrong],
        right_lines=sorted(lines - reading.protected),
    )
    outputs = [float(np.abs(x.output.value).sum()) for x in (*reading.implied[:1], fit.loss)]
    if any(x.site in reading.watch.tape.sides for x in training.roots):
        outputs = []  # the first step that is seen follows an update, which a mend may change
    clues = Clues(outputs, fit.loss.kind, reading.protected, updates)
    clues.crashed = any(np.isnan(x.value).any() for x in training.old)
    clues.is_own_loss = fit.loss.likely
    names = reading.watch.names | reading.paths
    spoilt = misshapen(training, reading.forward, reading.watch.names)
    if lost := discarded(training):
        verdict.wrong, verdict.right, verdict.slip = (
            verdict.right + verdict.wrong,
            [],
            "never_updated",
        )
        _fault_at(reading, [lost], verdict, "is never used: each step starts from the old one")
    elif not fit.wrong and (replaced := spoilt or overwritten(training, reading.errors)):
        verdict.wrong = list(
            dict.fromkeys(names.get(x, f"the parameter on line {x.line}") for x in replaced)
        )
        fault = "is not the old value plus a step that depends on it" if spoilt else _ONLY_THE_STEP
        _fault_at(reading, replaced, verdict, fault)
        clues.suspects = verdict.lines
    elif not fit.wrong:
        verdict.remarks = remarks.remarks(
            comparison, fit, reading.computed, reading.counts, reading.starts
        )
        verdict.remarks += remarks.of_rounding(reading.watch.unrounded, training)
        verdict.warnings = remarks.warnings(comparison, fit, reading.implied, reading.forward)
    elif wrong_before is None or set(verdict.wrong) < set(wrong_before):
        locate(reading, fit, verdict, clues)
    return Examination(verdict, clues)


def _compared(reading: Reading) -> tuple[Comparison, Fit]:
    """The best fit, with the kinks taken from whichever side suits the script."""
    training, rates, tried = reading.training, reading.rates, {}
    given = [loss for loss in reading.computed if loss.output in reading.watch.costs]
    candidates = (given[:1], []) if given else (reading.computed, reading.implied)
    for side in (-1, 1, 0):
        has_kinks = training.lean(side)
        comparison = Comparison(
            training, reading.parameters, reading.forward, rates, reading.tolerance
        )
        fit = comparison.best_fit(*candidates)
        tried[side] = comparison, fit
        if not (has_kinks and fit.wrong):
            break
    training.lean(side := min(tried, key=lambda side: len(tried[side][1].wrong)))
    return tried[side]


def _fault_at(reading: Reading, updates: list[Record], verdict: Verdict, fault: str) -> None:
    verdict.ok, verdict.wrong_lines = False, sorted(reading.lines(updates))
    verdict.lines = verdict.wrong_lines[:5]
    verdict.right_lines = [n for n in verdict.right_lines if n not in verdict.wrong_lines]
    verdict.finding = f"The new value from line {verdict.lines[0]} {fault}."


def _doubt(reading: Reading, fit: Fit) -> str | None:
    """Why the fit settles nothing, if that is so."""
    training = reading.training
    if not fit.wrong:
        is_finite = fit.right or all(np.isfinite(o.given).all() for o in fit.outcomes)
        return None if is_finite else "its steps are NaN or infinite from the start"
    for x in set(training.steps[0].used) - reading.forward:
        if x.kind in ("solve", "inverse", "pinv"):
            return f"line {x.line} turns its step with a matrix, as Newton's method does"
    used = cone(
        (x for step in training.steps for x in step.used), lambda x: x not in training.aliases
    )
    for result, (name, given) in reading.watch.cuts.items():
        if result in used and any(x in training.state or x in training.aliases for x in given):
            return f"it goes through {name} on line {result.line}, whose derivative is not known"
    return None if fit.right or reading.errors or fit.loss.likely else _NO_LOSS
