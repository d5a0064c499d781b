"""Operations on whole arrays, as operations on single numbers."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np

from microbp.arrays.ops import linalg, moves, products, reductions
from microbp.arrays.shape import Shape
from microbp.compiler import elimination
from microbp.compiler.tape import ADD_TERM, NOTHING, Tape, check_size
from microbp.engine import table
from microbp.engine.op import Op, chain

Places = Any  # an integer array, or one integer
_ABREAST = 4  # entries of a matrix product that are summed side by side, to overlap their steps


def _reserve(tape: Tape, operations: int) -> None:
    check_size(len(tape.instructions) + operations)


def _array(places: Sequence[int], shape: Shape) -> Places:
    return np.array(places, np.int64).reshape(shape)


def elementwise(tape: Tape, op: Op, *inputs: Places) -> Places:
    shape = np.broadcast_shapes(*map(np.shape, inputs))
    _reserve(tape, math.prod(shape))
    columns = (np.broadcast_to(x, shape).ravel().tolist() for x in inputs)
    return _array([tape.record(op, entry) for entry in zip(*columns, strict=True)], shape)


def _moved(op: Op, tape: Tape, *inputs: Places, **params: Any) -> Places:
    if op is moves.broadcast:
        check_size(math.prod(params["shape"]))
    return op.kernel(*inputs, **params)


def _reduced(
    op: Op, empty: float | None, tape: Tape, x: Places, axes: Shape, keepdims: bool
) -> Places:
    x = np.asarray(x)
    _reserve(tape, x.size)
    shape = reductions.reduced_shape(x, axes, keepdims)
    count = math.prod(x.shape[k] for k in axes)
    if not count:
        if empty is None:
            raise ValueError(f"the {op.name} of no entries does not exist")
        return np.full(shape, tape.constant(empty))
    rows = np.moveaxis(x, axes, range(len(axes))).reshape(count, math.prod(shape))
    if op is table.multiply:  # in NumPy's order, so that the same products overflow
        return _running(op, tape, rows, 0)[-1].reshape(shape)
    while len(rows) > 1:  # in pairs, which is more accurate and lets the processor overlap them
        even = len(rows) // 2 * 2
        rows = np.concatenate([elementwise(tape, op, rows[0:even:2], rows[1:even:2]), rows[even:]])
    return elementwise(tape, table.copy, rows.reshape(shape))


def _running(op: Op, tape: Tape, x: Places, axis: int) -> Places:
    _reserve(tape, x.size)
    moved = np.moveaxis(x, axis, -1)
    places = [
        place
        for line in moved.reshape(math.prod(moved.shape[:-1]), x.shape[axis]).tolist()
        for place in accumulate(line, lambda so_far, entry: tape.record(op, (so_far, entry)))
    ]
    return np.moveaxis(_array(places, moved.shape), -1, axis)


def _scatter(tape: Tape, *pieces: Places, indices: Sequence[moves.Index], shape: Shape) -> Places:
    check_size(math.prod(shape))
    positions = np.arange(math.prod(shape)).reshape(shape)
    whole = [NOTHING] * positions.size
    for index, piece in zip(indices, pieces, strict=True):
        for k, x in zip(positions[index].ravel().tolist(), np.ravel(piece).tolist(), strict=True):
            whole[k] = tape.record(table.add, (whole[k], x))
    return _array(whole, shape)


def _matmul(times: Op, tape: Tape, x: Places, y: Places) -> Places:
    left, right = products.as_matrices(x, y)
    batch = np.broadcast_shapes(left.shape[:-2], right.shape[:-2])
    shape = batch + x.shape[-2:-1] + (y.shape[-1:] if y.ndim > 1 else ())
    _reserve(tape, math.prod(shape) * (2 * x.shape[-1] - 1))
    left, right = (np.broadcast_to(side, batch + side.shape[-2:]) for side in (left, right))
    places = []
    for k in np.ndindex(batch):
        columns = right[k].T.tolist()
        for row in left[k].tolist():
            for first in range(0, len(columns), _ABREAST):
                group = columns[first : first + _ABREAST]
                totals = [NOTHING] * len(group)
                for entry, *others in zip(row, *group, strict=True):
                    for j, other in enumerate(others):
                        term = tape.record(times, (entry, other))
                        totals[j] = tape.record(ADD_TERM, (totals[j], term))
                places += totals
    return _array(places, shape)


_MOVES = moves.reshape, moves.transpose, moves.broadcast, moves.take, moves.stack, moves.concatenate

# These receive the tape and the places of their inputs, and return places.
ON_PLACES: dict[Op, Callable[..., Places]] = {
    **{op: partial(_moved, op) for op in (*_MOVES, moves.frozen)},
    moves.total: partial(_reduced, table.add, 0.0),
    reductions.product: partial(_reduced, table.multiply, 1.0),
    reductions.largest: partial(_reduced, table.maximum, None),
    reductions.smallest: partial(_reduced, table.minimum, None),
    moves.cumsum: partial(_running, table.add),
    moves.scatter: _scatter,
    products.matmul: partial(_matmul, table.multiply),
    products.chain_matmul: partial(_matmul, chain),
}

# These are written with other operations, and run on traced arrays.
REWRITTEN: dict[Op, Callable[..., Any]] = {
    **{op: op.kernel for op in (reductions.norm, reductions.logsumexp, reductions.softmax)},
    linalg.solve: elimination.solve,
    linalg.det: elimination.det,
    linalg.log_det: elimination.log_det,
    linalg.det_sign: elimination.det_sign,
    linalg.is_regular: lambda a: False,  # not known in advance, so take the way that always works
}
