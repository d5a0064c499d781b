"""What the outermost followed call keeps while it runs."""

from contextvars import ContextVar
from types import FunctionType
from typing import Any, Protocol

from microbp.follow.cells import Ledger, Memory
from microbp.follow.interpreter import Args, Keywords


class Observer(Protocol):
    """Is told what followed code does."""

    def entered(self, function: FunctionType) -> None: ...
    def called(self, function: Any, args: Args, kwargs: Keywords) -> None: ...
    def loaded(self, owner: Any, name: str, value: Any) -> None: ...


class Session:
    """The state of one outermost call. Transforms inside a followed function share it."""

    __slots__ = ("_ledger", "arguments", "attributes", "cuts", "refusals", "shadows", "stand_ins")

    def __init__(self, arguments: Any = ()) -> None:
        self.arguments = arguments
        self._ledger: Ledger | None = None
        self.shadows: dict[int, Memory] = {}  # by the id of the plain array that owns the memory
        self.stand_ins: dict[int, tuple[Any, Any]] = {}  # by id: a plain thing, and its stand-in
        self.attributes: dict[tuple[int, str], tuple[Any, Any]] = {}  # an owner, and what it had
        self.refusals: list[BaseException] = []
        self.cuts: list[
            tuple[Any, str]
        ] = []  # a node whose `.item()` or `.data` was read, and where

    @property
    def ledger(self) -> Ledger:
        if self._ledger is None:
            self._ledger = Ledger()
        return self._ledger


IDLE = Session()  # for followed code that outlives its call, or runs in another thread
SESSION = ContextVar("session", default=IDLE)
OBSERVER: ContextVar[Observer | None] = ContextVar("observer", default=None)
current, observer = SESSION.get, OBSERVER.get


def current_ledger() -> Ledger:
    session = current()
    return Ledger() if session is IDLE else session.ledger
