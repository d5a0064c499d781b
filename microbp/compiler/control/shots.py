"""A *shot* records a value as it is at one moment: its numbers, and the objects round them."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from types import SimpleNamespace
from typing import Any

import numpy as np

from microbp.compiler.control.aliases import attributes_of
from microbp.compiler.control.choices import NOTHING, OneOf
from microbp.compiler.control.failures import Lost, Site
from microbp.compiler.control.stage import active_stage
from microbp.compiler.trace.dtypes import EXACT, FLOAT, DType, dtype_of
from microbp.compiler.trace.integers import Integer
from microbp.compiler.trace.traced import Traced
from microbp.engine.node import Node
from microbp.engine.op import Number, Operand
from microbp.follow.journal.places import IMMUTABLE
from microbp.follow.mutable.array import Array
from microbp.follow.mutable.proxy import Proxy
from microbp.follow.mutable.shadows import stand_in
from microbp.ops.pairs import Complex, parts_of
from microbp.ops.shape import Shape

Path = tuple[Hashable, ...]  # from a location to one of its numbers
MIXED: Any = object()

_MOST_OBJECTS = 5000  # in one shot


@dataclass(frozen=True, eq=False)
class Shot:
    """Of an object that can only be handed on as it is."""

    value: Any
    is_new: bool = field(default=False, kw_only=True)  # whether the scope has made it


VOID = Shot(NOTHING)


@dataclass(frozen=True, eq=False)
class Numbers(Shot):
    number: Number
    shape: Shape
    dtype: DType
    is_array: bool


@dataclass(frozen=True, eq=False)
class Record(Shot):
    """Of a tuple, list, dict, complex number or plain object."""

    cls: type
    keys: tuple[Any, ...] | None
    parts: tuple[Shot, ...]

    @property
    def form(self) -> object:
        return self.cls, self.keys, len(self.parts)


@dataclass(frozen=True, eq=False)
class Choice(Shot):
    options: tuple[Any, ...]
    tag: Number
    other: Shot
    site: Site | None


@dataclass(frozen=True, eq=False)
class Rows(Shot):
    """Of a packed list, whose items are the rows of some arrays.

    Attributes:
        item: The kind of an item.
        columns: For each of its numbers, an array with `capacity` rows.
        least, most: The bounds on its length, of which the second may be ∞.
    """

    item: Shot
    columns: dict[Path, Number]
    capacity: int
    length: Number
    least: int
    most: float


class Packed(Lost):
    """What a packed list really holds. Code that is not followed can do nothing with it."""

    __slots__ = ("rows",)

    def __init__(self, rows: Rows) -> None:
        super().__init__(None, "it hands a list that a loop has filled to compiled code")
        self.rows = rows
        active_stage().has_packed = True


class Unsized:
    """A sequence whose length a program may compute."""

    __slots__ = ()

    def length(self) -> Number:
        raise NotImplementedError


class ListProxy(Proxy, Unsized):
    """What followed code holds in place of a packed list."""

    __slots__ = ("subject",)
    subject: list[Any]


def is_packed(x: object) -> bool:
    return type(x) is list and bool(x) and type(x[0]) is Packed


def in_place_of(old: list[Any], new: Any) -> Any:
    """New contents. Packed ones are padded, so that an iterator does not just end."""
    return new[:1] * (len(old) + (not is_packed(old))) if is_packed(new) else new


class Camera:
    """Takes shots. `is_older` tells which objects were there before the scope."""

    def __init__(self, is_older: Callable[[Any], bool] = lambda x: True) -> None:
        self._is_older = is_older
        self._open: set[int] = set()
        self._count = 0

    def __call__(self, x: Any) -> Shot:
        self._count = 0
        return self._shot(x)

    def of_numbers(self, x: Number) -> Shot:
        if isinstance(x, Lost):
            return Shot(x)
        return Numbers(MIXED, x, x.shape, _dtype(x), False)

    def of_contents(self, copy: list[Any] | dict[Any, Any]) -> Shot:
        """Of what a container holds. The container itself stays the one that it is."""
        return replace(self(copy), value=MIXED)

    def _shot(self, x: Any) -> Shot:
        kind = type(x)
        if x is NOTHING:
            return VOID
        if kind in (float, bool, np.float64, np.bool_) or isinstance(x, np.integer) or kind is int:
            is_exact = not isinstance(x, int | np.integer) or abs(int(x)) < EXACT
            return Numbers(x, x, (), dtype_of(x), False) if is_exact else Shot(x)
        if kind is Array or kind is np.ndarray:
            return self._of_array(x)
        if kind is OneOf:
            return Choice(x, x.options, x.tag, self._shot(x.other), x.site, is_new=True)
        if kind is Complex or kind is complex or kind is np.complex128:
            return Record(x, complex, None, tuple(map(self._shot, _real_parts(x))), is_new=True)
        if isinstance(x, Node | Traced):
            number = x._as_index() if isinstance(x, Integer) else x
            return Numbers(x, number, x.shape, _dtype(number), False, is_new=True)
        if isinstance(x, ListProxy):
            x = x.subject
        if is_packed(x):
            rows: Rows = x[0].rows
            return replace(rows, value=x, is_new=not self._is_older(x))
        return self._of_container(x)

    def _of_array(self, x: Any) -> Shot:
        array, is_new = stand_in(x), not self._is_older(x)
        number = array._read() if type(array) is Array else array.copy()
        if isinstance(number, Lost) or not (x.dtype.kind in "biu" or x.dtype in (float, complex)):
            return Shot(x)
        if x.dtype == complex:
            parts = (Numbers(MIXED, y, x.shape, FLOAT, False) for y in _real_parts(number))
            return Record(x, np.ndarray, None, tuple(parts), is_new=is_new)
        number = number._as_index() if isinstance(number, Integer) else number
        return Numbers(x, number, x.shape, _dtype(number), True, is_new=is_new)

    def _of_container(self, x: Any) -> Shot:
        kind, keys = type(x), None
        self._count += 1
        if id(x) in self._open or self._count > _MOST_OBJECTS:
            return Shot(x)
        if kind is list or (isinstance(x, tuple) and not kind.__dictoffset__):
            parts = list(x)
        elif kind is dict or kind is SimpleNamespace or _is_plain_class(kind):
            members = x if kind is dict else attributes_of(x)
            keys, parts = tuple(members), list(members.values())
        else:
            return Shot(x)
        self._open.add(id(x))
        shots = tuple(map(self._shot, parts))
        self._open.remove(id(x))
        return Record(x, kind, keys, shots, is_new=isinstance(x, tuple) or not self._is_older(x))


def _is_plain_class(kind: Any) -> bool:
    """Whether an instance is no more than its attributes."""
    is_python = not any(base.__flags__ & IMMUTABLE for base in kind.__mro__[:-1])
    is_ours = issubclass(kind, Operand)
    is_simple = kind.__new__ is object.__new__ and not hasattr(kind, "__del__")
    return kind is not object and is_python and is_simple and not is_ours


def _real_parts(x: Any) -> tuple[Number, Number]:
    return parts_of(x) if isinstance(x, Operand) else (x.real, x.imag)


def _dtype(number: Number) -> DType:
    if isinstance(number, Node):
        return FLOAT
    return number.dtype if isinstance(number, Traced) else dtype_of(number)
