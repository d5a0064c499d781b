"""Make one call of a transform, and check it if it is the first or meets a reason for doubt."""

from contextlib import nullcontext
from contextvars import ContextVar
from time import perf_counter
from typing import NamedTuple, Self

import numpy as np

from microbp import follow
from microbp.arrays import pytree as trees
from microbp.engine import table
from microbp.engine.node import next_number
from microbp.ops.events import Event, listener, listening
from microbp.ops.steps import is_traced
from microbp.transforms.check import refusals
from microbp.transforms.check.claim import Mode, Vector, aligned, split
from microbp.transforms.check.examination import Examination, Mend
from microbp.transforms.check.history import PASSES, History, history_of
from microbp.transforms.check.log import DOUBTS, Log, ignore
from microbp.transforms.check.probe import CheckFailed, Probe, Trials, are_close
from microbp.transforms.check.run import RecordingListener, Run, record
from microbp.transforms.check.searches import Searches
from microbp.transforms.invocation import Invocation
from microbp.transforms.recording import Recording, Tree


class Answer(NamedTuple):
    """What a call of a transform gives. `value` holds the result's entries, if they were mended."""

    recording: Recording
    derivative: Tree
    value: Vector | None = None

    def result(self) -> Tree:
        result = self.recording.result()
        if self.value is None:
            return result
        leaves, structure = trees.flatten(result)
        pairs = zip(leaves, split(self.value, leaves), strict=True)
        return trees.build(structure, (table.where(y == right, y, right) for y, right in pairs))


class Inquiry:
    """Inside `with Inquiry() as inquiry:`, the first few calls are checked whatever they meet.

    Attributes:
        has_mended: Whether an answer has been replaced by a limit.
    """

    def __init__(self) -> None:
        self.has_mended, self._left = False, PASSES

    def __enter__(self) -> Self:
        self._token = _inquiry.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        _inquiry.reset(self._token)

    def insists(self) -> bool:
        self._left -= 1
        return self._left >= 0


_inquiry: ContextVar[Inquiry | None] = ContextVar("inquiry", default=None)


class Schedule:
    """Makes the calls of one transformed function."""

    __slots__ = ("_history", "_is_on")

    def __init__(self, is_on: bool) -> None:
        self._is_on = is_on
        self._history: History | None = None  # until a call has passed

    def answer(self, call: Invocation, mode: Mode) -> Answer:
        listen = listener.get()  # an outer transform, or a trace, answers for this one
        if listen is not None and (self._is_on or not isinstance(listen, RecordingListener)):
            return Answer(recording := record(call, call.point), mode.derive(recording))
        if isinstance(listen, RecordingListener):
            listen.recorded(None)
        if not self._is_on:
            with listening(ignore):
                return Answer(recording := call.record(call.point), mode.derive(recording))
        history = self._history
        if history is None or history.is_due or _inquiry.get() is not None:
            return self._with_care(call, mode, history)
        log, start = Log(), perf_counter()
        with listening(log):
            recording = record(call, call.point)
            length = next_number() - recording.oldest
            answer = Answer(recording, mode.derive(recording))
        if (log or length < history.lengths.least) and history.doubts(log, length):
            return self._examined(call, Run(mode, *answer[:2], log), history, length, start)
        return answer

    def _with_care(self, call: Invocation, mode: Mode, own: History | None) -> Answer:
        """Only a call that is known to need a check pays for the journal that can take it back."""
        history, inquiry = own or history_of(call, type(mode)), _inquiry.get()
        is_due = history.is_due or (own is None and history.lengths.times < PASSES)
        is_due = (inquiry is not None and inquiry.insists()) or is_due
        journal = follow.Journal() if is_due and follow.active_journal() is None else None
        log, start = Log(), perf_counter()
        with listening(log):
            if is_due:
                with journal or nullcontext(), Searches() as searches:
                    recording = record(call, call.point)
                log.has_stairs = searches.is_found or log.count(Event.ESCAPE) > log.count(
                    Event.ROUND
                )
            else:
                recording = record(call, call.point)
            length = next_number() - recording.oldest
            answer = Answer(recording, mode.derive(recording))
        is_other_program = own is None and not history.lengths.spans(length)
        if is_due or is_other_program or history.doubts(log, length):
            return self._examined(
                call, Run(mode, *answer[:2], log), history, length, start, journal
            )
        self._history = history
        return answer

    def _examined(
        self,
        call: Invocation,
        run: Run,
        history: History,
        length: int,
        start: float,
        journal: follow.Journal | None = None,
    ) -> Answer:
        if any(map(is_traced, run.recording.outputs)):
            return Answer(run.recording, run.derivative)
        self._history = None
        try:
            mend = _checked(
                Probe(call, Trials(perf_counter() - start)), run, length, history, journal
            )
        except CheckFailed as error:
            history.failed()
            raise error.with_traceback(None) from None
        if mend is None:
            self._history = history
            return Answer(run.recording, run.derivative)
        history.failed()
        if (inquiry := _inquiry.get()) is not None:
            inquiry.has_mended = True
        return Answer(run.recording, *mend)


def _checked(
    probe: Probe, run: Run, length: int, history: History, journal: follow.Journal | None
) -> Mend | None:
    """With no journal to take the run back, the check is of the run that would come next."""
    if journal is not None:
        history.obstacle = journal.irreversible
        history.repeats = 8 if journal.unrepeatable else 1
    if history.obstacle:
        _unchecked(probe, run, length, history, history.obstacle)
        return None
    with nullcontext() if journal is None else journal.rewound():
        examined = probe.run(0.0, run.mode) if journal is None else run
        if examined is None:
            _unchecked(probe, run, length, history, probe.trials.obstacle)
            return None
        examined.log.has_stairs = run.log.has_stairs
        examination = Examination(probe, examined, history.repeats)
        if mend := examination.verdict():
            if examined is not run and not _are_alike(run, examined):
                raise refusals.of_state(probe, run)
            return mend
        has_tie = bool(run.log.count(Event.TIE))
        is_harmless = has_tie and bool(history.lengths.times) and examination.are_ties_harmless()
        if probe.trials.obstacle:
            _unchecked(probe, run, length, history, probe.trials.obstacle)
            return None
        if examination.is_erratic and has_tie and not examination.are_ties_harmless():
            _unchecked(probe, run, length, history, "it gives another result each time")
            return None
    history.passed(run.log, length, examination.is_clear, is_harmless)
    return None


def _unchecked(probe: Probe, run: Run, length: int, history: History, why: str | None) -> None:
    """Let the answer stand, with one warning if there is reason to doubt it."""
    has_doubt = run.log.count(*DOUBTS) > run.log.count(Event.ROUND) or run.log.ties
    if why and has_doubt and not history.was_warned:
        history.was_warned = True
        refusals.warn(probe, run, why)
    history.passed(run.log, length, is_clear=True, ties_count=False)


def _are_alike(first: Run, second: Run) -> bool:
    if not are_close(first.value, second.value, 1e-12):
        return False
    with np.errstate(all="ignore"):
        entries = aligned([first.claim.matrix, second.claim.matrix])[0]
        return are_close(entries[0], entries[1], 1e-12)
