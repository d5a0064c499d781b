"""What happens where code cannot run on symbols, and what later traces learn from it."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any, NamedTuple, NoReturn

import numpy as np

from microbp.engine.op import Number, Op
from microbp.engine.value import Arithmetic
from microbp.ops import ranks
from microbp.ops import shape as moves
from microbp.ops.errors import Uncompilable, raised
from microbp.ops.shape import Shape

_MOST_ROOM = 2**26  # rows
MOST_PEELED = 2  # rounds that may run before a loop, so that its state settles


class Site(NamedTuple):
    """Where a branch or a loop stands in the source."""

    filename: str
    line: int
    offset: int  # in the code, for two that share a line

    def __str__(self) -> str:
        return f'"{self.filename}", line {self.line}'


class Unstageable(Uncompilable):
    """Some code needs a plain value where it has a symbol. `site` made the symbol, if known."""

    def __init__(self, reason: str, site: Site | None = None) -> None:
        super().__init__(reason)
        self.site = site

    def withdraw(self) -> None:
        """It has been dealt with, and need not stop the trace."""
        if self in (found := raised.get() or []):
            found.remove(self)


class CopyChanged(Unstageable):
    """A loop has copied an object into a list or out of one, and then the difference shows."""

    def __init__(self, site: Site | None) -> None:
        super().__init__(
            "it changes or identifies an object that a loop moves through a list",
            site,
        )


def reason_of(error: BaseException) -> str:
    """Words that end the sentence "f runs uncompiled, because …"."""
    if isinstance(error, Uncompilable):
        return str(error)
    return f"tracing it raised {type(error).__name__}: {error}"


class Blame(NamedTuple):
    """The detail of a guard against a path that the trace could not follow."""

    site: Site
    reason: str


OUTGROWN = "outgrown"  # the detail of the guard on the room for a list of unknown length


@dataclass
class Lessons:
    """How the loops and branches of one function are to be traced."""

    peeled: dict[Site, int] = field(default_factory=dict)
    unrolled: dict[Site, str] = field(default_factory=dict)  # with the reason
    capacity: int = 2**14  # rows, for a list whose length has no bound
    integers: dict[Site, frozenset[float]] = field(default_factory=dict)  # that had guards there
    may_free_integers: bool = True  # whether one that has changed is to become a symbol
    is_off: bool = False  # whether all control flow is left to Python

    def copy(self) -> "Lessons":
        return deepcopy(self)

    def demote(self, site: Site, reason: str, may_peel: bool = True) -> None:
        """Trace this site in a more cautious way from now on."""
        if site in self.unrolled:
            self.is_off = True
        elif may_peel and self.peeled.get(site, 0) < MOST_PEELED:
            self.peeled[site] = self.peeled.get(site, 0) + 1
        else:
            self.unrolled[site] = reason

    def learn_from(self, error: Unstageable) -> None:
        if error.site is None:
            self.is_off = True
        else:
            self.demote(error.site, str(error), may_peel=not isinstance(error, CopyChanged))

    def learn(self, detail: object) -> bool:
        """From a guard that failed where the plain function did not. Say whether to trace anew."""
        if isinstance(detail, Blame):
            self.demote(detail.site, detail.reason, may_peel=detail.site not in self.peeled)
        elif detail is OUTGROWN:
            self.capacity *= 16
            self.is_off = self.is_off or self.capacity > _MOST_ROOM
        return isinstance(detail, Blame) or detail is OUTGROWN


class Lost(Arithmetic):
    """Stands for a value that a program cannot hold. That does no harm unless it is used."""

    __slots__ = ("reason", "shape", "site")
    _rank = ranks.SYMBOL
    dtype = np.dtype(float)

    def __init__(self, site: Site | None, reason: str, shape: Shape = ()) -> None:
        self.site, self.reason, self.shape = site, reason, shape

    def fail(self, *_: object, **__: object) -> NoReturn:
        raise Unstageable(self.reason, self.site)

    def _apply(self, op: Op, args: Sequence[Number], **params: Any) -> "Lost":
        """A view of a spoilt array is no use of it yet."""
        if op not in (moves.reshape, moves.transpose, moves.take) or args[0] is not self:
            self.fail()
        entries = op.kernel(np.broadcast_to(False, self.shape), **params)
        return Lost(self.site, self.reason, entries.shape)

    __bool__ = __float__ = __index__ = __array__ = __getitem__ = __iter__ = __len__ = fail
    __format__ = __str__ = __call__ = __array_function__ = fail

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        self.fail()
