"""Put plain numbers wherever a call has left nodes, as a call on plain numbers would have.

The hooks note each object that is written. At the end, those that have outlived the call are
searched from the written parts onwards.
"""

import array
import sys
from collections import deque
from functools import partial
from types import CellType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any
from weakref import ProxyTypes

import numpy as np

from microbp.engine.node import Node
from microbp.engine.op import Operand
from microbp.follow.interpreter import Args, Keywords
from microbp.follow.journal import known
from microbp.follow.journal.places import (
    ABSENT,
    CONTAINERS,
    Attribute,
    Contents,
    Entry,
    Item,
    Place,
    Slot,
    member_of,
    variable,
)
from microbp.follow.mutable.array import Array
from microbp.follow.mutable.shadows import stand_in
from microbp.follow.mutable.tracked import CONSTANTS, frozen, plain, reaches
from microbp.follow.state import Session, current
from microbp.ops.steps import serial_of

_WITHOUT_NODES = (np.generic, np.dtype, type, ModuleType, bytearray, array.array)
_SETTLED = CONSTANTS | {*ProxyTypes}  # a weak proxy may be dead, and keeps nothing alive


def note(holder: Any, start: int = 0) -> None:
    """An object may receive nodes: anywhere, or for a list from the index `start` on."""
    session = current()
    if session.settles:
        entry = session.written.get(id(holder))
        if entry is None:
            _add(session, holder, start)
        elif not start or type(entry[1]) is set:
            entry[1] = 0


def note_key(holder: Any, key: Any) -> None:
    """One entry of a dict, or one attribute, may receive nodes."""
    session = current()
    if session.settles:
        entry = session.written.get(id(holder))
        if entry is None:
            _add(session, holder, {key})
        elif type(entry[1]) is set:
            entry[1].add(key)
        else:
            entry[1] = 0


def note_call(function: Any, args: Args, kwargs: Keywords) -> None:
    """Compiled code may put its other arguments into its object, or else into its first one."""
    holder = getattr(function, "__self__", None)
    if holder is None or type(holder) is ModuleType:
        if len(args) < 2 or getattr(function, "__module__", None) == "builtins":
            return
        holder, args = args[0], args[1:]
    if type(holder) in CONSTANTS or isinstance(holder, Operand | np.ndarray | np.generic | tuple):
        return
    name = getattr(function, "__name__", "")
    if type(holder) in (list, deque) and name in ("append", "extend"):
        note(holder, 0 if getattr(holder, "maxlen", None) else len(holder))
    elif id(holder) in current().written or not CONSTANTS.issuperset(
        map(type, (*args, *kwargs.values()))
    ):
        note(holder)  # `pop` and `sort` move what has been appended


def note_unfollowed(function: FunctionType, args: Args) -> None:
    """A function without hooks may store nodes in whatever it is handed or names."""
    for x in (function, *args):
        if type(x) not in CONSTANTS and not isinstance(x, Operand):
            note(x)
    for name in function.__code__.co_names:
        note_key(function.__globals__, name)


def declared(probe: Any) -> None:
    """The hook at the start of a function that has `global` or `nonlocal` statements."""
    for cell in probe.__closure__ or ():
        note(cell)
    for name in probe.__code__.co_names:
        note_key(probe.__globals__, name)


def _add(session: Session, holder: Any, extent: Any) -> None:
    if len(session.written) > session.room:  # what the call has dropped must not pile up here
        _drop_unshared(session.written)
        session.room = 2 * len(session.written) + 16
    session.written[id(holder)] = [holder, extent]


def _references(entry: list[Any]) -> int:
    return sys.getrefcount(entry[0])


_UNSHARED = _references([[], 0])


def _drop_unshared(written: dict[int, list[Any]]) -> None:
    for key in [*written, *reversed(written)]:  # one may hold another
        if key in written and _references(written[key]) <= _UNSHARED:
            written.pop(key, None)


def settle(session: Session, keeps_nodes: bool) -> None:
    """With `keeps_nodes`, the caller is building a graph by hand, and only Arrays are replaced."""
    _drop_unshared(session.written)
    if session.written:
        settling = _Settling(session, keeps_nodes)
        for holder, extent in session.written.values():
            settling.written(holder, extent)
        settling.finish()
        session.written.clear()


class _Settling:
    def __init__(self, session: Session, keeps_nodes: bool) -> None:
        self._session, self._keeps_nodes = session, keeps_nodes
        self._done: dict[int, tuple[Any, Any]] = {}  # by id: an object, and what takes its place
        self._waiting: deque[Any] = deque()

    def written(self, holder: Any, extent: Any) -> None:
        if not extent:
            self._settled(holder)
        elif type(extent) is int:
            self._tail(holder, extent)
        elif type(holder) is dict:
            for key in extent:
                self._one(Entry(holder, key))
            if reaches(extent):
                self._settled(holder)
        else:
            for name in extent:
                self._attribute(holder, name)

    def finish(self) -> None:
        while self._waiting:
            self._inside(self._waiting.popleft())

    def _tail(self, holder: Any, start: int) -> None:
        for k in range(start, len(holder)):
            self._one(Item(holder, k))

    def _attribute(self, holder: Any, name: str) -> None:
        if type(member := member_of(type(holder), name)) is MemberDescriptorType:
            self._one(Slot(holder, member))
        elif hasattr(holder, "__dict__"):
            self._one(Attribute(holder, name))

    def _one(self, place: Place) -> None:
        old = place.get()
        if old is not ABSENT and (new := self._settled(old)) is not old:
            place.set(new)

    def _all_of(self, place: Place) -> None:
        old = place.get()
        parts = [*old, *old.values()] if type(old) is dict else old
        if (new := self._each(parts)) is not parts:
            count = len(old)
            place.set(
                dict(zip(new[:count], new[count:], strict=True)) if type(old) is dict else new
            )

    def _each(self, parts: Any) -> Any:
        """A list of what replaces the parts, or the parts themselves if all stay."""
        if CONSTANTS.issuperset(map(type, parts)):
            return parts
        new = list(map(self._settled, parts))
        return parts if all(x is y for x, y in zip(new, parts, strict=True)) else new

    def _settled(self, x: Any) -> Any:
        if type(x) in _SETTLED or (type(x) is np.ndarray and x.dtype != object):
            return x
        if id(x) not in self._done:
            self._done[id(x)] = x, self._replacement(x)
        return self._done[id(x)][1]

    def _replacement(self, x: Any) -> Any:
        if isinstance(x, Operand):
            return self._numbers(x)
        if isinstance(x, float):  # it may be the key of a tracked number
            return x if stand_in(x) is x else float(x)
        if isinstance(x, tuple | frozenset) and (new := self._each(x)) is not x:
            base: Any = tuple if isinstance(x, tuple) else frozenset
            twin = base.__new__(type(x), new)
            getattr(twin, "__dict__", {}).update(getattr(x, "__dict__", {}))
            x = twin
        if type(x) is not tuple and not isinstance(x, _WITHOUT_NODES):
            self._waiting.append(x)
        return x

    def _numbers(self, x: Any) -> Any:
        if type(x) is Array and (buffer := x._buffer_view()) is not None:
            return buffer
        if self._keeps_nodes:
            return frozen(x)
        if type(x) is not Array and isinstance(x, Node):
            is_new_leaf = x._made_by is None and serial_of(x) > self._session.started
            if is_new_leaf or self._session.is_older(x):
                return x  # made by hand
        return plain(x)

    def _inside(self, x: Any) -> None:
        kind = type(x)
        if isinstance(x, CONTAINERS):
            self._all_of(Contents(x))
        elif isinstance(x, np.ndarray) and x.dtype == object and x.flags.writeable:
            parts = list(x.flat)
            for k, part in enumerate(new if (new := self._each(parts)) is not parts else ()):
                x[np.unravel_index(k, x.shape)] = part
        elif kind is CellType:
            self._one(variable(x))
        elif kind is FunctionType:
            self._each([*(x.__closure__ or ()), x.__kwdefaults__])
            self._one(Slot(x, vars(FunctionType)["__defaults__"]))
        elif kind is MethodType:
            self._settled(x.__self__)
        elif kind is partial:
            x.__setstate__((x.func, self._settled(x.args), x.keywords, x.__dict__ or None))
            self._each([x.func, x.keywords])
        if kind in CONTAINERS or not known.is_state(x) or member_of(kind, "iloc") is not ABSENT:
            return
        if type(members := getattr(x, "__dict__", None) if kind.__dictoffset__ else None) is dict:
            self._all_of(Contents(members))
        for base in kind.__mro__:
            for member in vars(base).values() if "__slots__" in vars(base) else ():
                if type(member) is MemberDescriptorType:
                    self._one(Slot(x, member))
