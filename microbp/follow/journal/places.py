"""The kinds of place that a run can read or write. Each can save its value and put it back."""

import array
import pickle
import random
from collections import deque
from collections.abc import Hashable
from types import CellType
from typing import Any, ClassVar

import numpy as np

from microbp.follow.mutable.array import Array, on_cells


class _Absent:
    def __repr__(self) -> str:
        return "<absent>"


ABSENT: Any = _Absent()  # the value of a place that holds nothing


class Place:
    """One part of an object's state: `key` says which part of `holder`."""

    __slots__ = ("holder", "key")
    is_whole: ClassVar[bool] = False  # whether `get` gives a copy of all that the holder contains

    def __init__(self, holder: Any, key: Any = None) -> None:
        self.holder, self.key = holder, key

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.key!r} of a {type(self.holder).__name__}>"

    @property
    def identity(self) -> Hashable:
        kind: Any = type(self)
        return kind, id(self.holder), self.key

    def get(self) -> Any:
        raise NotImplementedError

    def set(self, value: Any) -> None:
        raise NotImplementedError

    def same(self, one: Any, other: Any) -> bool:
        """Whether two results of `get` stand for the same state."""
        return one is other


class Entry(Place):
    """An entry of a dict. A global variable is one."""

    __slots__ = ()

    def get(self) -> Any:
        return dict.get(self.holder, self.key, ABSENT)

    def set(self, value: Any) -> None:
        kind = builtin_base(self.holder)
        if value is ABSENT:
            kind.pop(self.holder, self.key, None)
        else:
            kind.__setitem__(self.holder, self.key, value)


class Attribute(Place):
    """What an instance, a module or a class has in its own `__dict__`."""

    __slots__ = ()

    def get(self) -> Any:
        return self.holder.__dict__.get(self.key, ABSENT)

    def set(self, value: Any) -> None:
        if not isinstance(self.holder, type):
            Entry(self.holder.__dict__, self.key).set(value)
        elif value is not ABSENT:
            type.__setattr__(self.holder, self.key, value)
        elif self.key in vars(self.holder):
            type.__delattr__(self.holder, self.key)


class Slot(Place):
    """An attribute that is kept in the object itself. The key is its descriptor."""

    __slots__ = ()

    def get(self) -> Any:
        try:
            return self.key.__get__(self.holder)
        except (AttributeError, ValueError):  # the second is an empty cell's
            return ABSENT

    def set(self, value: Any) -> None:
        if value is not ABSENT:
            self.key.__set__(self.holder, value)
        elif self.get() is not ABSENT:
            self.key.__delete__(self.holder)


def variable(cell: CellType) -> Slot:
    """The place of a variable that functions share through their closures."""
    return Slot(cell, vars(CellType)["cell_contents"])


class Member(Place):
    """What a class or its bases define under a name. It is only read."""

    __slots__ = ()

    def get(self) -> Any:
        return member_of(self.holder, self.key)


class Answer(Place):
    """What a function, such as a cache, gives for the arguments in the key. It is only read."""

    __slots__ = ()

    def get(self) -> Any:
        args, kwargs = self.key
        return self.holder(*args, **dict(kwargs))


class Item(Place):
    """An item of a list. The key is its index from the start."""

    __slots__ = ()

    def get(self) -> Any:
        return self.holder[self.key]

    def set(self, value: Any) -> None:
        self.holder[self.key] = value


class Tail(Place):
    """What `append` and `extend` add to a list, as a list. The key is the length before."""

    __slots__ = ()

    @property
    def identity(self) -> Hashable:
        return Tail, id(self.holder), None

    def get(self) -> Any:
        return self.holder[self.key :]

    def set(self, value: Any) -> None:
        self.holder[self.key :] = value

    def same(self, one: Any, other: Any) -> bool:
        return _same_objects(one, other)


class Contents(Place):
    """All that a list, deque, set or dict holds: a plain dict for a dict, and else a list."""

    __slots__ = ()
    is_whole = True

    def get(self) -> Any:
        kind = builtin_base(self.holder)
        if issubclass(kind, dict):
            return dict(kind.items(self.holder))
        return list(kind.__iter__(self.holder))

    def set(self, value: Any) -> None:
        holder, kind = self.holder, builtin_base(self.holder)
        if issubclass(kind, dict):
            if list(kind.keys(holder)) != list(value)[: kind.__len__(holder)]:
                kind.clear(holder)
            for key, x in value.items():
                kind.__setitem__(holder, key, x)
        else:
            kind.clear(holder)
            (kind.update if kind is set else kind.extend)(holder, value)

    def same(self, one: Any, other: Any) -> bool:
        if type(one) is dict and not _same_objects(one.values(), other.values()):
            return False
        return _same_objects(one, other)


class Numbers(Place):
    """The entries of a plain array, or of any other buffer, as an array."""

    __slots__ = ()
    is_whole = True

    def get(self) -> Any:
        return np.array(self.holder, subok=False)

    def set(self, value: Any) -> None:
        holder = self.holder
        if isinstance(holder, bytearray | array.array):
            del holder[:]
            holder.extend(value.tolist())
            return
        if isinstance(holder, np.ndarray) and holder.shape != value.shape:
            holder.resize(value.shape, refcheck=False)
        if (entries := np.asarray(holder)).flags.writeable:
            entries[...] = value

    def same(self, one: Any, other: Any) -> bool:
        return one.shape == other.shape and bool(one.tobytes() == other.tobytes())


class Table(Place):
    """A table of pandas, which has caches inside that mean nothing. Its value is a copy."""

    __slots__ = ()
    is_whole = True

    def get(self) -> Any:
        return self.holder.copy(deep=True)

    def set(self, value: Any) -> None:
        type(self.holder).__init__(self.holder, value.copy(deep=True))

    def same(self, one: Any, other: Any) -> bool:
        return bool(one.equals(other)) and _names(one) == _names(other)


def _names(table: Any) -> list[Any]:
    return [table.name if table.ndim == 1 else None, *(axis.names for axis in table.axes)]


class Draw(Place):
    """The state of a generator of random numbers."""

    __slots__ = ()
    is_whole = True

    def get(self) -> Any:
        source = self.holder
        if isinstance(source, random.Random):
            return random.Random.getstate(source)
        if isinstance(source, np.random.RandomState):
            return source.get_state(legacy=False)
        return source.state

    def set(self, value: Any) -> None:
        source = self.holder
        if isinstance(source, random.Random):
            random.Random.setstate(source, value)
        elif isinstance(source, np.random.RandomState):
            source.set_state(value)
        elif isinstance(source, np.random.SeedSequence):
            np.random.SeedSequence.__init__(source, **value)
        else:
            source.state = value

    def same(self, one: Any, other: Any) -> bool:
        return pickle.dumps(one) == pickle.dumps(other)


class Position(Place):
    """How far an iterator over a sequence has come. One that has ended cannot be set back."""

    __slots__ = ()
    is_whole = True

    def get(self) -> Any:
        return self.holder.__reduce__()[2]

    def set(self, value: Any) -> None:
        self.holder.__setstate__(value)

    def same(self, one: Any, other: Any) -> bool:
        return bool(one == other)


class Stream(Position):
    """The text or bytes of a file in memory, and the position in it."""

    __slots__ = ()

    def get(self) -> Any:
        return self.holder.__getstate__()


class Tracked(Place):
    """The entries of an array of tracked numbers, as a node.

    The holder is an Array over all the memory that the written array shares with its views.
    """

    __slots__ = ()
    is_whole = True

    def __init__(self, written: Array) -> None:
        cells = whole = written._own_cells()
        memory = written._shared()
        while isinstance(whole.base, np.ndarray):
            whole = whole.base
        if memory.cells is not None:
            whole = memory.cells
        if whole.nbytes != cells.nbytes:
            written = on_cells(whole.ravel("K").view(cells.dtype), memory)
        super().__init__(written)

    @property
    def identity(self) -> Hashable:
        return Tracked, id(self.holder._memory), None

    def get(self) -> Any:
        return self.holder._read()

    def set(self, value: Any) -> None:
        self.holder._put(value)


def builtin_base(container: Any) -> Any:
    """The compiled class whose methods reach a container's items without running Python code."""
    return next(kind for kind in type(container).__mro__ if kind.__flags__ & IMMUTABLE)


def member_of(kind: type, name: str) -> Any:
    for base in kind.__mro__:
        if name in (members := base.__dict__):
            return members[name]
    return ABSENT


def _same_objects(one: Any, other: Any) -> bool:
    return list(map(id, one)) == list(map(id, other))


IMMUTABLE = 1 << 8  # the flag of a class whose members cannot be set
CONTAINERS = (list, dict, set, deque)
