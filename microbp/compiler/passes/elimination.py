"""Gaussian elimination without branches: pivots are chosen by `where`."""

from functools import lru_cache

import numpy as np

from microbp.arrays import pytree as trees
from microbp.arrays.numpy import reductions, shapes
from microbp.compiler.ir.graph import Graph
from microbp.compiler.trace.instructions import new_trace, signed_log_det
from microbp.compiler.trace.traced import traced
from microbp.engine import table
from microbp.engine.op import Number, Op, Rule
from microbp.ops import linalg
from microbp.ops import shape as moves
from microbp.ops.shape import Shape

_SMALLEST_PIVOT = 1e-12  # of the largest entry in its column


def _columns(row: Number, start: int, stop: int | None = None) -> Number:
    return moves.take(row, index=(..., slice(start, stop)))


def _triangle(a: Number) -> tuple[list[Number], Number]:
    """The rows of `a` after elimination, each from its pivot on, and the sign of the swaps."""
    *batch, n, _ = a.shape
    rows = [moves.take(a, index=(..., k, slice(None))) for k in range(n)]
    done, sign = [], np.ones((*batch, 1))
    while rows:
        top = rows.pop(0)
        for k, row in enumerate(rows):
            swap = abs(_columns(row, 0, 1)) > abs(_columns(top, 0, 1))
            top, rows[k] = table.where(swap, row, top), table.where(swap, top, row)
            sign = table.where(swap, -sign, sign)
        pivot = _columns(top, 0, 1)
        for k, row in enumerate(rows):
            factor = table.where(pivot == 0, 0.0, _columns(row, 0, 1) / pivot)
            rows[k] = _columns(row, 1) - factor * _columns(top, 1)
        done.append(top)
    return done, sign


def solve(a: Number, b: Number) -> Number:
    """NaN where a pivot is lost in rounding, and LAPACK may find the matrix singular."""
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    sides = [shapes.broadcast_to(x, batch + x.shape[-2:]) for x in (a, b)]
    solved: list[Number] = []
    rows = _triangle(shapes.concatenate(sides, -1))[0]
    smallest = _SMALLEST_PIVOT * reductions.max(abs(sides[0]), -2) if rows else None
    for column, row in reversed(list(enumerate(rows))):
        rest = _columns(row, 1 + len(solved))
        for k, known in enumerate(solved, start=1):
            rest = rest - _columns(row, k, k + 1) * known
        pivot = _columns(row, 0, 1)
        is_clear = abs(pivot) > _columns(smallest, column, column + 1)
        solved.insert(0, rest / table.where(is_clear, pivot, np.nan))
    return shapes.stack(solved, -2) if solved else sides[1]


def _factors(a: Number) -> Number:
    """Numbers along a last axis whose product is the determinant."""
    rows, sign = _triangle(a)
    return shapes.concatenate([sign, *(_columns(row, 0, 1) for row in rows)], -1)


def det(a: Number) -> Number:
    return reductions.prod(_factors(a), -1)


def _signed_log_det(a: Number) -> tuple[Number, Number]:
    factors = _factors(a)
    return reductions.prod(table.sign(factors), -1), reductions.sum(table.log(abs(factors)), -1)


WRITTEN_OUT: dict[Op, Rule] = {
    linalg.solve: solve,
    linalg.det: det,
    signed_log_det: _signed_log_det,
}


@lru_cache(maxsize=64)
def expanded(op: Op, *sizes: Shape) -> Graph:
    """One of WRITTEN_OUT, on inputs of these shapes."""
    recorder, inputs = new_trace(*sizes)
    results = trees.flatten(WRITTEN_OUT[op](*inputs))[0]
    return recorder.graph(len(inputs), [traced(y, recorder).place for y in results])
