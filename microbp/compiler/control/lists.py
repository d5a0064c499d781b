"""Lists that a loop grows, or indexes by its counter.

Such a list is *packed*: its items become the rows of some arrays, and its length a number that the
program may compute. It stays the same object, so all its names see the change.
"""

import math
import operator
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from microbp.compiler.control.failures import OUTGROWN, Unstageable
from microbp.compiler.control.flattening import (
    Builder,
    as_dtype,
    item_layouts,
    item_numbers,
    packed,
    resized,
)
from microbp.compiler.control.indices import whole_number
from microbp.compiler.control.kinds import item_kind
from microbp.compiler.control.shots import (
    VOID,
    Camera,
    ListProxy,
    Numbers,
    Packed,
    Path,
    Record,
    Rows,
    in_place_of,
    is_packed,
)
from microbp.compiler.control.stage import active_stage
from microbp.compiler.control.updates import checked_index, row, with_row
from microbp.compiler.trace.traced import Traced, traced
from microbp.engine.op import Number, Operand
from microbp.follow.journal import accesses
from microbp.follow.journal.places import Contents
from microbp.follow.mutable.tracked import joined, plain
from microbp.ops import shape as moves

_UNEVEN = "a loop's counter indexes a list whose items differ in their form"


def rows_of(items: list[Any] | tuple[Any, ...]) -> Rows:
    if is_packed(items):
        rows: Rows = items[0].rows
        return rows
    kinds, camera = {*map(type, items)}, Camera()
    if kinds <= {float, np.float64} and items:  # in one step
        item, n = item_kind([camera(items[0])]), len(items)
        return Rows(None, item or VOID, {(0,): np.array(items)}, n, n, n, n)
    shots = tuple(map(camera, items))
    if (item := item_kind(shots)) is None:
        raise Unstageable(_UNEVEN)
    return packed(Record(None, list, None, shots), item)


def item_at(rows: Rows, index: Any) -> Any:
    """A copy of an item, which must not be changed since the list would not be."""
    stage, k = active_stage(), _position(rows, index)
    builder = Builder({path: _as_floats(row(x, k)) for path, x in _columns(rows).items()})
    item = builder.built(rows.item, (0,))
    for x in builder.objects.values():
        stage.aliases.note_copy(x, stage.loop_site)
    return item


def _as_floats(x: Number) -> Number:
    return x if isinstance(x, Operand) or np.ndim(x) else float(x)


def _columns(rows: Rows) -> dict[Path, Number]:
    return {
        path: x if isinstance(x, Operand) else np.asarray(x, float)
        for path, x in rows.columns.items()
    }


def _position(rows: Rows, index: Any) -> Number:
    k = whole_number(index)
    if k is None and (not isinstance(rows.length, Traced) or 0 <= index < rows.least):
        return range(rows.least)[index]
    if rows.item is VOID:
        raise IndexError("list index out of range")
    k = traced(operator.index(index), active_stage().recorder) if k is None else k
    found = checked_index(k, rows.length)
    return checked_index(found, rows.capacity) if isinstance(rows.length, Traced) else found


def _stored(rows: Rows, k: Number, x: Any) -> Rows:
    shot = Camera()(x)
    if (item := item_kind([rows.item, shot])) is None:
        raise Unstageable("a list that a loop fills has items of different types or shapes")
    columns, numbers = _columns(rows), item_numbers(item, shot)
    for path, (shape, dtype) in item_layouts(item).items():
        column = columns.get(path, np.broadcast_to(0.0, (rows.capacity, *shape)))
        column = column.seen_as(dtype) if isinstance(column, Traced) else column
        columns[path] = with_row(column, k, numbers[path])
    return replace(rows, item=item, columns=columns)


def _appended(rows: Rows, x: Any) -> Rows:
    stage, k = active_stage(), rows.length
    if rows.most == math.inf:
        stage.guard(traced(k < rows.capacity, stage.recorder), True, OUTGROWN)
    elif rows.most >= rows.capacity:
        capacity = int(rows.most) + 1
        columns = {path: resized(column, capacity) for path, column in rows.columns.items()}
        rows = replace(rows, columns=columns, capacity=capacity)
    rows = _stored(rows, checked_index(k, rows.capacity) if isinstance(k, Traced) else k, x)
    return replace(rows, length=k + 1, least=rows.least + 1, most=rows.most + 1)


def _put(subject: list[Any], items: list[Any]) -> None:
    journal = active_stage().journal
    if journal.is_outside(subject):
        raise Unstageable("it stores a computed number outside itself")
    journal.write(Contents(subject))
    subject[:] = in_place_of(subject, items)


def set_item(subject: list[Any], index: Any, x: Any) -> None:
    rows = rows_of(subject)
    _put(subject, [Packed(_stored(rows, _position(rows, index), x))])


def unpack(subject: list[Any]) -> None:
    """Make it an ordinary list again. If the program computes its length, that gets a guard."""
    if is_packed(subject):
        aliases = active_stage().aliases
        aliases.check()
        _put(subject, [item_at(subject[0].rows, k) for k in range(int(subject[0].rows.length))])
        aliases.watch_anew(subject)


class PackedList(ListProxy):
    """What a program can do with a packed list. For anything else it is unpacked."""

    __slots__ = ()
    __array_ufunc__ = None
    __hash__ = None  # type: ignore[assignment]

    def __init__(self, subject: list[Any]) -> None:
        self.subject = subject

    @property
    def _plain_type(self) -> type:
        return list

    def _unpacked(self) -> list[Any]:
        unpack(self.subject)
        return self.subject

    def length(self) -> Number:
        return self.subject[0].rows.length if is_packed(self.subject) else len(self.subject)

    def table(self) -> Number | None:
        """The array that NumPy would make of it, with rows to spare, or None if there is none."""
        rows = rows_of(self.subject)
        parts = rows.item.parts if isinstance(rows.item, Record) and not rows.item.keys else None
        if isinstance(rows.item, Numbers):
            return as_dtype(rows.columns[(0,)], rows.item.dtype)
        shapes = {x.shape if isinstance(x, Numbers) else None for x in parts or ()}
        if len(shapes) == 1 and None not in shapes:
            return moves.stack(*rows.columns.values(), axis=1)
        return None

    def _read(self) -> Number:
        if not is_packed(self.subject) or (table := self.table()) is None:
            return joined(self._unpacked())
        return resized(table, len(self))

    def _as_plain(self) -> Any:
        return plain(self._read())

    def __len__(self) -> int:
        return int(self.length())

    def __iter__(self) -> Iterator[Any]:
        k = 0
        while k < len(self):
            yield self[k]
            k += 1

    def __getitem__(self, index: Any) -> Any:
        if not is_packed(self.subject):
            return self.subject[index]
        rows = self.subject[0].rows
        if type(index) is not slice:
            return item_at(rows, index)
        if index == slice(None):
            return self.copy()
        n = len(picked := range(len(self))[index])
        index = (slice(picked.start, picked.stop if picked.stop >= 0 else None, picked.step),)
        columns = {path: moves.take(x, index=index) for path, x in rows.columns.items()}
        return [Packed(Rows(None, rows.item, columns, n, n, n, n))] if n else []

    def __setitem__(self, index: Any, x: Any) -> None:
        if type(index) is slice:
            accesses.change(active_stage().journal, self._unpacked())
            self.subject[index] = x
        else:
            set_item(self.subject, index, x)

    def append(self, x: Any) -> None:
        _put(self.subject, [Packed(_appended(rows_of(self.subject), x))])

    def extend(self, items: Any) -> None:
        for x in list(items):
            self.append(x)

    def copy(self) -> list[Any]:
        return list(self.subject)

    def __iadd__(self, items: Any) -> list[Any]:
        self.extend(items)
        return self.subject

    def __getattr__(self, name: str) -> Any:
        if name in _OPERATORS and not hasattr(list, name):
            return lambda other: NotImplemented
        if not hasattr(list, name):
            raise AttributeError(name)
        return getattr(self._unpacked(), name)

    def __eq__(self, other: object) -> bool:
        return self._unpacked() == (other._unpacked() if type(other) is PackedList else other)


_OPERATORS = frozenset(
    f"__{side}{name}__"
    for side in ("", "r")
    for name in ("add", "sub", "mul", "truediv", "pow", "mod", "floordiv", "matmul")
)
