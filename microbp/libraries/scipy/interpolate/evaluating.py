"""The rules for calling an interpolator. Its constructor is SciPy's own Python, followed."""

import itertools
import math
from typing import Any

import numpy as np
from scipy import interpolate

from microbp import follow
from microbp.arrays.convert import operand
from microbp.engine.op import Number, Operand, chain
from microbp.engine.table import maximum, minimum, where
from microbp.follow.registry import in_place
from microbp.libraries.scipy.interpolate.pieces import (
    column,
    entry,
    interval,
    interval_ending,
    outside_as,
    polynomial,
    spline,
    within,
    wrapped,
)
from microbp.libraries.scipy.lookup import rows
from microbp.libraries.scipy.operands import flat
from microbp.libraries.scipy.refusal import refuse
from microbp.libraries.signatures import resolved
from microbp.ops import shape as moves
from microbp.ops.array_op import ArrayOp
from microbp.ops.shape import Shape, shape_of


def held(owner: Any, name: str) -> Any:
    """An attribute, wherever this version of SciPy keeps it."""
    owner = getattr(owner, "_delegate_to", owner)
    return follow.frozen(getattr(owner, f"_{name}" if hasattr(owner, f"_{name}") else name))


def _laid_out(y: Number, shape: Shape, axis: int) -> Number:
    """A row for each query point, with the points' own axes put at `axis`."""
    y, n = moves.reshaped(y, shape + y.shape[1:]), len(shape)
    order = (*range(n, n + axis), *range(n), *range(n + axis, len(shape_of(y))))
    return moves.transpose(y, axes=order) if axis else y


def _evaluated(owner: Any, function: Any, ends: Any, x: Any, extrapolate: Any) -> Number:
    x = operand(x)
    points = flat(x)
    extrapolate = owner.extrapolate if extrapolate is None else extrapolate
    y = function(wrapped(points, *ends) if extrapolate == "periodic" else points)
    y = y if extrapolate else outside_as(math.nan, y, points, *ends)
    return _laid_out(y, shape_of(x), owner.axis)


def _ppoly_call(self: Any, x: Any, nu: int = 0, extrapolate: Any = None) -> Any:
    if not isinstance(self, interpolate.PPoly):
        return NotImplemented
    c, knots = operand(held(self, "c")), operand(held(self, "x"))
    ends = entry(knots, 0), entry(knots, -1)
    return _evaluated(self, lambda x: polynomial(c, knots, x, nu), ends, x, extrapolate)


def _bspline_call(self: Any, x: Any, nu: int = 0, extrapolate: Any = None) -> Number:
    t, c, k = operand(held(self, "t")), operand(held(self, "c")), self.k
    ends = entry(t, k), entry(t, -k - 1)
    return _evaluated(self, lambda x: spline(t, c, k, x, nu), ends, x, extrapolate)


def _continuous(c: Number, knots: Number, order: int) -> Number:
    """The coefficients, with the lowest ones set so that the derivatives up to `order` meet."""
    parts, widths = list(c), (knots[1:] - knots[:-1])[:, None]
    degree = len(parts) - 1
    for nu in range(order, -1, -1):
        powers = range(nu + 1, degree + 1)
        rises: Number = sum(
            math.comb(p, nu) * parts[degree - p] * widths ** (p - nu) for p in powers
        )
        parts[degree - nu] = np.cumsum(np.concatenate([parts[degree - nu][:1], rises[:-1]]), 0)
    return np.stack(parts)


@in_place
def _fix_continuity(c: Any, x: Any, order: int) -> None:
    follow.store(c, ..., _continuous(operand(follow.frozen(c)), operand(follow.frozen(x)), order))


def _ppoly_integrate(self: Any, a: Any, b: Any, extrapolate: Any = None) -> Number:
    c, knots = operand(held(self, "c")), operand(held(self, "x"))
    tail, c = c.shape[2:], c.reshape(*c.shape[:2], -1)
    raised = c / np.arange(len(c), 0.0, -1)[:, None, None]
    c = _continuous(np.concatenate([raised, np.zeros((1, *c.shape[1:]))]), knots, 0)
    x, ends = np.stack([operand(a), operand(b)]), (entry(knots, 0), entry(knots, -1))
    extrapolate = self.extrapolate if extrapolate is None else extrapolate
    if extrapolate == "periodic":
        turns = np.floor((x - ends[0]) / (ends[1] - ends[0]))[:, None]
        y = polynomial(c, knots, wrapped(x, *ends), 0) + turns * polynomial(c, knots, knots[-1:], 0)
    else:
        y = polynomial(c, knots, x, 0)
        y = y if extrapolate else outside_as(math.nan, y, x, *ends)
    return moves.reshaped(y[1] - y[0], tail)


def _spline_integral(t: Number, c: Number, k: int, a: Any, b: Any, extrapolate: Any) -> Number:
    if extrapolate == "periodic":
        refuse(
            "scipy.interpolate.BSpline.integrate", "has no derivative rule for a periodic spline"
        )
    x, n = np.stack([operand(a), operand(b)]), len(t) - k - 1
    x = x if extrapolate else maximum(entry(t, k), minimum(x, entry(t, n)))
    steps = c[:n] * column((t[k + 1 :] - t[:n]) / (k + 1), c)
    sums = np.concatenate([np.zeros((1, *c.shape[1:])), np.cumsum(steps, 0)])
    y = spline(np.concatenate([t[:1], t, t[-1:]]), sums, k + 1, x, 0)
    return y[1] - y[0]


def _bspline_integrate(self: Any, a: Any, b: Any, extrapolate: Any = None) -> Number:
    t, c = operand(held(self, "t")), operand(held(self, "c"))
    return _spline_integral(
        t, c, self.k, a, b, self.extrapolate if extrapolate is None else extrapolate
    )


def _splint(a: Any, b: Any, tck: Any, full_output: int = 0) -> Any:
    if full_output or np.ndim(tck[1]) != 1:
        return NotImplemented
    return _spline_integral(operand(tck[0]), operand(tck[1]), tck[2], a, b, False)


def _splev(x: Any, tck: Any, der: int = 0, ext: int = 0) -> Any:
    t, c, k, x = operand(tck[0]), operand(tck[1]), tck[2], operand(x)
    if c.ndim > 1:
        return [_splev(x, (t, row, k), der, ext) for row in c]
    points, ends = flat(x), (entry(t, k), entry(t, -k - 1))
    if ext == 2:
        points = within(points, *ends)
    elif ext == 3 and not der:
        points = maximum(ends[0], minimum(points, ends[1]))
    y = spline(t, c, k, points, der)
    return moves.reshaped(outside_as(0.0, y, points, *ends) if ext == 1 else y, shape_of(x))


def _linear(knots: Number, values: Number, x: Number, as_numpy: bool) -> Number:
    """SciPy takes the piece that ends at a knot. `np.interp` takes the knot's own value."""
    find = interval if as_numpy else interval_ending
    pieces = find(knots, x, first=0, last=len(knots) - 2)
    slopes = (values[1:] - values[:-1]) / (knots[1:] - knots[:-1])[:, None]
    gap, slope, start = (
        (x - rows(knots, pieces))[:, None],
        rows(slopes, pieces),
        rows(values, pieces),
    )
    if not as_numpy or not (isinstance(slopes, Operand) or not np.isfinite(slopes).all()):
        return slope * gap + start
    y = chain(gap, slope) + start
    return where((x == entry(knots, -1))[:, None] & (y != y), values[-1], y)


def _step(kind: str, knots: Number, x: Number) -> Number:
    """Which knot's value holds at each x."""
    last = len(knots) - 1
    if kind == "previous":
        return interval(knots, x, first=0, last=last)
    if kind == "next":
        return last - interval(-knots[::-1], where(x == x, -x, -np.inf), first=0, last=last)
    edges = np.concatenate([knots[:1], knots[1:] / 2 + knots[:-1] / 2, knots[-1:]])
    return (interval_ending if kind == "nearest" else interval)(edges, x, first=0, last=last)


def _interp1d_evaluate(self: Any, x_new: Any) -> Any:
    if self._call.__name__ == "_call_nan_spline":
        return NotImplemented
    x, knots = operand(x_new), operand(follow.frozen(self.x))
    ends = entry(knots, 0), entry(knots, -1)
    if self.bounds_error and not self._extrapolate:
        x = within(x, *ends)
    if self._kind == "spline":
        y = _bspline_call(self._spline, x)
    elif self._kind == "linear":
        as_numpy = self._call.__name__ == "_call_linear_np"
        y = _linear(knots, operand(follow.frozen(self._y)), x, as_numpy)
    else:
        y = rows(operand(follow.frozen(self._y)), _step(self._kind, knots, x))
    if self.bounds_error or self._extrapolate:
        return y
    below, above = (
        operand(follow.frozen(v)) for v in (self._fill_value_below, self._fill_value_above)
    )
    return where((x < ends[0])[:, None], below, where((x > ends[1])[:, None], above, y))


def _multilinear(grid: list[Number], values: Number, points: list[Number], nearest: bool) -> Number:
    cells, fractions = [], []
    for knots, x in zip(grid, points, strict=True):
        cells.append(interval(knots, x, first=0, last=len(knots) - 2))
        start = rows(knots, cells[-1])
        fractions.append((x - start) / (rows(knots, cells[-1] + 1) - start))
    strides = [math.prod(values.shape[k + 1 : len(grid)]) for k in range(len(grid))]
    table = values.reshape(-1, *values.shape[len(grid) :])
    first = sum(cell * stride for cell, stride in zip(cells, strides, strict=True))
    if nearest:
        steps = ((part > 0.5) * stride for part, stride in zip(fractions, strides, strict=True))
        return rows(table, first + sum(steps))
    y = 0.0
    for corner in itertools.product((0, 1), repeat=len(grid)):
        weight = math.prod(f if up else 1 - f for f, up in zip(fractions, corner, strict=True))
        y = y + column(weight, table) * rows(table, first + int(np.dot(corner, strides)))
    return y


def _surface_share(adjoint: Number, h: Number, x: Number, surface: Any, nu: Shape) -> Number:
    def by_axis(k: int) -> Number:
        slope = _surface(x, surface=surface, nu=tuple(n + (i == k) for i, n in enumerate(nu)))
        return moves.total(chain(adjoint, slope), axes=tuple(range(1, h.ndim)), keepdims=False)

    return moves.stack(*map(by_axis, range(len(nu))), axis=1)


# A constant tensor-product spline, at points that are the rows of x.
_surface: ArrayOp = ArrayOp(
    "spline_surface", lambda x, surface, nu: surface(x, nu=nu), _surface_share
)


def _coordinates(points: Any, ndim: int | None = None) -> Number:
    """Points with their coordinates along the last axis."""
    if isinstance(points, tuple) and len(points) > 1:
        return np.stack(np.broadcast_arrays(*map(operand, points)), -1)
    x = operand(points[0] if isinstance(points, tuple) else points)
    return x if len(shape_of(x)) > 1 else moves.reshape(x, shape=(-1, ndim or 1))


def _grid_call(self: Any, xi: Any, method: str | None = None, *, nu: Any = None) -> Any:
    grid, values = [operand(x) for x in held(self, "grid")], operand(held(self, "values"))
    method = method or self.method
    xi = _coordinates(xi, len(grid))
    if xi.shape[-1] != len(grid) or min(map(len, grid)) < 2:
        return NotImplemented
    matrix = xi.reshape(-1, len(grid))
    points = [matrix[:, k] for k in range(len(grid))]
    if self.bounds_error:
        points = [within(x, knots[0], knots[-1]) for x, knots in zip(points, grid, strict=True)]
    if method in ("linear", "nearest") and nu is None:
        y = _multilinear(grid, values, points, method == "nearest")
    elif method == self.method and self._spline and not isinstance(values, Operand):
        orders = tuple((0,) * len(grid) if nu is None else nu)
        y = _surface(np.stack(points, 1), surface=self._spline, nu=orders)
    else:
        return NotImplemented
    if not self.bounds_error and self.fill_value is not None:
        for x, knots in zip(points, grid, strict=True):
            y = outside_as(operand(follow.frozen(self.fill_value)), y, x, knots[0], knots[-1])
    if not self.bounds_error and (self.fill_value is not None or method == "nearest"):
        y = where(column(np.isnan(matrix).any(1), y), math.nan, y)
    return moves.reshaped(y, xi.shape[:-1] + y.shape[1:])


def _bivariate_call(self: Any, x: Any, y: Any, dx: int = 0, dy: int = 0, grid: bool = True) -> Any:
    (tx, ty, c), (kx, ky) = self.tck, self.degrees
    c = c.reshape(len(tx) - kx - 1, len(ty) - ky - 1)
    x, y = operand(x), operand(y)
    if grid:
        x, y = flat(x)[:, None], flat(y)
    x, y = maximum(tx[0], minimum(x, tx[-1])), maximum(ty[0], minimum(y, ty[-1]))
    points = np.stack(np.broadcast_arrays(x, y), -1)
    surface = interpolate.NdBSpline((tx, ty), c, (kx, ky))
    z = _surface(points.reshape(-1, 2), surface=surface, nu=(dx, dy))
    return moves.reshaped(z, points.shape[:-1])


RULES = resolved(
    "scipy.interpolate",
    {
        "PPoly.__call__": _ppoly_call,
        "PPoly.integrate": _ppoly_integrate,
        "BSpline.__call__": _bspline_call,
        "BSpline.integrate": _bspline_integrate,
        "interp1d._evaluate": _interp1d_evaluate,
        "RegularGridInterpolator.__call__": _grid_call,
        "BivariateSpline.__call__": _bivariate_call,
        "_rgi._ndim_coords_from_arrays": _coordinates,
        "_ppoly.fix_continuity": _fix_continuity,
        "_fitpack_impl.splev": _splev,
        "_fitpack_impl.splint": _splint,
    },
)
