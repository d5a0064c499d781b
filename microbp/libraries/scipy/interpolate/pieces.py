"""Piecewise polynomials, in ops: differentiable in the query points, the values and the knots."""

import math
from typing import Any

import numpy as np

from microbp.engine.op import Number, Op, one
from microbp.engine.table import maximum, minimum, where
from microbp.libraries.scipy.lookup import rows
from microbp.ops import shape as moves
from microbp.ops.array_op import ArrayOp
from microbp.ops.shape import shape_of
from microbp.ops.signal import knots_up_to


def _interval(knots: Number, x: Number, first: int, last: int) -> Number:
    sign = -1.0 if knots[-1] < knots[0] else 1.0
    return np.clip(np.searchsorted(sign * knots, sign * x, "right") - 1, first, last)


def _interval_formula(knots: Number, x: Number, first: int, last: int) -> Number:
    sign = where(knots[-1] < knots[0], -1.0, 1.0)
    count = knots_up_to(sign * x, sign * knots)
    return count if count is NotImplemented else minimum(maximum(count - 1.0, first), last)


interval = ArrayOp("interval", _interval, formula=_interval_formula)


def interval_ending(knots: Number, x: Number, first: int, last: int) -> Number:
    """Like `interval`, but a point on a knot belongs to the piece that ends there."""
    final = knots.shape[0] - 2
    flipped = where(x == x, -x, -np.inf)  # a NaN belongs to the last piece
    return final - interval(-knots[::-1], flipped, first=final - last, last=final - first)


def _within(x: Number, low: Number, high: Number) -> Number:
    if np.any(outside := (x < low) | (x > high)):
        found = np.broadcast_to(x, np.shape(outside))[outside][0]
        raise ValueError(f"the value {found} is outside the interpolation range [{low}, {high}]")
    return x


within = Op("within", _within, one, lambda *numbers: 0.0, lambda *numbers: 0.0)  # x, or an error


def entry(x: Number, k: int) -> Number:
    return moves.take(x, index=(k,))


def column(x: Number, like: Number) -> Number:
    """A vector, shaped to multiply the rows of `like`."""
    return moves.reshaped(x, shape_of(x) + (1,) * (len(shape_of(like)) - 1))


def wrapped(x: Number, start: Number, end: Number) -> Number:
    return start + np.remainder(x - start, end - start)


def outside_as(value: Any, y: Number, x: Number, start: Number, end: Number) -> Number:
    """y, with `value` where x does not lie between the ends."""
    return where(column((x - start) * (end - x) >= 0, y), y, value)


def polynomial(c: Number, knots: Number, x: Number, nu: int) -> Number:
    """Derivative `nu` of Σ c[m, i] (x − knots[i])ᵏ⁻ᵐ on piece i, with a row for each x."""
    pieces = interval(knots, x, first=0, last=knots.shape[0] - 2)
    found = rows(np.moveaxis(c, 1, 0), pieces)
    y = np.zeros(x.shape + c.shape[2:])
    gap, degree = column(x - rows(knots, pieces), y), c.shape[0] - 1
    for m in range(degree - nu + 1):
        term = moves.take(found, index=(slice(None), m))
        term = term * float(math.perm(degree - m, nu)) if nu else term
        y = y * gap + term if m else term
    return y


def basis(t: Number, k: int, x: Number, nu: int) -> tuple[Number, Number]:
    """The k + 1 B-splines that are not 0 at each x, and their numbers, by de Boor's recurrence."""
    pieces = interval(t, x, first=k, last=t.shape[0] - k - 2)[:, None]
    near = rows(t, pieces + np.arange(1.0 - k, k + 1))
    x, splines = moves.reshape(x, shape=(*x.shape, 1)), np.ones((*x.shape, 1)) * (nu <= k)
    for j in range(1, k + 1):
        left, right = near[:, k - j : k], near[:, k : k + j]
        scaled = splines / (right - left)
        falls, rises = (right - x, x - left) if j <= k - nu else (-float(j), float(j))
        edge = np.zeros(x.shape)
        splines = np.hstack([scaled * falls, edge]) + np.hstack([edge, scaled * rises])
    return splines, pieces + np.arange(-k, 1.0)


def spline(t: Number, c: Number, k: int, x: Number, nu: int) -> Number:
    splines, numbers = basis(t, k, x, nu)
    weights = moves.reshaped(splines, splines.shape + (1,) * (c.ndim - 1))
    return moves.total(weights * rows(c, numbers), axes=(1,), keepdims=False)
