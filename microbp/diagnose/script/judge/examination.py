"""One run of a script, from its source to a verdict."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from microbp.diagnose.script.infer.gradients import as_updates
from microbp.diagnose.script.infer.reading import Reading
from microbp.diagnose.script.infer.training import Training, discarded, updates_in
from microbp.diagnose.script.judge import remarks
from microbp.diagnose.script.judge.blame import updates_of
from microbp.diagnose.script.judge.comparison import Comparison, Fit
from microbp.diagnose.script.judge.fault import Clues, locate
from microbp.diagnose.script.run.execution import OutOfTime, Stop
from microbp.diagnose.script.run.program import Program
from microbp.diagnose.script.run.tape import MOVES, SUMS, Record, cone
from microbp.diagnose.script.run.watch import MOST_RECORDS, Birth, Options, Watch
from microbp.diagnose.script.verdict import Verdict

_NO_LOSS = "it computes no loss, and no output of it is compared with a target"
_INPUT = "It asks for input: pipe the answers into the command, or give them as stdin=."
_CALL = "Give the file that calls your training loop, with its line like `w -= rate * gradient`."
_MODULE = "Install that package, or name the folder that has it with `--with`."
_FILE = "Put the file beside it, or name the folder that has it with `--with`."
_ARGUMENTS = "Give it its arguments after `--`, or with args=."


@dataclass
class Examination:
    verdict: Verdict
    program: Program
    options: Options
    clues: Clues = field(default_factory=Clues)
    loss: str | None = None  # the kind that a mend must keep, if the script has settled that
    values: list[float] = field(default_factory=list)  # of each loss at first, its own first
    losses: list[float] = field(default_factory=list)  # step by step, if all are on one batch
    idle: list[str] = field(default_factory=list)  # the parameters that no step has tested
    sizes: Mapping[Birth, float] = field(default_factory=dict)  # for fresh weights
    crashed: bool = False  # or its parameters have become NaN
    try_literals: bool = False  # whether tracking the typed-in numbers might show more
    try_lenient: bool = False
    records: int = 0
    trainer: str = ""  # the first line of the statement that has taken the steps


def examine(
    program: Program,
    options: Options,
    seconds: float,
    loss: str | None = None,
    wrong_before: list[str] | None = None,
) -> Examination:
    """`wrong_before` names parameters: unless fewer are wrong this time, no line is looked for."""
    watch = Watch(program, options)
    ending = watch.execute(seconds)
    options = replace(options, skipped=frozenset(watch.skipped))
    found = Examination(Verdict(error=_why_no_steps(watch, ending, seconds)), program, options)
    found.records, found.trainer = len(watch.tape.records), watch.trainer
    found.crashed = any(x.in_training for x in watch.failures)
    found.try_literals = not ending or watch.gave_up
    found.try_lenient = watch.gave_up or bool(watch.failures)
    with np.errstate(all="ignore"):
        if reading := _read(watch, updates_in(watch.tape), ending is None, True):
            found.try_literals = all(x.site in watch.tape.sides for x in reading.training.roots)
            found.try_literals |= any(_adds_to_plain(x, watch) for x in reading.training.state)
            if not (doubt := _judge(reading, found, loss, wrong_before)):
                return found
            found.try_literals = True
            if not found.crashed:
                found.verdict.error = f"the script trains, but {doubt}"
        if not ending and (reading := _read(watch, as_updates(watch), True, False)):
            found.try_literals &= bool(_judge(reading, found, loss, wrong_before))
    return found


def _adds_to_plain(x: Record, watch: Watch) -> bool:
    """Whether it may update weights that were not tracked, such as those read from a file."""
    is_update = x.kind in SUMS and x.line in watch.tape.adding and x.operands[0] is None
    return is_update and bool(x.shape) and int(np.count_nonzero(x.seen[0])) > 1


def _read(watch: Watch, updates: list[Record], finished: bool, trains: bool) -> Reading | None:
    training = Training(watch.tape, updates, finished)
    reading = Reading(watch, training, trains) if training.steps else None
    if reading and (sites := reading.unread_sites()):
        return _read(watch, [x for x in updates if x.site not in sites], finished, trains)
    return reading


def _why_no_steps(watch: Watch, ending: Stop | None, seconds: float) -> str:
    if isinstance(ending, OutOfTime):
        return f"the script did not finish two training steps in {seconds:.0f} seconds"
    if ending and not watch.failures:
        is_long = watch.gave_up or len(watch.tape.records) > MOST_RECORDS
        what = f"{MOST_RECORDS:,} operations" if is_long else "1.2 GB of numbers"
        return f"the script computed {what} before its second training step; try it on less data"
    causes = [x for x in watch.failures if not issubclass(x.kind, NameError)]
    for x in sorted(
        causes or watch.failures, key=lambda x: (x.kind is not FileNotFoundError, not x.in_training)
    ):
        what = x.text.rstrip(".")
        if x.kind is FileNotFoundError:
            return f"the script needs a file that is not there: it stopped {what}. {_FILE}"
        lacks_argument = x.kind is IndexError and "argv" in watch.program.source
        advice = _MODULE * issubclass(x.kind, ImportError) or _INPUT * bool(watch.prompts)
        advice = advice or _ARGUMENTS * lacks_argument
        return f"the script stopped {what}" + (f". {advice}" if advice else "")
    if watch.exited and re.search("argv|argparse|click", watch.program.source):
        said = " ".join(watch.output.text.split())
        return f"the script ended before any training{said and f', saying “{said}”'}. {_ARGUMENTS}"
    advice = _INPUT if watch.prompts else _CALL
    return f"the script ran, but trained nothing and computed no gradient. {advice}"


def _judge(
    reading: Reading, found: Examination, loss: str | None, wrong_before: list[str] | None
) -> str | None:
    """Fill in an examination, or say why that cannot be done."""
    training, steps = reading.training, reading.training.steps
    if not reading.implied and not reading.computed:
        return _NO_LOSS
    if len(steps) < 2 and not reading.watch.unfinished.isdisjoint(steps[0].used):
        found.crashed = True  # half a step shows neither that a script is right nor where it is not
        return "it stops in its first step"
    comparison, fit = _compared(reading, loss)
    reading.settle_on(fit.loss)
    found.sizes = reading.fresh_sizes()
    if doubt := _doubt(reading, fit):
        return doubt
    tested: set[Record] = set()
    for o in fit.outcomes:  # a zero hides what it is made of
        good = {*updates_of(reading, o, fit.right)} - {*updates_of(reading, o, fit.wrong)}
        inside = {x for x in o.step.used if x not in reading.forward and np.any(x.value)}
        tested |= cone(good, (inside | good).__contains__) & inside | good
    by_age = sorted(reading.parameters, key=lambda p: (p.root.number, p.positions[0]))
    found.verdict = verdict = Verdict(
        ok=not fit.wrong,
        steps=len(fit.outcomes) * reading.trains,
        loss=remarks.loss_phrase(reading, fit.loss),
        right=[p.name for p in by_age if p in fit.right],
        wrong=[p.name for p in by_age if p in fit.wrong],
        right_lines=sorted(reading.own_lines(x for x in tested if x.kind not in MOVES)),
    )
    found.idle = [p.name for p in by_age if p not in fit.right | fit.wrong]
    found.loss = fit.loss.kind if fit.right or (fit.loss.is_own and reading.has_loss) else None
    if not any(x.site in reading.watch.tape.sides for x in training.roots):  # as yet unchanged
        found.values = [
            next(iter(x.values.values()))
            for x in (fit.loss, *reading.implied, *reading.computed)
            if x.values
        ]
    for same in (x for x in reading.implied[:3] if x.same_targets):
        found.losses = (
            found.losses if same.kind != fit.loss.kind and found.losses else [*same.values.values()]
        )
    found.crashed |= any(np.isnan(x.value).any() for x in training.old)
    found.clues = Clues(reading.protected, reading.lines(u for step in steps for u in step.updates))
    if lost := discarded(training):
        verdict.wrong, verdict.right = verdict.right + verdict.wrong, []
        verdict.slip = "never_updated"
        _fault_at(reading, [lost], verdict, "is never used: each step starts from the old one")
    elif reading.replaced and not fit.wrong:
        verdict.wrong = list(dict.fromkeys(reading.replaced.values()))
        fault = "should be the old one minus the learning rate times its gradient"
        _fault_at(reading, [*reading.replaced], verdict, fault)
        found.clues.suspects = verdict.lines
    elif not fit.wrong:
        verdict.remarks = remarks.remarks(comparison, fit)
        verdict.warnings = remarks.warnings(reading, fit, found.losses) * reading.trains
    elif wrong_before is None or set(verdict.wrong) < set(wrong_before):
        locate(reading, fit, verdict, found.clues)
    return None


def _compared(reading: Reading, loss: str | None) -> tuple[Comparison, Fit]:
    """The best fit, with the kinks taken from whichever side suits the script."""
    tried = {}
    for side in (-1, 1, 0):
        has_kinks = reading.training.lean(side)
        comparison = Comparison(reading)
        tried[side] = comparison, comparison.best_fit(loss)
        if not (has_kinks and tried[side][1].wrong):
            break
    reading.training.lean(side := min(tried, key=lambda side: len(tried[side][1].wrong)))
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
    used = cone((x for s in training.steps for x in s.used), lambda x: x not in training.aliases)
    for result, (name, given) in reading.watch.cuts.items():
        if result in used and any(x in training.state or x in training.aliases for x in given):
            return f"it goes through {name} on line {result.line}, whose derivative is not known"
    return None if fit.right or reading.errors or fit.loss.is_own else _NO_LOSS
