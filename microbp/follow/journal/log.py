"""The record of one run, and the means to take the run back."""

import gc
import sys
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from types import FrameType, FunctionType, ModuleType
from typing import Any, NamedTuple, Self

import numpy as np

from microbp.engine.node import Node, next_number
from microbp.engine.op import Operand
from microbp.follow.journal import taps
from microbp.follow.journal.places import (
    Attribute,
    Contents,
    Entry,
    Item,
    Member,
    Numbers,
    Place,
    Tail,
    Tracked,
)
from microbp.follow.mutable.array import Array
from microbp.follow.mutable.shadows import owner_of, stand_in
from microbp.follow.mutable.tracked import SCALARS, store
from microbp.follow.refusal import users_line
from microbp.follow.rewrite.journaling import ReadingRewriter, WritingRewriter
from microbp.follow.rewrite.rewriter import REWRITTEN, Rewriter
from microbp.follow.state import JOURNAL
from microbp.ops.steps import serial_of

_OUTSIDE = -1  # the time of birth of whatever was there before the run


class Irreversible(BaseException):
    """A run that must leave no mark was about to make one. `except Exception` lets it pass."""


@dataclass(slots=True, eq=False)
class Write:
    """A place, and what it held before. `new` is set when the write is listed or taken back."""

    place: Place
    old: Any
    line: str = ""  # the user's, for a write outside the run
    new: Any = None

    @property
    def holder(self) -> Any:
        return self.place.holder

    @property
    def key(self) -> Any:
        return self.place.key

    def put(self, value: Any) -> None:
        """Write another value there. The active journal takes note."""
        if (active := active_journal()) is not None:
            if type(self.place) not in (Tail, Tracked) and active.is_outside(self.holder):
                active.note_read(self.place)
            active.write(self.place)
        if type(self.place) is Numbers and isinstance(value, Operand):
            store(self.holder, ..., value)
        else:
            self.place.set(value)


class Mark(NamedTuple):
    """A moment in a run."""

    time: int
    writes: int
    obstacles: int
    overwritten: frozenset[Hashable] = frozenset()
    steps: tuple[tuple[Hashable, tuple[tuple[str, Any], ...]], ...] = ()


class Obstacle(NamedTuple):
    reason: str  # it ends the sentence "f runs uncompiled, because …", and names the line
    is_irreversible: bool
    birth: int = _OUTSIDE  # of what it has changed; to an earlier mark it is no obstacle


@dataclass(slots=True)
class _Views:
    owner: Any
    cost: int = 0  # in bytes
    known: dict[Hashable, Any] = field(default_factory=dict)


class Journal:
    """Inside `with Journal() as journal:`, followed code writes down what it does.

    Args:
        reads: Whether to note what is read from outside too, as a compiled program must.
        strict: Whether to raise `Irreversible` before anything that cannot be taken back.

    Attributes:
        read: The places outside whose earlier contents the run has used, by their identity.
        rewriter: The class that rewrites the functions which are followed under this journal.
    """

    def __init__(self, *, reads: bool = False, strict: bool = False) -> None:
        self.notes_reads, self.is_strict = reads, strict
        self.is_trial = self.is_silent = False
        self.may_draw = True
        self.rewriter: type[Rewriter] = ReadingRewriter if reads else WritingRewriter
        self.read: dict[Hashable, Place] = {}
        self.start = Mark(0, 0, 0)
        self.oldest = next_number()
        self.time = 0  # the count of marks
        self.looked_at: dict[int, Any] = {}  # by id: what has been read in full
        self.watched: dict[int, Any] = {}  # by id: what has been saved in full since the last mark
        self.answers: dict[Hashable, Any] = {}  # what caches gave
        self.unseeded: dict[int, Any] = {}  # by id: generators that the system has seeded
        self.pending: dict[tuple[int, Any], Callable[[Any], None]] = {}  # see `after_call`
        self.steps: dict[Hashable, list[tuple[str, Any]]] = {}  # see `count`
        self.is_warming_up = False  # whether it did what happens only once, as an import does
        self.fixed_writes = 0  # the writes up to here cannot be made again by a program
        self._births: dict[int, int] = {}  # by id
        self._writes: list[Write] = []
        self._saved: dict[Hashable, Write] = {}  # since the last mark
        self._overwritten: set[Hashable] = set()
        self._obstacles: list[Obstacle] = []
        self._views: dict[int, _Views] = {}  # by the id of the array that owns the memory
        self._buffers: set[int] = set()  # the ids of the owners of the arrays that were saved
        self._is_rewound = False

    def __enter__(self) -> Self:
        taps.install()
        self._token = JOURNAL.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        JOURNAL.reset(self._token)
        taps.remove()
        self.call_ended()

    # Ages

    def birth_of(self, x: Any) -> int:
        """The time at which an object was made; for a view, the array that owns its memory."""
        if type(x) is Array:
            return self._births.get(id(x._memory or x), 0)
        if isinstance(x, Node):
            return self.time if serial_of(x) > self.oldest else _OUTSIDE
        return self._births.get(id(owner_of(x) if isinstance(x, np.ndarray) else x), _OUTSIDE)

    def is_outside(self, x: Any) -> bool:
        return self.birth_of(x) == _OUTSIDE

    def is_new(self, x: Any) -> bool:
        """Whether it was made since the last mark, so that nobody will ask what it held before."""
        return self.birth_of(x) == self.time

    def made(self, x: Any, like: Any = None) -> None:
        """Note that x is new, or as old as `like`."""
        self._births[id(x)] = self.time if like is None else self.birth_of(like)

    def made_whole(self, x: Any) -> None:
        """Note that x is new, and so is each part of it that nothing else refers to."""
        waiting, births, time = [x], self._births, self.time
        while waiting:
            x = waiting.pop()
            births[id(x)] = time
            if type(x) is Array or type(x) is FunctionType or isinstance(x, Node | ModuleType):
                continue
            if type(x) is not np.ndarray:
                parts = gc.get_referents(x)
            else:
                parts = list(x.flat) if x.dtype == object and x.base is None else [x.base]
            if not SCALARS.issuperset(map(type, parts)):
                waiting += _unshared(parts)

    def forget(self, x: Any) -> None:
        """Note that x was not made by this run, though something with its id may have been."""
        self._births.pop(id(x), None)

    def extent_of(self, array: Any) -> Any:
        """The array to watch for this one: an equal view, or after many views all their memory."""
        if (owner := owner_of(array)) is array:
            return array
        views = self._views.setdefault(id(owner), _Views(owner))
        key: Any = (
            array.__array_interface__["data"],
            array.shape,
            array.strides,
            array.dtype,
            type(array),
        )
        if key not in views.known:
            if views.cost > owner.nbytes:
                return owner
            views.known[key] = array
            views.cost += max(2 * array.nbytes, 4096)
        return views.known[key]

    # What the hooks report

    def note_read(self, place: Place) -> None:
        if self.notes_reads and (identity := place.identity) not in self._overwritten:
            self.read.setdefault(identity, place)

    def write(self, place: Place, overwrites: bool = False) -> Write | None:
        """Save a place that may be about to change. One that is overwritten needs no guard."""
        if (birth := self.birth_of(place.holder)) == self.time:
            return None
        identity = place.identity
        if overwrites and birth == _OUTSIDE:
            self._overwritten.add(identity)
            self.steps.pop(identity, None)
        if (saved := self._saved.get(identity)) is not None:
            return saved
        if type(place) in (Item, Tail) and (Contents, id(place.holder), None) in self._saved:
            return None
        if type(place) is Numbers:
            self._buffers.add(id(owner_of(place.holder)))
        line = users_line() if birth == _OUTSIDE and self.notes_reads else ""
        saved = self._saved[identity] = Write(place, place.get(), line)
        self._writes.append(saved)
        return saved

    def count(self, place: Place, name: str, step: Any) -> bool:
        """Note `+=` or `-=` on a counter, which is no read unless the answer is False."""
        if place.identity in self._overwritten or place.identity in self.read:
            return False
        self.write(place)
        self.steps.setdefault(place.identity, []).append((name, step))
        return True

    def write_tracked(self, array: Array) -> None:
        """Before a write into an array of tracked numbers."""
        memory = array._memory
        if memory is not None and memory.buffer is not None:
            owner = owner_of(memory.buffer)
            if self.is_outside(owner) and id(owner) not in self._buffers:
                self.made(owner)  # by a rule: whatever it is handed has been saved
            elif self.is_outside(owner):
                self.write(Numbers(owner))
            self._births[id(memory)] = self.birth_of(memory.buffer)
        if self.time and not self.is_new(array):
            self.write(Tracked(array))

    def has_changed(self, place: Place, old: Any) -> None:
        """Note a write that has been made already."""
        if place.identity not in self._saved:
            self._saved[place.identity] = Write(place, old, users_line())
            self._writes.append(self._saved[place.identity])

    def obstruct(self, reason: str, is_irreversible: bool = False, line: str = "") -> None:
        """Note a step that may give another answer next time, or that cannot be taken back."""
        known = self._obstacles[-1] if self._obstacles else None
        if known is None or self.time or not known.reason.startswith(reason):
            known = Obstacle(f"{reason}\n{line or users_line()}", is_irreversible)
            self._obstacles.append(known)
        if is_irreversible and self.is_strict:
            raise Irreversible(known.reason)

    def use_up(self, x: Any, reason: str) -> None:
        """Note a change of x that cannot be taken back. It does no harm if the run has made x."""
        if self.is_outside(x):
            self.obstruct(reason, True)
            return
        self._obstacles.append(Obstacle(f"{reason}\n{users_line()}", False, self.birth_of(x)))
        if self.is_silent and not self.is_trial:
            raise Irreversible(self._obstacles[-1].reason)

    def after_call(self, judge: Callable[[Any], None]) -> None:
        """Have the result of the call that followed code is making handed to `judge`.

        A wrapper round the call would put its own frame into tracebacks and warnings.
        """
        self.pending.setdefault((id(self.calling_frame()), judge.__code__), judge)

    @staticmethod
    def calling_frame() -> FrameType | None:
        frame: FrameType | None = sys._getframe()
        while frame and id(frame.f_code) not in REWRITTEN:
            frame = frame.f_back
        return frame

    def call_ended(self, result: Any = None, frame: FrameType | None = None) -> None:
        for key in [key for key in reversed(self.pending) if frame is None or key[0] == id(frame)]:
            if judge := self.pending.pop(key, None):
                judge(result)

    # What happened

    @property
    def irreversible(self) -> str | None:
        """Why the run cannot be taken back, if it cannot."""
        return next((x.reason for x in self._obstacles if x.is_irreversible), None)

    @property
    def unrepeatable(self) -> str | None:
        """Why another run from the same state may give another result, if it may."""
        return self.obstacle(self.start)

    def mark(self) -> Mark:
        self.call_ended()
        self._start_afresh()
        steps = tuple((identity, tuple(x)) for identity, x in self.steps.items())
        counts = len(self._writes), len(self._obstacles)
        return Mark(self.time, *counts, frozenset(self._overwritten), steps)

    def _start_afresh(self) -> None:
        self.time += 1
        self._saved, self.watched = {}, {}

    def obstacle(self, mark: Mark) -> str | None:
        """Why what happened since the mark cannot be taken back or repeated, or None."""
        self.call_ended()
        since = self._obstacles[mark.obstacles :]
        return next((x.reason for x in since if x.birth < mark.time), None)

    def writes(self, mark: Mark) -> list[Write]:
        """Each place in an older object that differs from what it was at the mark, or might have
        if the run had found something else there."""
        blind = (self._overwritten - mark.overwritten) | self.steps.keys()
        return [
            x
            for x in self._saved_since(mark)
            if x.place.identity in blind or not x.place.same(x.old, x.new)
        ]

    def effects(self) -> list[Write]:
        """The writes outside the run, with those that have happened to change nothing this time."""
        return [
            x
            for x in self._saved_since(self.start, merges=False)
            if type(x.place) is not Tracked
            if x.place.identity in self.steps
            or self.has_overwritten(x.place)
            or stand_in(x.holder) is not x.holder
            or not x.place.same(x.old, x.new)
        ]

    def has_saved(self, holder: Any) -> bool:
        return any(x.holder is holder for x in self._since(self.start))

    def has_overwritten(self, place: Place) -> bool:
        return place.identity in self._overwritten

    def has_read(self, place: Place) -> bool:
        """Whether the run has used what was there before, by this way or another."""
        holder = place.holder
        ways = [place.identity, (Contents, id(holder), None)]
        if type(place) is Attribute and not isinstance(holder, type):
            ways += [(Contents, id(vars(holder)), None), (Entry, id(vars(holder)), place.key)]
        elif type(place) is Attribute:
            members = (x for x in self.read.values() if type(x) is Member and x.key == place.key)
            ways += (x.identity for x in members if holder in x.holder.__mro__)
        elif type(place) is Contents:
            ways += (key for key, x in self.read.items() if x.holder is holder)
        elif type(place) is Numbers:
            arrays = (x for x in self.read.values() if type(x) is Numbers)
            ways += (x.identity for x in arrays if np.may_share_memory(x.holder, holder))
        return any(way in self.read for way in ways)

    def _saved_since(self, mark: Mark, merges: bool = True) -> Iterator[Write]:
        self.call_ended()
        first: dict[Hashable, Write] = {}
        for write in self._since(mark):
            first.setdefault(write.place.identity, write)
        for write in first.values():
            place = write.place
            if (type(place) is Numbers and not merges) or not _is_covered(place, first):
                old = _earlier(write, first) if type(place) is Contents else write.old
                yield Write(place, old, write.line, place.get())

    def _since(self, mark: Mark) -> list[Write]:
        return [x for x in self._writes[mark.writes :] if self.birth_of(x.holder) < mark.time]

    # Taking back

    def rollback(self, mark: Mark) -> None:
        """Put every object that is older than the mark back as it was then. Reads stay noted."""
        self.call_ended()
        _undone(self._since(mark))
        self._overwritten = set(mark.overwritten)
        self.steps = {identity: list(steps) for identity, steps in mark.steps}
        del self._writes[mark.writes :], self._obstacles[mark.obstacles :]
        self._start_afresh()

    @contextmanager
    def rewound(self) -> Iterator[None]:
        """Inside, all is as it was before the run. Afterwards it is as the run left it."""
        if self._is_rewound:
            yield
            return
        self.call_ended()
        undone, self._is_rewound = _undone(self._since(self.start)), True
        try:
            yield
        finally:
            self._is_rewound = False
            with unnoted():
                for write in reversed(undone):
                    write.place.set(write.new)

    @contextmanager
    def trial(self, may_draw: bool = True) -> Iterator["Journal"]:
        """Inside, `follow.run` starts from the state before this run, and leaves no mark.

        It shows nothing, and raises `Irreversible` rather than do what cannot be taken back. Copy
        its result inside, since that may be an array which is about to be restored. Unless it
        `may_draw`, a change of NumPy's shared generator is put down to any other thread.
        """
        trial = Journal(strict=True)
        trial.is_trial, trial.is_silent, trial.answers = True, True, dict(self.answers)
        trial.may_draw = may_draw
        with self.rewound(), trial, taps.silence(), np.errstate():
            try:
                yield trial
            finally:
                reason = trial.irreversible
                trial.rollback(trial.start)
        if reason:  # the function has caught it
            raise Irreversible(reason)

    @contextmanager
    def speculating(self) -> Iterator[None]:
        """For code that may prove not to be run: it is silent, and does nothing irreversible."""
        before = self.is_strict, self.is_silent
        self.is_strict = self.is_silent = True
        try:
            with taps.silence():
                yield
        finally:
            self.is_strict, self.is_silent = before


def active_journal() -> Journal | None:
    """The journal that followed code writes to now, if any."""
    active: Journal | None = JOURNAL.get()
    return active


def in_trial() -> bool:
    return (active := active_journal()) is not None and active.is_trial


@contextmanager
def unnoted() -> Iterator[None]:
    """Inside, no journal is active."""
    token = JOURNAL.set(None)
    try:
        yield
    finally:
        JOURNAL.reset(token)


def _undone(writes: list[Write]) -> list[Write]:
    """Take the writes back, the latest first. Return those that had changed something."""
    changed = []
    with unnoted():
        for write in reversed(writes):
            write.new = write.place.get()
            if write.place.same(write.old, write.new):
                write.new = None
            else:
                write.place.set(write.old)
                changed.append(write)
    return changed


def _is_covered(place: Place, others: dict[Hashable, Write]) -> bool:
    """Whether a wider place among the others includes this one."""
    holder = id(place.holder)
    if type(place) in (Item, Tail, Entry) and (Contents, holder, None) in others:
        return True
    if type(place) is Numbers:
        buffers = (x.holder._memory.buffer for x in others.values() if type(x.place) is Tracked)
        return any(x is not None and np.may_share_memory(x, place.holder) for x in buffers)
    tail = others.get((Tail, holder, None))
    return type(place) is Item and tail is not None and place.key >= tail.key


def _earlier(whole: Write, others: dict[Hashable, Write]) -> Any:
    """A container's contents before the writes to its parts that came ahead of this one."""
    contents, writes = whole.old.copy(), list(others.values())
    for write in reversed(writes[: writes.index(whole)]):
        if write.holder is whole.holder and type(write.place) in (Item, Tail, Entry):
            type(write.place)(contents, write.key).set(write.old)
    return contents


def _unshared(parts: list[Any], most: int | None = None) -> list[Any]:
    """Those of an object's parts to which only that object refers."""
    counts = list(map(sys.getrefcount, parts))
    limit = _SOLE_OWNER if most is None else most
    return [x for x, n in zip(parts, counts, strict=True) if n <= limit and type(x) not in SCALARS]


def _count_of_sole_owner() -> int:
    owner: list[Any] = [[]]
    return next(n for n in range(9) if _unshared(gc.get_referents(owner), n))


_SOLE_OWNER = _count_of_sole_owner()
