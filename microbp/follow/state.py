"""What the outermost followed call keeps while it runs."""

import threading
from collections.abc import Hashable
from contextvars import ContextVar
from functools import cached_property
from types import ModuleType
from typing import Any, Protocol

import numpy as np

from microbp.arrays.cells import Ledger
from microbp.arrays.pytree import flatten
from microbp.engine import Value
from microbp.engine.node import Node, next_number
from microbp.follow.cells import Memory
from microbp.follow.interpreter import Args, interpreter
from microbp.ops.steps import serial_of

# These two are global, since a context variable is too slow to read at every step. One thread's
# watch only makes the others slower.
WATCHED: list["Session"] = []
FAST: Any = ModuleType("fast")  # its `scalars` are the types whose formulas need no hook
_PLAIN = frozenset({float, int, np.float64})
FAST.scalars = _PLAIN | {Value}
_watching = threading.Lock()


class Session:
    """The state of one outermost call. Transforms inside a followed function share it."""

    waiting = 0  # how many `try` blocks are open that could catch a floating-point error
    has_compared = False  # whether a tracked number has given one of Python's booleans
    settles = False  # whether the nodes that it leaves behind become plain numbers
    room = 16  # how many objects `written` may hold before it is weeded
    traps = False  # whether `np.errstate` turns one into an exception

    def __init__(self, arguments: Any = ()) -> None:
        self.arguments = arguments
        self.started = self.watched_since = next_number()  # both are serial numbers of nodes
        self._ledger: Ledger | None = None
        self.shadows: dict[int, Memory] = {}  # by the id of the plain array that owns the memory
        self.stand_ins: dict[int, tuple[Any, Any]] = {}  # by id: a plain thing, and its stand-in
        self.written: dict[int, list[Any]] = {}  # by id: what may have received nodes, and where
        self.refusals: list[BaseException] = []
        self.texts: list[str] = []  # made from numbers with a gradient, and not yet printed

    @cached_property
    def files(self) -> dict[str | int, object]:
        """Those that numbers with a gradient were written to, by path and by id."""
        return {}

    @cached_property
    def replayed(self) -> set[int]:
        """The serial numbers of the nodes that were searched for a floating-point error."""
        return set()

    @cached_property
    def memos(self) -> dict[Hashable, list[tuple[Args, object]]]:
        """What `lru_cache` would hold of tracked numbers. It must not outlive the call."""
        return {}

    @cached_property
    def _inputs(self) -> set[int]:
        leaves = flatten(interpreter().frozen(self.arguments))[0]
        return {serial_of(x) for x in leaves if isinstance(x, Node)}

    def is_older(self, node: Node) -> bool:
        """Whether a node was there before the call, and is none of its arguments."""
        return serial_of(node) < self.started and serial_of(node) not in self._inputs

    def watch(self) -> None:
        """Take the hooks off their fast paths, so that they see every step."""
        with _watching:
            if self not in WATCHED:
                self.watched_since = next_number()
                WATCHED.append(self)
            FAST.scalars = _PLAIN

    def relax(self, is_over: bool = False) -> None:
        """Undo `watch`, unless there is still a reason for it."""
        if self in WATCHED and (
            is_over or not (self.waiting or self.traps or self.texts or self.files)
        ):
            with _watching:
                WATCHED[:] = [session for session in WATCHED if session is not self]
                FAST.scalars = _PLAIN if WATCHED else _PLAIN | {Value}

    @property
    def ledger(self) -> Ledger:
        if self._ledger is None:
            self._ledger = Ledger()
        return self._ledger


class Stager(Protocol):
    """The compiler, while it traces branches and loops on symbols."""

    def write(self, array: Any, index: Any, x: Any) -> bool:
        """Make a write into a tracked array, or say False to leave it to the array."""

    def settled(self, result: Any) -> Any:
        """A function's result, without the stand-ins that only its own hooks understand."""


IDLE = Session()  # for followed code that outlives its call, or runs in another thread
SESSION = ContextVar("session", default=IDLE)
JOURNAL: ContextVar[Any] = ContextVar("journal", default=None)  # a `journal.log.Journal`
STAGER: ContextVar[Stager | None] = ContextVar("stager", default=None)
current, journal = SESSION.get, JOURNAL.get


def current_ledger() -> Ledger:
    session = current()
    return Ledger() if session is IDLE else session.ledger
