"""Make a program count the exact ties and kinks that its derivatives meet, for the check.

Poles need no count: where one meets a zero, the program's fast version sees a NaN. The ties in the
body of a loop, or in a side of a branch, are not counted.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence

from microbp import follow
from microbp.compiler.trace import indexing
from microbp.compiler.trace.dtypes import FLOAT
from microbp.compiler.trace.recorder import Recorder
from microbp.compiler.trace.traced import Traced, traced
from microbp.engine import table
from microbp.engine.op import Number, Op
from microbp.ops import elementwise
from microbp.ops import shape as moves
from microbp.ops.events import Event, TraceListener
from microbp.ops.steps import step_of
from microbp.transforms.check import bounds
from microbp.transforms.check.run import RecordingListener
from microbp.transforms.recording import Recording

_POLES = frozenset([table.divide, table.power, table.arcsin, table.arccos, elementwise.arccosh])
_BY_CHOICE = (Event.OVERRIDE, Event.STOP, Event.OWN_RULE)


class Doubts(TraceListener, RecordingListener):
    """The listener of a trace.

    Attributes:
        has_transforms: Whether the function takes a derivative.
        is_opaque: Whether the user, or a step such as `floor`, may set that apart from differences.
        comparisons: How many were traced of numbers with a gradient.
        is_solved: Whether it is only as good as an iterative solver.
    """

    def __init__(self, recorder: Recorder) -> None:
        self.has_transforms = self.is_opaque = self.is_solved = False
        self._recorder, self.comparisons = recorder, 0
        self._found: dict[Hashable, tuple[Op, list[Traced], dict[str, object]]] = {}

    def __call__(self, event: Event, count: int) -> None:
        self.is_opaque |= event in _BY_CHOICE

    def compared(self, x: Number, y: Number) -> None:
        self.comparisons += 1
        self._note(table.maximum, [x, x, y], {})  # whose kink is the tie

    def recorded(self, recording: Recording | None) -> None:
        self.has_transforms = True
        if recording is None:
            return
        opaque = bounds.opaque_steps(recording)
        self.is_solved |= any(map(bounds.is_solved, opaque))
        self.is_opaque |= not all(map(bounds.is_solved, opaque))
        for step in filter(None, map(step_of, reversed(recording.nonsmooth))):
            if step.op not in _POLES:
                self._note(step.op, [step.result, *step.seen], step.params)

    def _note(self, op: Op, numbers: Sequence[Number], params: dict[str, object]) -> None:
        journal, recorder = follow.active_journal(), self._recorder
        if journal is not None and journal.is_silent:  # this code may prove not to be run
            return
        if any(type(x) is Traced and x.recorder is recorder for x in numbers):
            parts = [traced(x, recorder).seen_as(FLOAT) for x in numbers]
            if op in (table.maximum, table.minimum):  # whose rules compare too
                x, y = sorted(parts[1:], key=lambda x: -x.place)
                op, parts = table.maximum, [x, x, y]
            self._found.setdefault((op, *(x.place for x in parts)), (op, parts, params))

    @property
    def has_loops(self) -> bool:
        """Whether any was traced once, even if the result does not need it."""
        return self._recorder.has_bodies

    def count(self) -> Traced | None:
        """How many entries lie at a tie or a kink. None if there can be none."""
        in_loops = self._recorder.in_bodies() if self._found else set()
        singles: dict[Op, list[list[Traced]]] = defaultdict(list)
        steps = []
        for op, parts, params in sorted(self._found.values(), key=lambda x: x[1][1].place):
            if in_loops.isdisjoint(x.place for x in parts):
                if params or any(x.shape for x in parts):
                    steps.append((op, parts, params))
                else:
                    singles[op].append(parts)
        for op, rows in singles.items():
            columns = [indexing.stack(*column, axis=0) for column in zip(*rows, strict=True)]
            steps.append((op, columns if len(rows) > 1 else rows[0], {}))
        masks = [op.kink(*parts, **params) for op, parts, params in steps if op.kink]
        counts = [_total(traced(mask, self._recorder)) for mask in masks]
        return _total(indexing.stack(*counts, axis=0)) if counts else None


def _total(x: Traced) -> Traced:
    x = x.seen_as(FLOAT)
    if math.prod(x.shape) == 1:
        return indexing.reshape(x, ())
    total: Traced = moves.total(x, axes=tuple(range(x.ndim)), keepdims=False)
    return total
