"""The loop that formulas for native code may use, and the linear solvers written with it."""

import math
from collections.abc import Sequence

import numpy as np

from microbp.engine.op import Number
from microbp.engine.table import where
from microbp.ops import shape as moves
from microbp.ops.array_op import ArrayOp

_MOST_ROWS, _MOST_COLUMNS = 47, 64
_SMALLEST_PIVOT = 1e-8  # of the largest; nearer to singular, LAPACK's own verdict counts

# `loop(*first states, *sequences, step=, states=)`, on traced arrays only. The step maps the states
# and a row of each sequence to the next states and more rows. It gives the last states, and stacks.
loop = ArrayOp("loop", NotImplementedError)


def eliminated(a: Number, b: Number) -> Number:
    """`solve`, by Gauss and Jordan with partial pivoting. Masks choose the rows, and none moves."""
    if a.ndim != 2 or b.ndim != 2 or len(a) > _MOST_ROWS or b.shape[1] > _MOST_COLUMNS:
        return NotImplemented
    n, width = len(a), len(a) + b.shape[1]
    numbers = np.arange(float(n))

    def step(rows: Number, unused: Number, unit: Number) -> Sequence[Number]:
        column = rows @ unit
        sizes = where(unused, abs(column), -1.0)
        chosen = where(where(sizes == sizes.max(), numbers, math.inf).min() == numbers, 1.0, 0.0)
        pivot = chosen @ column
        row = chosen @ rows / pivot
        rows = where(chosen[:, None], row, rows - column[:, None] * row)
        return rows, unused - chosen, chosen, abs(pivot)

    both = moves.concatenate(a, b, axis=1, bounds=(0, n, width))
    rows, _, order, pivots = loop(both, np.ones(n), np.eye(n, width), step=step, states=2)
    return order @ rows[:, n:] * where(pivots.min() > _SMALLEST_PIVOT * pivots.max(), 1.0, math.nan)


def _down(ratio: Number, y: Number, low: Number, middle: Number, up: Number, b: Number) -> Number:
    pivot = middle - low * ratio
    ratio, y = up / pivot, (b - low * y) / pivot
    return ratio, y, ratio, y, pivot


def _up(x: Number, ratio: Number, y: Number) -> Number:
    return (y - ratio * x,) * 2


def tridiagonal(bands: Number, b: Number, above: int) -> Number:
    """`solve_banded`, by Thomas's algorithm. NaN if pivoting would have mattered."""
    if above != 1 or len(bands) != 3 or b.ndim != 2 or not 1 < len(b) == bands.shape[1]:
        return NotImplemented
    n, zero, none = len(b), np.zeros(1), np.zeros(b.shape[1])
    low = moves.concatenate(zero, bands[2, :-1], axis=0, bounds=(0, 1, n))
    up = moves.concatenate(bands[0, 1:], zero, axis=0, bounds=(0, n - 1, n))
    _, _, ratios, ys, pivots = loop(0.0, none, low, bands[1], up, b, step=_down, states=2)
    x = loop(none, ratios[::-1], ys[::-1], step=_up, states=1)[1][::-1]
    grows = abs(bands[1] - pivots) > 4 * abs(bands[1])  # else |L||U| is within 9|A|: it is stable
    return x * where(grows.sum() == 0, 1.0, math.nan)
