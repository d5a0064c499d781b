"""Operations that move or add up entries. Each one's rule is another of them, run backwards."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from microbp.ops.op import Number, Op, Shape, shape_of

Index = tuple[Any, ...]


class Variadic(Op):
    """An operation with any number of inputs, and one rule `(i, adjoint, **params)` for all."""

    def share(
        self, i: int, adjoint: Number, h: Number, args: Sequence[Number], params: dict[str, Any]
    ) -> Number:
        return self.rules[0](i, adjoint, **params)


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
        return np.add.reduce(share, axes).reshape(shape)
    return reshaped(total(share, axes=axes, keepdims=False), shape)


@lru_cache(maxsize=1024)
def _stretched(wide: Shape, shape: Shape) -> Shape:
    added = len(wide) - len(shape)
    return tuple(k for k, n in enumerate(wide) if k < added or n != shape[k - added])


def flip(x: Number, axis: int) -> Number:
    return take(x, index=along(axis, slice(None, None, -1)))


def _broadcast(x: Number, shape: Shape) -> Number:
    wide = np.empty(shape, getattr(x, "dtype", type(x)))
    wide[...] = x
    return wide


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

    def __init__(self, shape: Shape, index: Index, piece: Number) -> None:
        self.shape = shape
        self._indices = [index]
        self._pieces = [piece]
        self._dense: Number = None

    def absorb(self, share: Number) -> "Scattered":
        if isinstance(share, Scattered):
            self._indices += share._indices
            self._pieces += share._pieces
        else:
            self._dense = share if self._dense is None else self._dense + share
        return self

    def whole(self) -> Number:
        pieces = scatter(*self._pieces, indices=self._indices, shape=self.shape)
        return pieces if self._dense is None else self._dense + pieces


reshape: Op = Op(
    "reshape",
    lambda x, shape: np.asarray(x).reshape(shape),
    lambda adjoint, h, x, shape: reshape(adjoint, shape=shape_of(x)),
)
transpose: Op = Op(
    "transpose",
    lambda x, axes: np.asarray(x).transpose(axes),
    lambda adjoint, h, x, axes: transpose(adjoint, axes=tuple(map(axes.index, range(len(axes))))),
)
broadcast = Op("broadcast_to", _broadcast, lambda adjoint, h, x, shape: adjoint)
total = Op(
    "sum",
    lambda x, axes, keepdims: np.add.reduce(x, axes, float, keepdims=keepdims),
    lambda adjoint, h, x, axes, keepdims: broadcast(
        with_axes_kept(adjoint, x, axes), shape=shape_of(x)
    ),
)
cumsum: Op = Op(
    "cumsum",
    lambda x, axis: np.cumsum(x, axis),
    lambda adjoint, h, x, axis: flip(cumsum(flip(adjoint, axis), axis=axis), axis),
)
take = Op(
    "index",
    lambda x, index: np.asarray(x)[index],
    lambda adjoint, h, x, index: Scattered(shape_of(x), index, adjoint),
)
scatter: Op = Variadic(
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
frozen = Op("frozen", lambda x: x)  # the same numbers, with no derivative
