"""The rules for making a B-spline: its coefficients solve a linear system in the values."""

from typing import Any

import numpy as np
from scipy import interpolate

from microbp import follow
from microbp.arrays.convert import operand
from microbp.engine.op import Number, Operand
from microbp.libraries.scipy.interpolate.pieces import basis
from microbp.libraries.scipy.refusal import refuse
from microbp.libraries.scipy.sparse.matrix import Sparse
from microbp.libraries.signatures import by_name, resolved
from microbp.ops import shape as moves

_ENDS = {"natural": [(2, 0.0)], "clamped": [(1, 0.0)], "not-a-knot": [], None: []}


def _knots(x: Number, k: int, inner: Number = None) -> Number:
    """Without `inner`, the knots by which the spline has one coefficient for each point."""
    if inner is None:
        sites = x[1:-1] if k % 2 else (x[1:] + x[:-1]) / 2
        inner = sites[k // 2 : len(sites) - k // 2]
    return np.concatenate([x[[0] * (k + 1)], inner, x[[-1] * (k + 1)]])


def _matrix(t: Number, k: int, conditions: list[tuple[Number, int]]) -> Sparse:
    """A row for each point at which the spline, or one of its derivatives, is known."""
    splines, numbers = map(
        np.concatenate, zip(*(basis(t, k, x, nu) for x, nu in conditions), strict=True)
    )
    columns, shape = np.asarray(numbers.astype(int)).ravel(), (len(splines), len(t) - k - 1)
    return Sparse(splines.ravel(), np.repeat(np.arange(shape[0]), k + 1), columns, shape)


def _increasing(x: Any) -> Number:
    x = operand(x)
    if np.ndim(x) != 1 or not np.all(x[1:] > x[:-1]):
        raise ValueError("x must be a strictly increasing sequence")
    return x


def _as_spline(t: Number, c: Number, k: int, **options: Any) -> Any:
    return follow.run(interpolate.BSpline.construct_fast, (t, c, k), options)


def _periodic(x: Number, y: Number, k: int, axis: int) -> Any:
    if isinstance(x, Operand):
        refuse("scipy.interpolate.make_interp_spline", "has no rule for the x of a periodic spline")
    if not np.allclose(y[0], y[-1], atol=1e-15):
        raise ValueError("the first and last points of a periodic spline must match")
    units = np.eye(len(x) - 1)[np.arange(len(x)) % (len(x) - 1)]
    each = interpolate.make_interp_spline(x, units, k, bc_type="periodic")
    c = np.tensordot(each.c, y[:-1], 1)
    return _as_spline(each.t, c, k, extrapolate=each.extrapolate, axis=axis)


def _make_interp_spline(
    x: Any, y: Any, k: int = 3, t: Any = None, bc_type: Any = None, axis: int = 0, **options: Any
) -> Any:
    x, y = _increasing(x), operand(y)
    axis %= y.ndim
    y = np.moveaxis(y, axis, 0)
    if k == 0 or len(x) != len(y):
        return NotImplemented
    if isinstance(bc_type, str) and bc_type == "periodic":
        return _periodic(x, y, k, axis)
    ends = [bc_type] * 2 if bc_type is None or isinstance(bc_type, str) else bc_type
    left, right = (_ENDS[end] if end is None or isinstance(end, str) else end for end in ends)
    t = _knots(x, k, x[1:-1] if left or right else None) if t is None else operand(t)
    conditions = [(x, 0), *((x[:1], nu) for nu, _ in left), *((x[-1:], nu) for nu, _ in right)]
    given = [moves.broadcast(operand(v), shape=(1, *y.shape[1:])) for _, v in (*left, *right)]
    matrix, known = _matrix(t, k, conditions), np.concatenate([y, *given])
    if matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"a spline with {matrix.shape[1]} coefficients needs as many conditions")
    c = matrix.solve(known.reshape(len(known), -1))
    return _as_spline(t, c.reshape(known.shape), k, axis=axis)


def _least_squares(x: Number, y: Number, t: Number, k: int, w: Any) -> Number:
    weights = operand(np.ones(len(x)) if w is None else w)[:, None]
    design = _matrix(t, k, [(x, 0)]).toarray() * weights
    c = np.linalg.lstsq(design, y.reshape(len(y), -1) * weights)[0]
    return c.reshape(-1, *y.shape[1:])


def _make_lsq_spline(
    x: Any, y: Any, t: Any, k: int = 3, w: Any = None, axis: int = 0, **options: Any
) -> Any:
    y, t = operand(y), operand(t)
    c = _least_squares(operand(x), np.moveaxis(y, axis, 0), t, k, w)
    return _as_spline(t, c, k, axis=axis % y.ndim)


def _splrep(
    x: Any, y: Any, w: Any = None, k: int = 3, task: int = 0, t: Any = None, **options: Any
) -> Any:
    if task not in (0, -1):
        refuse("scipy.interpolate.splrep", "has no derivative rule with `task=1`")
    smoothing = options.get("s") if options.get("s") is not None else w is not None
    unusual = any(options.get(name) for name in ("per", "full_output"))
    if (
        unusual
        or any(options.get(end) is not None for end in ("xb", "xe"))
        or (smoothing and t is None)
    ):
        refuse(
            "scipy.interpolate.splrep",
            "has a derivative rule for a spline that interpolates (s=0) or has given knots, on "
            "the span of x. With s > 0 the knots jump as the values change",
        )
    x, y = _increasing(x), operand(y)
    knots = _knots(x, k, None if t is None else operand(t))
    c = _matrix(knots, k, [(x, 0)]).solve(y) if t is None else _least_squares(x, y, knots, k, w)
    return knots, np.concatenate([c, np.zeros(k + 1)]), k


def _start(self: Any, ext: Any = 0, bbox: Any = (None, None), **options: Any) -> None:
    """The constructor of a UnivariateSpline, of any of the three kinds."""
    is_smoothing = type(self).__init__ is interpolate.UnivariateSpline.__init__
    options = {"s": 1 if is_smoothing else 0} | {k: v for k, v in options.items() if v is not None}
    tck = follow.thawed(_splrep(xb=bbox[0], xe=bbox[1], **options))
    made = interpolate.UnivariateSpline._from_tck(tck)
    vars(self).update(vars(made), ext=_EXTENSIONS.get(ext, ext))


_EXTENSIONS = {"extrapolate": 0, "zeros": 1, "raise": 2, "const": 3}
_KINDS = ["UnivariateSpline", "InterpolatedUnivariateSpline", "LSQUnivariateSpline"]
RULES = by_name(
    {
        interpolate.make_interp_spline: _make_interp_spline,
        interpolate.make_lsq_spline: _make_lsq_spline,
        **resolved("scipy.interpolate", {"_fitpack_impl.splrep": _splrep}),
        **{getattr(interpolate, kind).__init__: _start for kind in _KINDS},
    },
    known="check_finite full_output k method per quiet s t w x xb xe y",
)
