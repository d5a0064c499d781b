"""Operations that move or add up entries. Each one's rule is another of them, run backwards."""

import operator
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from microbp.engine.op import Number, Operand
from microbp.ops.array_op import ArrayOp, Variadic

Shape: TypeAlias = tuple[int, ...]
Index: TypeAlias = tuple[Any, ...]


def shape_of(x: Number) -> Shape:
    return getattr(x, "shape", ())


def as_index(x: Any) -> Any:
    """An operand as integers or a mask that can index; anything else as it is."""
    return x._as_index() if isinstance(x, Operand) else x  # type: ignore[attr-defined]


def own_index(index: Any) -> Index:
    """An index as a tuple, in a form that nobody can change afterwards."""
    return tuple(map(_own_part, index)) if isinstance(index, tuple) else (_own_part(index),)


def _own_part(part: Any) -> Any:
    if type(part) is int or part is None or part is ...:
        return part
    if isinstance(part, slice):
        ends = (part.start, part.stop, part.step)
        return slice(*(None if end is None else operator.index(end) for end in ends))
    if isinstance(part, Operand):
        return as_index(part)
    array = np.array(part)
    return array if array.size or array.dtype == bool else array.astype(int)


def along(axis: int, index: Any) -> Index:
    """An index that applies to one axis, counted from 0."""
    return (*[slice(None)] * axis, index)


def reshaped(x: Number, shape: Shape) -> Number:
    return x if shape_of(x) == shape else reshape(x, shape=shape)


def with_axes_kept(reduced: Number, x: Number, axes: Shape) -> Number:
    """A reduction of x over `axes`, shaped so that it broadcasts against x."""
    if not shape_of(reduced):
        return reduced
    return reshaped(reduced, tuple(1 if k in axes else n for k, n in enumerate(shape_of(x))))


def unbroadcast(share: Number, shape: Shape) -> Number:
    """Undo broadcasting: an entry that was used many times receives the sum of its shares."""
    wide = shape_of(share)
    if wide == shape:
        return share
    axes = _stretched(wide, shape)
    if type(share) is np.ndarray and shape:
        if axes == (0,) and share.ndim == 2 and share.dtype == float:  # as for a bias
            return _ones(len(share)).dot(share).reshape(shape)  # BLAS adds rows sooner
        return np.add.reduce(share, axes).reshape(shape)
    return reshaped(total(share, axes=axes, keepdims=False), shape)


@lru_cache(maxsize=1024)
def _stretched(wide: Shape, shape: Shape) -> Shape:
    added = len(wide) - len(shape)
    return tuple(k for k, n in enumerate(wide) if k < added or n != shape[k - added])


@lru_cache(maxsize=4)
def _ones(n: int) -> Number:
    return np.ones(n)


def flip(x: Number, axis: int) -> Number:
    return take(x, index=along(axis, slice(None, None, -1)))


def _broadcast(x: Number, shape: Shape) -> Number:
    wide = np.empty(shape, getattr(x, "dtype", type(x)))
    wide[...] = x
    return wide


def _take(x: Number, index: Index) -> Number:
    for part in index:
        if isinstance(part, Operand):  # a traced index takes the operation, even on plain numbers
            return part._apply(take, (x,), index=index)
    return np.asarray(x)[index]


def _scatter(*pieces: Number, indices: Sequence[Index], shape: Shape) -> Number:
    whole = np.zeros(shape)
    for index, piece in zip(indices, pieces, strict=True):
        if any(isinstance(part, np.ndarray) for part in index):
            np.add.at(whole, index, piece)  # an entry may be named twice
        else:
            whole[index] += piece
    return whole


class Scattered:
    """An adjoint that is zero outside some indexed pieces, kept as those pieces until it is read.

    Were each piece a whole array, reading n entries one by one would take n² time in reverse.
    """

    __array_ufunc__ = None

    def __init__(self, shape: Shape, index: Index, piece: Number) -> None:
        self.shape = shape
        self._indices = [index]
        self._pieces = [piece]
        self._dense: Number = None
        self.only_at: list[Index] | None = None  # once whole: the indices, if there was no more

    def __add__(self, share: Number) -> "Scattered":
        """Adds in place: only the reverse pass holds one of these."""
        if isinstance(share, Scattered):
            self._indices += share._indices
            self._pieces += share._pieces
        else:
            self._dense = share if self._dense is None else self._dense + share
        return self

    __radd__ = __add__

    def whole(self) -> Number:
        if self._pieces:
            self.only_at = self._indices if self._dense is None else None
            # A traced index takes the operation, even where the pieces are plain.
            first, *rest = self._pieces
            traced = [x for index in self._indices for x in index if isinstance(x, Operand)]
            if traced and not isinstance(first, Operand):
                first = traced[0]._apply(frozen, (first,))
            pieces = scatter(first, *rest, indices=self._indices, shape=self.shape)
            self._dense = pieces if self._dense is None else self._dense + pieces
            self._indices, self._pieces = [], []
        return self._dense


reshape: ArrayOp = ArrayOp(
    "reshape",
    lambda x, shape: np.asarray(x).reshape(shape),
    lambda adjoint, h, x, shape: reshape(adjoint, shape=shape_of(x)),
)
transpose: ArrayOp = ArrayOp(
    "transpose",
    lambda x, axes: np.asarray(x).transpose(axes),
    lambda adjoint, h, x, axes: transpose(adjoint, axes=tuple(map(axes.index, range(len(axes))))),
)
broadcast = ArrayOp("broadcast_to", _broadcast, lambda adjoint, h, x, shape: adjoint)
total = ArrayOp(
    "sum",
    lambda x, axes, keepdims: np.add.reduce(x, axes, float, keepdims=keepdims),
    lambda adjoint, h, x, axes, keepdims: broadcast(
        with_axes_kept(adjoint, x, axes), shape=shape_of(x)
    ),
)
cumsum: ArrayOp = ArrayOp(
    "cumsum",
    lambda x, axis: np.cumsum(x, axis),
    lambda adjoint, h, x, axis: flip(cumsum(flip(adjoint, axis), axis=axis), axis),
)
take: ArrayOp = ArrayOp(
    "index",
    _take,
    lambda adjoint, h, x, index: Scattered(shape_of(x), index, adjoint),
)
scatter: ArrayOp = Variadic(
    "scatter", _scatter, lambda i, adjoint, indices, shape: take(adjoint, index=indices[i])
)
stack = Variadic(
    "stack",
    lambda *parts, axis: np.stack(parts, axis) if shape_of(parts[0]) else np.array(parts),
    lambda i, adjoint, axis: take(adjoint, index=along(axis, i)),
)
concatenate = Variadic(
    "concatenate",
    lambda *parts, axis, bounds: np.concatenate(parts, axis),
    lambda i, adjoint, axis, bounds: take(adjoint, index=along(axis, slice(*bounds[i : i + 2]))),
)
frozen = ArrayOp("frozen", lambda x: x)  # the same numbers, with no derivative
