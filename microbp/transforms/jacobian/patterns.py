"""Sparsity patterns as abstract adjoints: which rows of a Jacobian reach which entries."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from microbp.engine.op import Number, Op, Rule
from microbp.ops import linalg
from microbp.ops import matmul as products
from microbp.ops import shape as moves
from microbp.ops import signal as signals
from microbp.ops.shape import Index, Shape, along, shape_of
from microbp.transforms.jacobian.batching import AbstractAdjoint
from microbp.transforms.jacobian.passes import Integers

_NO_KEYS = np.zeros(0, np.int64)


class TooDense(ValueError):
    """A pattern has outgrown its limit."""


class PatternSpace:
    """What the patterns of one pass share: the Jacobian's height, and a limit on their size."""

    def __init__(self, rows: int, most: int) -> None:
        self.rows, self.most = max(rows, 1), most
        self._numbers = _NO_KEYS

    def numbered(self, shape: Shape) -> Integers:
        """Each entry's number. This is a view, so that picking a few costs little."""
        if (size := math.prod(shape)) > len(self._numbers):
            self._numbers = np.arange(size)
        return self._numbers[:size].reshape(shape)

    def union(self, shape: Shape, parts: Sequence[Integers]) -> "Pattern":
        keys = np.concatenate([_NO_KEYS, *parts])
        keys.sort(kind="stable")  # which merges runs that are sorted already
        first = np.ones(len(keys), bool)
        np.not_equal(keys[1:], keys[:-1], out=first[1:])
        return Pattern(self, shape, keys[first])


class Pattern(AbstractAdjoint):
    """For each entry of an adjoint, the Jacobian's rows that reach it: `entry * rows + row`."""

    __slots__ = ("keys", "shape", "space")

    def __init__(self, space: PatternSpace, shape: Shape, keys: Integers) -> None:
        self.space, self.shape, self.keys = space, shape, keys

    def _apply(self, op: Op, args: Sequence[Number], **params: Any) -> Number:
        if not op.elementwise:
            if (form := FORMS.get(op)) is None:
                raise TypeError(f"{op.name} has no pattern")
            return form(self.space, *args, **params)
        shape = np.broadcast_shapes(*map(shape_of, args))
        return self.space.union(shape, [x.widened(shape).keys for x in args if type(x) is Pattern])

    def picked(self, sources: Integers) -> "Pattern":
        """The pattern of an array whose entries are those numbered `sources` here."""
        rows, flat = self.space.rows, np.ravel(sources)
        starts = np.searchsorted(self.keys, flat * rows)
        counts = np.searchsorted(self.keys, (flat + 1) * rows) - starts
        if (total := int(counts.sum())) > self.space.most:
            raise TooDense
        places = np.repeat(starts - counts.cumsum() + counts, counts) + np.arange(total)
        shifts = np.repeat((np.arange(len(flat)) - flat) * rows, counts)
        return Pattern(self.space, np.shape(sources), self.keys[places] + shifts)

    def sent(self, targets: Integers) -> Integers:
        """The keys, once each entry has gone to the one that `targets` names for it."""
        entries, rows = np.divmod(self.keys, self.space.rows)
        keys: Integers = np.broadcast_to(targets, self.shape).flat[entries] * self.space.rows
        return keys + rows

    def widened(self, shape: Shape) -> "Pattern":
        if shape == self.shape:
            return self
        return self.picked(np.broadcast_to(self.space.numbered(self.shape), shape))

    def only_where(self, mask: Any) -> "Pattern":
        kept = np.broadcast_to(mask, self.shape).flat[self.keys // self.space.rows]
        return Pattern(self.space, self.shape, self.keys[kept])

    def mixed(self, axis: int, shape: Shape) -> "Pattern":
        """The pattern of a result of this shape, which draws on all the entries along an axis."""
        return _total(self.space, self, (axis % len(self.shape),), True).widened(shape)


def _rearranged(op: Op, space: PatternSpace, x: Pattern, **params: Any) -> Pattern:
    return x.picked(op.kernel(space.numbered(x.shape), **params))


def _reshape(space: PatternSpace, x: Pattern, shape: Shape) -> Pattern:
    return Pattern(space, space.numbered(x.shape).reshape(shape).shape, x.keys)


def _total(space: PatternSpace, x: Pattern, axes: Shape, keepdims: bool) -> Pattern:
    kept = tuple(1 if k in axes else n for k, n in enumerate(x.shape))
    shape = kept if keepdims else tuple(n for k, n in enumerate(x.shape) if k not in axes)
    return space.union(shape, [x.sent(space.numbered(kept))])


def _scatter(
    space: PatternSpace, *pieces: Number, indices: Sequence[Index], shape: Shape
) -> Pattern:
    numbers, parts = space.numbered(shape), []
    for piece, index in zip(pieces, indices, strict=True):
        if type(piece) is Pattern:
            targets = numbers[index]
            parts.append(piece.widened(np.shape(targets)).sent(targets))
    return space.union(shape, parts)


def _stack(space: PatternSpace, *parts: Number, axis: int) -> Pattern:
    shape = (*shape_of(parts[0])[:axis], len(parts), *shape_of(parts[0])[axis:])
    indices = [along(axis, k) for k in range(len(parts))]
    return _scatter(space, *parts, indices=indices, shape=shape)


def _concatenate(space: PatternSpace, *parts: Number, axis: int, bounds: Shape) -> Pattern:
    shape = (*parts[0].shape[:axis], bounds[-1], *parts[0].shape[axis + 1 :])
    indices = [along(axis, slice(*bounds[k : k + 2])) for k in range(len(parts))]
    return _scatter(space, *parts, indices=indices, shape=shape)


def _cumsum(space: PatternSpace, x: Pattern, axis: int) -> Pattern:
    indices = [along(axis, slice(None))]
    for span in (2**k for k in range((x.shape[axis] - 1).bit_length())):
        earlier = x[along(axis, slice(-span))]
        later = [*indices, along(axis, slice(span, None))]
        x = _scatter(space, x, earlier, indices=later, shape=x.shape)
    return x


def _product(space: PatternSpace, x: Number, y: Number) -> Pattern:
    """Of two stacks of matrices, one a pattern. The other is booleans if its zeros will stay."""
    if min(len(x.shape), len(y.shape)) < 2:
        left, right = products.as_matrices(x, y)
        *stacks, rows, columns = (result := _product(space, left, right)).shape
        kept = [rows] * (len(x.shape) > 1) + [columns] * (len(y.shape) > 1)
        return _reshape(space, result, (*stacks, *kept))
    if type(x) is not Pattern:
        flipped = _product(space, products.transposed(y), products.transposed(x))
        return products.transposed(flipped)  # type: ignore[no-any-return]
    shape = (*np.broadcast_shapes(x.shape[:-2], y.shape[:-2]), x.shape[-2], y.shape[-1])
    if type(y) is np.ndarray and y.dtype == bool and y.ndim == 2 and not y.all():
        # The terms are listed one by one, unless they are many more than a full result's keys.
        terms = y.sum(axis=1)[x.keys // space.rows % len(y)].sum()
        if terms <= min(space.most, 4 * math.prod(shape) * space.rows):
            inner, outer = np.nonzero(y)
            return _scatter(space, x[..., inner], indices=[(..., outer)], shape=shape)
    return x.mixed(-1, shape)


def _solved(space: PatternSpace, a: Number, b: Pattern, **params: Any) -> Pattern:
    """For an `op(a, b)` that treats each column of b alone."""
    return b.mixed(-2, (*np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), *b.shape[-2:]))


def _by_sparse_matrix(op: Op, space: PatternSpace, x: Pattern, matrix: Any) -> Pattern:
    entries, shape = matrix.tocoo(), (matrix.shape[0], *x.shape[1:])
    return _scatter(space, x[entries.col], indices=[(entries.row,)], shape=shape)


def _convolved(space: PatternSpace, x: Pattern, y: Number, full: bool, chained: bool) -> Pattern:
    n, m = x.shape[0], y.shape[0]
    if n * m > space.most:
        raise TooDense
    places = np.add.outer(np.arange(m), np.arange(n))
    every = _scatter(space, x, indices=[(places,)], shape=(n + m - 1,))
    return every if full else every.picked(np.arange(min(n, m) - 1, max(n, m)))


# A rule that uses an operation which is not here is taken to link every entry with every other.
FORMS: dict[Op, Rule] = {
    products.sparse_matmul: partial(_by_sparse_matrix, products.sparse_matmul),
    signals.convolve: _convolved,
    moves.reshape: _reshape,
    moves.transpose: partial(_rearranged, moves.transpose),
    moves.take: partial(_rearranged, moves.take),
    moves.broadcast: lambda _, x, shape: x.widened(shape),
    moves.total: _total,
    moves.cumsum: _cumsum,
    moves.scatter: _scatter,
    moves.stack: _stack,
    moves.concatenate: _concatenate,
    products.matmul: _product,
    products.chain_matmul: _product,
    linalg.solve: _solved,
}
