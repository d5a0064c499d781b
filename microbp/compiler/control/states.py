"""The numbers that make up a value which differs between sides or rounds.

A *shot* records a value as it is at one moment. Joining shots gives a *kind*: a shot that fits them
all, and is `MIXED` where they differ. By a kind, each shot can be flattened into numbers, and other
numbers built into a value again.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from types import SimpleNamespace
from typing import Any

import numpy as np

from microbp.compiler.control.aliases import attributes_of
from microbp.compiler.control.choices import NOTHING, OneOf, is_option
from microbp.compiler.control.failures import Lost, Site
from microbp.compiler.control.regions import Layout
from microbp.compiler.control.stage import active_stage
from microbp.compiler.trace.dtypes import EXACT, FLOAT, INTEGER, MASK, PYTHON_INT, DType, dtype_of
from microbp.compiler.trace.integers import Integer
from microbp.compiler.trace.traced import Traced
from microbp.engine.node import Node
from microbp.engine.op import Number, Operand
from microbp.follow.mutable.array import Array
from microbp.follow.mutable.proxy import Proxy
from microbp.follow.mutable.shadows import stand_in
from microbp.ops import shape as moves
from microbp.ops.pairs import Complex, paired, parts_of
from microbp.ops.shape import Shape, shape_of

Path = tuple[Hashable, ...]
MIXED: Any = object()

_MOST_OBJECTS = 5000  # in one shot
_MOST_APART = 32  # items in which two lists may differ, before they are packed
_OPAQUE = "it uses an object that a loop takes from a list, or puts into one"
_DIFFERS = "a variable changes its type or its shape between rounds or branches"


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
    """New contents. Packed ones are padded, so that an iterator meets one, and does not just end."""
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
            return replace(x[0].rows, value=x, is_new=not self._is_older(x))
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


def _is_plain_class(kind: type) -> bool:
    """Whether an instance is no more than its attributes."""
    is_python = all(
        base.__flags__ & (1 << 9) and not base.__flags__ & (1 << 8) for base in kind.__mro__[:-1]
    )
    is_ours = issubclass(kind, Operand)
    is_simple = kind.__new__ is object.__new__ and not hasattr(kind, "__del__")
    return kind is not object and is_python and is_simple and not is_ours


def _real_parts(x: Any) -> tuple[Number, Number]:
    return parts_of(x) if isinstance(x, Operand) else (x.real, x.imag)


def _dtype(number: Number) -> DType:
    if isinstance(number, Node):
        return FLOAT
    return number.dtype if isinstance(number, Traced) else dtype_of(number)


def is_same(x: Any, y: Any) -> bool:
    if x is MIXED or type(x) is not type(y):
        return False
    return x is y or (isinstance(x, int | float | str | np.generic) and repr(x) == repr(y))


def joined(one: Shot, other: Shot, site: Site | None) -> Shot:
    """The kind that fits both. Where there is none, its value is `Lost`."""
    if one is VOID or other is VOID:
        return _released(other if one is VOID else one)
    if isinstance(one.value, Lost) or is_same(one.value, other.value):
        return one
    if isinstance(other.value, Lost):
        return other
    return _joined(one, other, site) or Shot(Lost(site, _DIFFERS))


def _joined(one: Shot, other: Shot, site: Site | None) -> Shot | None:
    if any(isinstance(x, Choice) or is_option(x.value) for x in (one, other)):
        first, second = _as_choice(one), _as_choice(other)
        options = {active_stage().tag_of(x): x for x in first.options + second.options}
        rest = joined(first.other, second.other, site)
        if isinstance(rest.value, Lost) or len(options) > _MOST_APART:
            return None
        return Choice(MIXED, tuple(options.values()), None, rest, site)
    if isinstance(one, Numbers) and isinstance(other, Numbers):
        dtype = _common_dtype(one.dtype, other.dtype, bool(one.shape))
        if one.shape != other.shape or dtype is None:
            return None
        return Numbers(MIXED, None, one.shape, dtype, one.is_array or other.is_array)
    if isinstance(one, Record) and isinstance(other, Record):
        if (one.cls, one.keys, len(one.parts)) == (other.cls, other.keys, len(other.parts)):
            parts = tuple(joined(*pair, site) for pair in zip(one.parts, other.parts, strict=True))
            kind = Record(MIXED, one.cls, one.keys, parts)
            is_long = sum(x.value is MIXED for x in parts) > _MOST_APART and one.cls is list
            return (_as_rows(one, other, site) if is_long else None) or kind
    one, other = _as_complex(one, other), _as_complex(other, one)
    if all(isinstance(x, Record) and x.cls is complex for x in (one, other)):
        return _joined(one, other, site)
    return _as_rows(one, other, site)


def _as_complex(x: Shot, like: Shot) -> Shot:
    is_needed = isinstance(like, Record) and like.cls is complex
    if is_needed and isinstance(x, Numbers) and not x.shape:
        return Record(MIXED, complex, None, (x, Numbers(0.0, 0.0, (), FLOAT, False)))
    return x


def _released(shot: Shot) -> Shot:
    """The kind of a value that only one side gives. What that side made must come out of it."""
    if not shot.is_new:
        return shot
    if isinstance(shot, Record):
        return replace(shot, value=MIXED, parts=tuple(map(_released, shot.parts)))
    if isinstance(shot, Choice):
        return replace(shot, value=MIXED, other=_released(shot.other))
    return replace(shot, value=MIXED)


def _common_dtype(one: DType, other: DType, has_axes: bool) -> DType | None:
    if one is other or (one == other and one is not PYTHON_INT and other is not PYTHON_INT):
        return one
    if has_axes and (one is MASK or other is MASK):
        return None
    if one is FLOAT or other is FLOAT:
        return FLOAT
    widest = other if one is MASK or (one is PYTHON_INT and other is not MASK) else one
    return widest if widest == INTEGER and {one.char, other.char} <= {"?", INTEGER.char} else None


def _as_choice(shot: Shot) -> Choice:
    if isinstance(shot, Choice):
        return shot
    if is_option(shot.value):
        return Choice(shot.value, (shot.value,), active_stage().tag_of(shot.value), VOID, None)
    return Choice(shot.value, (), 0, shot, None)


def item_kind(shots: Sequence[Shot]) -> Shot | None:
    """The kind by which these can be the rows of arrays, if there is one.

    A part of an item that is neither numbers nor one of a few constants is `Lost`.
    """
    kind = VOID
    for mixed in map(_all_mixed, shots):
        if signature(mixed) != signature(kind):
            kind = joined(kind, mixed, None)
    kind = _all_mixed(kind)
    return None if isinstance(kind.value, Lost) else kind


def _all_mixed(shot: Shot) -> Shot:
    if isinstance(shot, Record) and len(shot.parts) <= _MOST_APART:
        return Record(MIXED, shot.cls, shot.keys, tuple(map(_all_mixed, shot.parts)))
    if isinstance(shot, Numbers):
        return Numbers(MIXED, None, shot.shape, shot.dtype, shot.is_array)
    if isinstance(shot, Choice) or is_option(shot.value):
        choice = _as_choice(shot)
        if not isinstance((other := _all_mixed(choice.other)).value, Lost):
            return Choice(MIXED, choice.options, None, other, choice.site)
    return shot if shot is VOID else Shot(Lost(active_stage().loop_site, _OPAQUE))


def _as_rows(one: Shot, other: Shot, site: Site | None) -> Rows | None:
    items, bounds = [], []
    for x in one, other:
        if isinstance(x, Rows):
            items.append(x.item)
            bounds.append((x.capacity, x.least, x.most))
        elif isinstance(x, Record) and x.cls is list:
            items += x.parts
            bounds.append((len(x.parts),) * 3)
        else:
            return None
    capacities, leasts, mosts = zip(*bounds, strict=True)
    item = item_kind(items)
    return item and Rows(MIXED, item, {}, max(capacities), None, min(leasts), max(mosts))


def signature(kind: Shot) -> Hashable:
    """Equal for kinds that are flattened and built alike."""
    if kind.value is not MIXED:
        return Lost if isinstance(kind.value, Lost) else id(kind.value)
    if isinstance(kind, Numbers):
        return kind.shape, kind.dtype, kind.dtype is PYTHON_INT, kind.is_array
    if isinstance(kind, Record):
        return kind.cls, kind.keys, *map(signature, kind.parts)
    if isinstance(kind, Rows):
        return signature(kind.item), kind.capacity, kind.least, kind.most
    assert isinstance(kind, Choice)
    return frozenset(map(active_stage().tag_of, kind.options)), signature(kind.other)


class Flat:
    """Some shots, taken apart by their kinds.

    Attributes:
        layouts: The shape and dtype at each path.
        numbers: Those that the shots have. A side that gives no value lacks some.
        objects: The mutable objects that are handed on by their contents.
        python: The paths at which the number is Python's own, and so may raise an error.
    """

    def __init__(self, kinds: dict[Any, Shot], shots: dict[Any, Shot]) -> None:
        self.layouts: dict[Path, Layout] = {}
        self.numbers: dict[Path, Number] = {}
        self.objects: dict[Path, Any] = {}
        self.python: list[Path] = []
        for key, kind in kinds.items():
            self._add(kind, shots[key], (key,))

    def filled(self, path: Path) -> Number:
        shape = self.layouts[path][0]
        return self.numbers.get(path, np.broadcast_to(0.0, shape) if shape else 0.0)

    def _leaf(self, path: Path, layout: Layout, number: Number) -> None:
        self.layouts[path] = layout
        if type(number) in (int, float):
            self.python.append(path)
        if isinstance(number, Traced):
            self.numbers[path] = number.seen_as(layout[1])
        elif isinstance(number, Node):
            self.numbers[path] = number
        elif number is not None:
            self.numbers[path] = np.asarray(number, float) if layout[0] else float(number)

    def _add(self, kind: Shot, shot: Shot, path: Path) -> None:
        if kind.value is not MIXED:
            return
        if isinstance(kind, Choice):
            choice = None if shot is VOID else _as_choice(shot)
            self._leaf((*path, "tag"), ((), PYTHON_INT), choice and choice.tag)
            self._add(kind.other, choice.other if choice else VOID, (*path, "other"))
            return
        if _is_mutable(kind) and shot is not VOID and _can_change(shot.value):
            self.objects[path] = shot.value
        if isinstance(kind, Numbers):
            self._leaf(path, (kind.shape, kind.dtype), getattr(shot, "number", None))
        elif isinstance(kind, Record):
            parts = getattr(_as_complex(shot, kind), "parts", [VOID] * len(kind.parts))
            for k, pair in enumerate(zip(kind.parts, parts, strict=True)):
                self._add(*pair, (*path, k))
        elif isinstance(kind, Rows):
            self._add_rows(
                kind, packed(shot, kind.item) if isinstance(shot, Record) else shot, path
            )

    def _add_rows(self, kind: Rows, shot: Any, path: Path) -> None:
        if kind.least != kind.most:
            self._leaf((*path, "length"), ((), PYTHON_INT), getattr(shot, "length", None))
        for inner, (shape, dtype) in item_layouts(kind.item).items():
            column = getattr(shot, "columns", {}).get(inner)
            column = None if column is None else resized(column, kind.capacity)
            self._leaf((*path, "rows", *inner), ((kind.capacity, *shape), dtype), column)


def _can_change(x: object) -> bool:
    return type(x) is Array or not (x is MIXED or isinstance(x, int | float | np.generic | Operand))


def _is_mutable(kind: Shot) -> bool:
    if isinstance(kind, Record):
        return not issubclass(kind.cls, tuple | complex)
    return not isinstance(kind, Numbers) or kind.is_array


def item_layouts(item: Shot) -> dict[Path, Layout]:
    return Flat({0: item}, {0: VOID}).layouts


def item_numbers(item: Shot, shot: Shot) -> dict[Path, Number]:
    """The numbers of a list's item, which is copied and so must never change."""
    stage, flat = active_stage(), Flat({0: item}, {0: shot})
    for x in flat.objects.values():
        stage.aliases.note_copy(x, stage.loop_site)
    return {path: flat.filled(path) for path in flat.layouts}


def packed(shot: Record, item: Shot) -> Rows:
    """The rows for an ordinary list."""
    items, n = [item_numbers(item, part) for part in shot.parts], len(shot.parts)
    columns = {
        path: as_dtype(moves.stack(*(x[path] for x in items), axis=0), dtype)
        for path, (_, dtype) in item_layouts(item).items()
        if items
    }
    return Rows(MIXED, item, columns, n, n, n, n)


def as_dtype(x: Number, dtype: DType) -> Number:
    """Floats that stand for numbers of this dtype."""
    if isinstance(x, Traced):
        return x.seen_as(dtype)
    if dtype is FLOAT:
        return x
    return int(x) if dtype is PYTHON_INT and not shape_of(x) else _plain_as(x, dtype)


def _plain_as(x: Number, dtype: DType) -> Number:
    return (
        np.asarray(x).astype(dtype) if shape_of(x) else bool(x) if dtype is MASK else dtype.type(x)
    )


def resized(column: Number, capacity: int) -> Number:
    n, *shape = column.shape
    if n >= capacity:
        return column if n == capacity else moves.take(column, index=(slice(capacity),))
    room = np.broadcast_to(0.0, (capacity - n, *shape))
    return moves.concatenate(column, room, axis=0, bounds=(0, n, capacity))


class Builder:
    """Makes values of numbers.

    Attributes:
        objects: The mutable objects that it has made, by path.
    """

    def __init__(self, numbers: dict[Path, Number]) -> None:
        self._numbers = numbers
        self.objects: dict[Path, Any] = {}

    def built(self, kind: Shot, path: Path) -> Any:
        if kind.value is not MIXED:
            return kind.value
        if isinstance(kind, Choice):
            return self._choice(kind, path)
        x = self._object(kind, path)
        if _is_mutable(kind):
            self.objects[path] = x
            active_stage().journal.made(x)
        return x

    def _choice(self, kind: Choice, path: Path) -> Any:
        tag, other = self._numbers[*path, "tag"], self.built(kind.other, (*path, "other"))
        if isinstance(tag, Traced):
            return OneOf(kind.options, tag, other, kind.site)
        return next((x for x in kind.options if active_stage().tag_of(x) == tag), other)

    def _object(self, kind: Shot, path: Path) -> Any:
        if isinstance(kind, Numbers):
            x = as_dtype(self._numbers[path], kind.dtype)
            return _as_array(x) if kind.is_array else x
        if isinstance(kind, Rows):
            columns = {x: self._numbers[*path, "rows", *x] for x in item_layouts(kind.item)}
            length = as_dtype(self._numbers.get((*path, "length"), kind.least), PYTHON_INT)
            if isinstance(length, Traced):
                length.recorder.bounds[length.place] = min(kind.most, kind.capacity)
            else:
                kind = replace(kind, least=length, most=length)
            return [Packed(replace(kind, columns=columns, length=length))]
        assert isinstance(kind, Record)
        return assembled(kind, [self.built(x, (*path, k)) for k, x in enumerate(kind.parts)])


def _as_array(x: Number) -> Any:
    return Array(x) if isinstance(x, Operand) else np.array(x)


def assembled(kind: Record, parts: list[Any]) -> Any:
    cls = kind.cls
    if cls is complex or cls is np.ndarray:
        is_plain = not any(isinstance(x, Operand) for x in parts)
        x = parts[0] + 1j * parts[1] if is_plain else paired(*(1.0 * x for x in parts))
        return x if cls is complex else _as_array(x)
    if kind.keys is None:
        return parts if cls is list else tuple.__new__(cls, parts)
    members = dict(zip(kind.keys, parts, strict=True))
    if cls is dict or cls is SimpleNamespace:
        return members if cls is dict else SimpleNamespace(**members)
    x: Any = object.__new__(cls)
    for name, part in members.items():
        if name in getattr(cls, "__slots__", ()) or not cls.__dictoffset__:
            object.__setattr__(x, name, part)
        else:
            vars(x)[name] = part
    return x
