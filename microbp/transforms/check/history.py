"""What earlier checks of a function have shown, and so which of its calls need one."""

import functools
from collections.abc import Hashable
from dataclasses import dataclass
from types import BuiltinFunctionType, FunctionType, MethodType
from typing import Any, cast

import numpy as np

from microbp.arrays import pytree as trees
from microbp.ops.events import Event
from microbp.transforms.check.log import DOUBTS, Log, Site
from microbp.transforms.invocation import Invocation
from microbp.transforms.wrapper import Wrapper

PASSES = 4  # after which an event that keeps recurring is taken for harmless
_MOST_ATTEMPTS = 3  # at a first check, while noise or a special point leaves it without a verdict


@dataclass(slots=True)
class Passes:
    """How many checks were passed, and the range of some count over them."""

    times: int = 0
    least: float = np.inf
    most: float = -np.inf

    def add(self, count: float) -> None:
        self.times += 1
        self.least, self.most = min(self.least, count), max(self.most, count)

    def spans(self, count: float) -> bool:
        return self.least <= count <= self.most

    def vouch_for(self, count: float) -> bool:
        return self.times >= PASSES and self.least <= count <= self.most


class History:
    """The checks of one function under one transform.

    Attributes:
        is_due: Whether the next call is checked whatever it meets.
        lengths: The passes, with the lengths of their runs. Another length is another program.
        obstacle: Why the function cannot be run again, if it cannot.
        repeats: How often it must give the same result, before anything is held against it.
        was_warned: Whether the user has heard that the function cannot be run again.
    """

    def __init__(self) -> None:
        self.is_due, self.was_warned = True, False
        self.lengths, self.repeats = Passes(), 8
        self.obstacle: str | None = None
        self._sites: dict[Site, Passes] = {}
        self._attempts = 0

    def doubts(self, log: Log, length: int) -> bool:
        """Whether a run met events beyond those that were found harmless, or took a shortcut.

        A run that is shorter than all that have passed may have been answered by a cache.
        """
        if length < self.lengths.least * (1.0 if self.lengths.times < 2 * PASSES else 0.75):
            return True
        for site, count in log.items():
            if site[0] in DOUBTS:
                if site not in self._sites or not self._sites[site].vouch_for(count):
                    return True
                if site[0] is Event.ESCAPE and not self.lengths.spans(length):
                    return True  # as when a cache is hit for the first time
        return False

    def passed(self, log: Log, length: int, is_clear: bool, ties_count: bool) -> None:
        """Note a check that kept the answer. Its ties count if they cannot do harm elsewhere."""
        self._attempts += 1
        if is_clear or self._attempts >= _MOST_ATTEMPTS:
            self.is_due = False
        self.lengths.add(length)
        for site, count in log.items():
            if ties_count or site[0] is not Event.TIE:
                self._sites.setdefault(site, Passes()).add(count)

    def failed(self) -> None:
        """Note a check that mended or refused the answer."""
        self.is_due, self.lengths, self._sites = True, Passes(), {}


def history_of(call: Invocation, kind: Any) -> History:
    """One that is shared by like calls, since `grad(f)(x)` is often written inside a loop."""
    given = tuple(map(_likeness, (*call.args, *call.kwargs.values())))
    return _shared(kind, call.argnums, _likeness(call.function), given)


def forget() -> None:
    """Let every new transform start with a check."""
    _shared.cache_clear()


@functools.lru_cache(maxsize=1024)
def _shared(*key: Hashable) -> History:
    return History()


def _likeness(x: object, depth: int = 4) -> Hashable:
    """What stays the same from one round of a loop to the next: code, settings and types.

    It keeps no data alive. Calls that are alike by it, but run another program, differ in length.
    """
    kind = cast(Hashable, type(x))
    if kind is np.ndarray or kind is float or not depth:
        return kind
    if x is None or isinstance(x, bool | str | np.ufunc | type):
        return x if not isinstance(x, str) else hash(x)
    if isinstance(x, FunctionType):
        parts = [*map(_contents, x.__closure__ or ()), *(x.__defaults__ or ())]
        return x.__code__, id(x.__globals__), *(_likeness(part, depth - 1) for part in parts)
    if isinstance(x, MethodType):
        return id(type(x.__self__)), _likeness(x.__func__, depth)
    if isinstance(x, Wrapper):
        return kind, _likeness(x.__wrapped__, depth)
    if isinstance(x, functools.partial):
        return tuple(_likeness(p, depth - 1) for p in (x.func, *x.args, *x.keywords.values()))
    if isinstance(x, BuiltinFunctionType) or (callable(x) and not trees.is_dataclass(x)):
        return kind, str(getattr(x, "__qualname__", ""))
    return kind


def _contents(cell: object) -> object:
    try:
        return cell.cell_contents  # type: ignore[attr-defined]
    except ValueError:  # the variable has no value yet
        return None
