"""Batching, as in `vmap`: many adjoints pass through each VJP rule together.

A rule is written for one adjoint. A `Batch` has the shape of one, and holds them all along a first
axis that the rule does not see. Each operation on it becomes an operation on that larger array,
which may itself be plain, a node or traced.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, NoReturn

import numpy as np

from microbp.arrays.methods import Indexable
from microbp.engine.op import Number, Op, Operand, Rule
from microbp.ops import linalg, ranks
from microbp.ops import matmul as products
from microbp.ops import shape as moves
from microbp.ops.kinds import ManyAdjoints
from microbp.ops.shape import Index, Shape, reshaped, shape_of


class AbstractAdjoint(Indexable):
    """What a VJP rule may get in the place of one adjoint. It cannot be read as numbers."""

    __slots__ = ()
    _rank = ranks.ABSTRACT_ADJOINT

    def __array__(self, dtype: Any = None, copy: Any = None) -> NoReturn:
        raise TypeError("this adjoint stands for many")

    __bool__ = __array__


class Batch(AbstractAdjoint, ManyAdjoints):
    """`stacked[k]` is the number that belongs to seed k."""

    __slots__ = ("shape", "stacked")

    def __init__(self, stacked: Number) -> None:
        self.stacked, self.shape = stacked, stacked.shape[1:]

    def _apply(self, op: Op, args: Sequence[Number], **params: Any) -> Number:
        if op.elementwise:
            return Batch(op(*_aligned(args), **params))
        count = self.stacked.shape[0]
        form = FORMS.get(op)
        stacked = form(count, *args, **params) if form else None
        if stacked is None:
            each = ([x.stacked[k] if type(x) is Batch else x for x in args] for k in range(count))
            stacked = moves.stack(*(op(*one, **params) for one in each), axis=0)
        return Batch(stacked)


def stacked_of(x: Number, count: int) -> Number:
    """A batch's array. A number that is the same for every seed is repeated."""
    return x.stacked if type(x) is Batch else moves.broadcast(x, shape=(count, *shape_of(x)))


def _aligned(args: Sequence[Number]) -> list[Number]:
    """The batches' arrays, with axes put in so that nothing broadcasts against the first."""
    ndim = max([len(shape_of(x)) for x in args])
    return [_with_ndim(x, ndim) if type(x) is Batch else x for x in args]


def _with_ndim(x: Batch, ndim: int) -> Number:
    if len(x.shape) == ndim:
        return x.stacked
    return reshaped(x.stacked, (x.stacked.shape[0], *[1] * (ndim - len(x.shape)), *x.shape))


def moved(x: Number, source: int, destination: int) -> Number:
    if source == destination:
        return x
    axes = [k for k in range(len(x.shape)) if k != source]
    axes.insert(destination, source)
    return moves.transpose(x, axes=tuple(axes))


def _after_first(axes: Shape) -> Shape:
    return tuple(k + 1 for k in axes)


def _place_of_batch(index: Index) -> int:
    """Where the first axis ends up in `x[:, *index]`. Arrays that stand apart go before it."""
    if not any(isinstance(part, np.ndarray | Operand) for part in index):
        return 0
    places = [k for k, part in enumerate(index) if isinstance(part, np.ndarray | Operand | int)]
    if places[-1] - places[0] < len(places):
        return 0
    arrays: list[Any] = [part for part in index if isinstance(part, np.ndarray | Operand)]
    return max(1 if part.dtype == bool else part.ndim for part in arrays)


def _take(count: int, x: Batch, index: Index) -> Number:
    return moved(moves.take(x.stacked, index=(slice(None), *index)), _place_of_batch(index), 0)


def _scatter(count: int, *pieces: Number, indices: Sequence[Index], shape: Shape) -> Number:
    stacks = [
        moved(stacked_of(piece, count), 0, _place_of_batch(index))
        for piece, index in zip(pieces, indices, strict=True)
    ]
    wider = [(slice(None), *index) for index in indices]
    return moves.scatter(*stacks, indices=wider, shape=(count, *shape))


def _joined(op: Op, count: int, *parts: Number, axis: int, **params: Any) -> Number:
    return op(*(stacked_of(part, count) for part in parts), axis=axis + 1, **params)


def _product(op: Op, count: int, x: Number, y: Number) -> Number:
    left, right = products.as_matrices(x, y)
    stacks = np.broadcast_shapes(left.shape[:-2], right.shape[:-2])
    rows = x.shape[-2:-1] if len(x.shape) > 1 else ()
    columns = y.shape[-1:] if len(y.shape) > 1 else ()
    # One large product is far quicker than a stack of thin ones.
    if type(right) is not Batch and len(right.shape) == 2:
        result = op(_as_rows(left.stacked), right)
    elif type(left) is not Batch and len(left.shape) == 2 and right.shape[-1] == 1:
        result = op(_as_rows(products.transposed(right.stacked)), products.transposed(left))
    else:
        result = op(*_aligned((left, right)))
    return reshaped(result, (count, *stacks, *rows, *columns))


def _as_rows(x: Number) -> Number:
    return reshaped(x, (math.prod(x.shape[:-1]), x.shape[-1]))


def _as_more_columns(op: Op, count: int, a: Number, b: Number, **params: Any) -> Number:
    """For an `op(a, b)` that treats each column of b alone, so that a is factorised once."""
    if type(a) is Batch or len(b.shape) < 2:
        return None
    wide = moved(b.stacked, 0, len(b.shape))
    solved = op(a, reshaped(wide, (*b.shape[:-1], b.shape[-1] * count)), **params)
    result = reshaped(solved, (*solved.shape[:-1], b.shape[-1], count))
    return moved(result, len(result.shape) - 1, 0)


def _by_sparse_matrix(op: Op, count: int, x: Batch, matrix: Any) -> Number:
    columns = reshaped(moved(x.stacked, 0, 1), (x.shape[0], count * math.prod(x.shape[1:])))
    return moved(reshaped(op(columns, matrix=matrix), (matrix.shape[0], count, *x.shape[1:])), 1, 0)


# From the count of seeds and an operation's arguments to its stacked result. An operation that is
# not here, or whose form gives None, runs once for each seed.
FORMS: dict[Op, Rule] = {
    products.sparse_matmul: partial(_by_sparse_matrix, products.sparse_matmul),
    moves.reshape: lambda count, x, shape: reshaped(x.stacked, (count, *shape)),
    moves.transpose: lambda _, x, axes: moves.transpose(x.stacked, axes=(0, *_after_first(axes))),
    moves.broadcast: lambda count, x, shape: moves.broadcast(
        _with_ndim(x, len(shape)), shape=(count, *shape)
    ),
    moves.total: lambda _, x, axes, keepdims: moves.total(
        x.stacked, axes=_after_first(axes), keepdims=keepdims
    ),
    moves.cumsum: lambda _, x, axis: moves.cumsum(x.stacked, axis=axis + 1),
    moves.take: _take,
    moves.scatter: _scatter,
    moves.stack: partial(_joined, moves.stack),
    moves.concatenate: partial(_joined, moves.concatenate),
    products.matmul: partial(_product, products.matmul),
    products.chain_matmul: partial(_product, products.chain_matmul),
    linalg.solve: partial(_as_more_columns, linalg.solve),
}
