"""By a kind, take a shot apart into numbers, or build other numbers into a value again."""

from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np

from microbp.compiler.control.choices import OneOf
from microbp.compiler.control.kinds import as_choice, as_complex
from microbp.compiler.control.regions import Layout
from microbp.compiler.control.shots import (
    MIXED,
    VOID,
    Choice,
    Numbers,
    Packed,
    Path,
    Record,
    Rows,
    Shot,
)
from microbp.compiler.control.stage import active_stage
from microbp.compiler.trace.dtypes import FLOAT, MASK, PYTHON_INT, DType
from microbp.compiler.trace.traced import Traced
from microbp.engine.node import Node
from microbp.engine.op import Number, Operand
from microbp.follow.mutable.array import Array
from microbp.ops import shape as moves
from microbp.ops.pairs import paired
from microbp.ops.shape import shape_of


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
            choice = None if shot is VOID else as_choice(shot)
            self._leaf((*path, "tag"), ((), PYTHON_INT), choice and choice.tag)
            self._add(kind.other, choice.other if choice else VOID, (*path, "other"))
            return
        if _is_mutable(kind) and shot is not VOID and _can_change(shot.value):
            self.objects[path] = shot.value
        if isinstance(kind, Numbers):
            self._leaf(path, (kind.shape, kind.dtype), getattr(shot, "number", None))
        elif isinstance(kind, Record):
            parts = getattr(as_complex(shot, kind), "parts", [VOID] * len(kind.parts))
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
        x: Any = parts[0] + 1j * parts[1] if is_plain else paired(*(1.0 * x for x in parts))
        return x if cls is complex else _as_array(x)
    if kind.keys is None:
        return parts if cls is list else tuple.__new__(cls, parts)
    members = dict(zip(kind.keys, parts, strict=True))
    if cls is dict or cls is SimpleNamespace:
        return members if cls is dict else SimpleNamespace(**members)
    x = object.__new__(cls)
    for name, part in members.items():
        if name in getattr(cls, "__slots__", ()) or not cls.__dictoffset__:
            object.__setattr__(x, name, part)
        else:
            vars(x)[name] = part
    return x
