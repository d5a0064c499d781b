"""What the outermost followed call keeps while it runs."""

from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from microbp.follow.cells import Ledger

if TYPE_CHECKING:
    from microbp.follow.mutable.memory import Memory


class Session:
    """Transforms inside a followed function share its session."""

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
OBSERVER: ContextVar[Any] = ContextVar("observer", default=None)
current, observer = SESSION.get, OBSERVER.get


def current_ledger() -> Ledger:
    session = current()
    return Ledger() if session is IDLE else session.ledger
