"""What a trace returns or stores, without the stand-ins that only its own hooks understand."""

import math
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from microbp.compiler.control import ragged
from microbp.compiler.control.choices import OneOf
from microbp.compiler.control.failures import Lost
from microbp.compiler.control.flattening import assembled, item_layouts
from microbp.compiler.control.lists import PackedList
from microbp.compiler.control.shots import ListProxy, Numbers, Path, Record, Rows, Shot, is_packed
from microbp.compiler.control.sources import Range
from microbp.compiler.trace import results
from microbp.compiler.trace.dtypes import FLOAT, DType
from microbp.compiler.trace.traced import Traced
from microbp.engine.op import Number
from microbp.follow.mutable.array import Array
from microbp.follow.mutable.tracked import mapped
from microbp.ops import shape as moves
from microbp.ops.shape import Shape, shape_of

Floats = NDArray[np.float64]


def ordinary(result: Any) -> Any:
    """For code that is still traced. A length that the program computes gets a guard."""
    return mapped(_ordinary, result, is_leaf=is_packed)


def _ordinary(x: Any) -> Any:
    if type(x) is OneOf:
        return ordinary(x.decided())
    if isinstance(x, ListProxy):
        return ordinary(x.subject)
    if is_packed(x):
        return ordinary(list(PackedList(x)))
    if isinstance(lost := x._read() if type(x) is Array else x, Lost):
        lost.fail()
    return x.plain() if type(x) is Range else ragged.sized(x)


def stackable(result: Any) -> Any:
    """For one example under `rows`."""
    return results.frozen(ordinary(result))


def final(result: Any) -> Any:
    """For the program's caller. What has a computed length is cut to it after each run."""
    return results.frozen(mapped(_final, result, is_leaf=is_packed))


def _final(x: Any) -> Any:
    if isinstance(x, ListProxy):
        return final(x.subject)
    if is_packed(x) and _is_numeric(x[0].rows.item):
        rows: Rows = x[0].rows
        columns = [rows.columns[path] for path in item_layouts(rows.item)]
        return results.Wrapped(_joined(rows.length, columns), partial(_as_list, rows.item))
    if type(x) is ragged.Ragged and not x.is_view:
        return results.Wrapped(
            _joined(x.length(), [x.padded()]), partial(_as_array, x.inner, x.dtype)
        )
    return _ordinary(x)


def _is_numeric(kind: Shot) -> bool:
    is_record = isinstance(kind, Record) and all(map(_is_numeric, kind.parts))
    return is_record or isinstance(kind, Numbers)


def _joined(length: Number, columns: list[Number]) -> Number:
    """One vector: the length, and then the columns, which all have the same number of rows."""
    parts = [x.seen_as(FLOAT) if isinstance(x, Traced) else x for x in (1.0 * length, *columns)]
    sizes = [math.prod(shape_of(x)) for x in parts]
    flat = (moves.reshaped(x, (n,)) for x, n in zip(parts, sizes, strict=True))
    return moves.concatenate(*flat, axis=0, bounds=(0, *map(int, np.cumsum(sizes))))


def _as_array(inner: Shape, dtype: DType, numbers: Floats) -> NDArray[Any]:
    n = max(int(numbers[0]), 0)
    return numbers[1 : 1 + n * math.prod(inner)].reshape(n, *inner).astype(dtype)


def _as_list(item: Shot, numbers: Floats) -> list[Any]:
    n, start, layouts, columns = int(numbers[0]), 1, item_layouts(item), {}
    capacity = (len(numbers) - 1) // (sum(math.prod(shape) for shape, _ in layouts.values()) or 1)
    for path, (shape, dtype) in layouts.items():
        size = math.prod(shape)
        columns[path] = numbers[start : start + n * size].reshape(n, *shape).astype(dtype)
        start += capacity * size
    return _items(item, (0,), columns, n) if n else []


def _items(kind: Shot, path: Path, columns: dict[Path, NDArray[Any]], n: int) -> list[Any]:
    if isinstance(kind, Numbers):
        return list(map(np.array, columns[path])) if kind.is_array else columns[path].tolist()
    assert isinstance(kind, Record)
    parts = [_items(x, (*path, k), columns, n) for k, x in enumerate(kind.parts)]
    return [assembled(kind, [part[k] for part in parts]) for k in range(n)]
