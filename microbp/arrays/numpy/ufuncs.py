"""The ufuncs and their methods, and NumPy's other functions that work entry by entry."""

import functools
import itertools
import math
from functools import partial
from typing import Any

import numpy as np

from microbp.arrays.convert import Axis, axes_of, numeric, operand, unconverted
from microbp.arrays.numpy import elementwise, products, reductions, shapes
from microbp.arrays.numpy.queries import ask, ask_with, at_zero, report_ties
from microbp.arrays.numpy.registry import Function, Rules
from microbp.engine import table
from microbp.engine.op import Number, Op
from microbp.ops import elementwise as rows
from microbp.ops import pairs
from microbp.ops import shape as moves
from microbp.ops.errors import NoRule
from microbp.ops.events import report_decision
from microbp.ops.reductions import running
from microbp.ops.shape import shape_of

RULES = Rules()
_LN2 = math.log(2)
_OF_INTEGERS = np.left_shift, np.right_shift, np.gcd, np.lcm, np.bitwise_count


def is_nan(x: Number) -> Number:
    return table.not_equal(x, x)


def _is_infinite(x: Number) -> Number:
    if pairs.is_complex(x):
        return table.logical_or(_is_infinite(x.real), _is_infinite(x.imag))
    return table.equal(table.absolute(moves.frozen(x)), math.inf)


def _is_finite(x: Number) -> Number:
    if pairs.is_complex(x):
        return table.logical_and(_is_finite(x.real), _is_finite(x.imag))
    return table.less(table.absolute(moves.frozen(x)), math.inf)


def _skipping_nan(extreme: Op, x: Number, y: Number) -> Number:
    return extreme(table.where(is_nan(x), y, x), table.where(is_nan(y), x, y))


def _ldexp(x: Number, n: Number) -> Number:
    half = rows.trunc(n / 2)  # 2ⁿ alone could overflow
    return x * rows.exp2(half) * rows.exp2(n - half)


def _frexp(x: Number) -> tuple[Number, Any]:
    exponent = ask(_exponent, x)
    return _ldexp(x, -numeric(exponent)), exponent


def _exponent(x: Any) -> Any:
    return np.frexp(x)[1]


def _bitwise(ufunc: np.ufunc, of_masks: Op | None, *args: Number) -> Number:
    """As in `mask & (x > 0)` or `np.argmax(x) >> 1`, where x is traced."""
    given = list(map(unconverted, args))
    kinds = {x.dtype.kind if hasattr(x, "dtype") else np.asarray(x).dtype.kind for x in given}
    if "f" not in kinds and (of_masks is None or kinds != {"b"}):
        return ask_with(ufunc, given, {}, as_floats="")
    if of_masks is None:
        raise TypeError(f"{ufunc.__name__} takes integers, and nodes hold floats")
    return of_masks(*args)


# By name, so that SciPy's need no import. An op whose kernel is a ufunc is that ufunc's rule.
UFUNCS: dict[str, Function] = {
    op.kernel.__name__: op
    for op in (*vars(table).values(), *vars(rows).values())
    if isinstance(op, Op) and isinstance(op.kernel, np.ufunc)
}
UFUNCS.update(
    products.UFUNCS,
    expit=table.sigmoid,
    fabs=table.absolute,
    float_power=table.power,
    reciprocal=lambda x: table.divide(1.0, x),
    conjugate=lambda x: pairs.conjugate(table.copy(x)),
    logaddexp2=lambda x, y: table.logaddexp(x * _LN2, y * _LN2) / _LN2,
    fmax=partial(_skipping_nan, table.maximum),
    fmin=partial(_skipping_nan, table.minimum),
    clip=elementwise.clip,
    ldexp=_ldexp,
    frexp=_frexp,
    modf=lambda x: (table.where(_is_infinite(x), 0.0, x - rows.trunc(x)), rows.trunc(x)),
    divmod=lambda x, y: (rows.floor_divide(x, y), rows.remainder(x, y)),
    isnan=is_nan,
    isinf=_is_infinite,
    isfinite=_is_finite,
    bitwise_and=partial(_bitwise, np.bitwise_and, table.logical_and),
    bitwise_or=partial(_bitwise, np.bitwise_or, table.logical_or),
    bitwise_xor=partial(_bitwise, np.bitwise_xor, table.logical_xor),
    invert=partial(_bitwise, np.invert, table.logical_not),
    **{f.__name__: partial(_bitwise, f, None) for f in _OF_INTEGERS},
    **dict.fromkeys(["radians", "deg2rad"], lambda x: x * (math.pi / 180)),
    **dict.fromkeys(["degrees", "rad2deg"], lambda x: x * (180 / math.pi)),
)


@RULES.of("astype")
def converted(x: Any, dtype: Any) -> Any:
    x, dtype = numeric(x), np.dtype(dtype)
    if dtype == np.complex128:
        return pairs.as_complex(table.copy(x))
    if dtype.kind == "b":
        report_ties(at_zero, x)
        return ask(np.not_equal, x, 0.0)
    x = pairs.real_part(x)
    if dtype in (np.float64, np.longdouble):
        return table.copy(x)
    if dtype.kind not in "iu":
        raise TypeError(f"nodes hold float64, not {dtype}; convert .data instead")
    report_ties(lambda x: x == np.trunc(x), x)
    numbers = moves.frozen(x)
    answer = (np.float64(numbers) if type(numbers) is float else numbers).astype(dtype)
    report_decision(answer, [x])
    return answer


@RULES.of("round around")
def _round(x: Any, decimals: int = 0) -> Number:
    scale = 10.0 ** abs(decimals)
    if decimals < 0:
        return rows.rint(numeric(x) / scale) * scale
    return rows.rint(numeric(x) * scale) / scale


def rounded(x: Any, digits: int) -> Number:
    """Python's `round`, which goes by the exact decimal value where NumPy's scales."""
    near = _round(x, digits)
    if shape_of(x):
        return near
    exact = ask(_round_exactly, x, digits)
    return table.where(table.equal(near, exact), near, rows.floor(x) * 0.0 + exact)


def _round_exactly(x: Any, digits: int) -> float:
    return round(float(x), digits)


@RULES.of("where")
def _where(condition: Any, x: Any = None, y: Any = None, /) -> Any:
    if x is None and y is None:
        report_ties(at_zero, condition)
        return ask(np.nonzero, condition)
    return elementwise.where(condition, numeric(x), numeric(y))


@RULES.of("clip")
def _clip(x: Any, min: Any = None, max: Any = None) -> Number:
    return elementwise.clip(x, min, max)


@RULES.of("select")
def _select(conditions: Any, choices: Any, default: Any = 0) -> Number:
    if len(conditions) != len(choices) or not len(choices):
        raise ValueError("select needs as many choices as conditions, and at least one")
    result = numeric(default)
    for condition, choice in reversed([*zip(conditions, choices, strict=True)]):
        result = elementwise.where(condition, numeric(choice), result)
    return result


@RULES.of("nan_to_num")
def _nan_to_num(
    x: Any, copy: Any = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Any:
    if not copy:
        raise NoRule("numpy.nan_to_num with copy=False")
    x, most = numeric(x), float(np.finfo(float).max)
    if pairs.is_complex(x):
        return pairs.paired(*(_nan_to_num(p, True, nan, posinf, neginf) for p in (x.real, x.imag)))
    result = table.where(is_nan(x), operand(nan), x)
    for infinity, given in ((math.inf, posinf), (-math.inf, neginf)):
        finite = math.copysign(most, infinity) if given is None else operand(given)
        result = table.where(table.equal(x, infinity), finite, result)
    return result


@RULES.of("angle")
def _angle(z: Any, deg: bool = False) -> Number:
    z = numeric(z)
    angle = table.arctan2(pairs.imaginary_part(z), pairs.real_part(z))
    return angle * (180 / math.pi) if deg else angle


@RULES.of("real_if_close")
def _real_if_close(z: Any, tol: float = 100) -> Number:
    if not pairs.is_complex(z := numeric(z)):
        return z
    return (
        z.real if ask(np.all, abs(z.imag) < (tol * np.finfo(float).eps if tol > 1 else tol)) else z
    )


@RULES.of("sinc")
def _sinc(x: Any) -> Number:
    """Near 0 by its series, since the derivatives of sin(y) / y cancel there."""
    y = numeric(x) * math.pi
    near = table.less(table.absolute(moves.frozen(y)), 0.25)
    series, square = 1.0, table.square(table.where(near, y, 0.0))
    for n in range(14, 0, -2):
        series = 1 - series * square / (n * (n + 1))
    return table.where(near, series, table.divide(table.sin(y), table.where(near, 1.0, y)))


@RULES.of("i0")
def _i0(x: Any) -> Number:
    """The mean of cosh(x cos θ) round a circle, on enough points for any x that is finite."""
    cosines = np.cos((np.arange(64) + 0.5) * (math.pi / 128))
    return reductions.mean(table.cosh(shapes.expand_dims(operand(x), -1) * cosines), -1)


RULES.add(
    {
        "copy": lambda x: table.copy(numeric(x)),
        "fix": lambda x: rows.trunc(numeric(x)),
        "real": lambda x: pairs.real_part(numeric(x)),
        "imag": lambda x: pairs.imaginary_part(numeric(x)),
    }
)


# `reduce`, `accumulate`, `reduceat` and `outer`, for every ufunc of two inputs.


def _logsumexp2(x: Any, axis: Axis, keepdims: bool) -> Number:
    return reductions.logsumexp(numeric(x) * _LN2, axis, keepdims=keepdims) / _LN2


def _length(x: Any, axis: Axis, keepdims: bool) -> Number:
    return reductions.norm(x, None, axis, keepdims)


_REDUCTIONS: dict[str, Function] = {
    "add": reductions.RULES[np.sum],
    "multiply": reductions.RULES[np.prod],
    "maximum": reductions.RULES[np.max],
    "minimum": reductions.RULES[np.min],
    "fmax": reductions.RULES[np.nanmax],
    "fmin": reductions.RULES[np.nanmin],
    "hypot": reductions.reduction(_length, table.hypot, 0.0),
    "logaddexp": reductions.reduction(reductions.logsumexp, table.logaddexp, -math.inf),
    "logaddexp2": reductions.reduction(_logsumexp2, UFUNCS["logaddexp2"], -math.inf),
}


def _is_condition(ufunc: np.ufunc) -> bool:
    return all(types.endswith(("?", "O")) for types in ufunc.types)


def _slices(x: Number, axis: int) -> list[Number]:
    return [moves.take(x, index=moves.along(axis, k)) for k in range(x.shape[axis])]


def _reduce(ufunc: np.ufunc, x: Any, axis: Axis = 0, **options: Any) -> Number:
    name = ufunc.__name__
    if name in _REDUCTIONS:
        return _REDUCTIONS[name](x, axis, **options)
    if _is_condition(ufunc):
        return ask(ufunc.reduce, x, axis=axis, **options)
    if options.get("where", True) is not True:
        raise NoRule(f"{name}.reduce with where=")
    axes = axes_of(x := numeric(x), axis)
    if len(axes) > 1:
        raise ValueError(f"{name} depends on the order, so it can reduce only one axis")
    first = [] if options.get("initial") is None else [numeric(options["initial"])]
    result = functools.reduce(UFUNCS[name], first + (_slices(x, *axes) if axes else [x]))
    return shapes.expand_dims(result, axes) if options.get("keepdims") else result


def _accumulate(ufunc: np.ufunc, x: Any, axis: int = 0) -> Number:
    name, x = ufunc.__name__, numeric(x)
    if _is_condition(ufunc):
        return ask(ufunc.accumulate, x, axis=axis)
    (axis,) = axes_of(x, axis)
    if name in ("add", "multiply"):
        return (reductions.cumsum if name == "add" else reductions.cumprod)(x, axis)
    if name in _REDUCTIONS or not x.shape[axis]:
        return running(UFUNCS[name], x, axis)
    return shapes.stack(itertools.accumulate(_slices(x, axis), UFUNCS[name]), axis)


def _reduceat(ufunc: np.ufunc, x: Any, indices: Any, axis: int = 0) -> Number:
    (axis,) = axes_of(x := numeric(x), axis)
    np.add.reduceat(np.zeros(x.shape[axis]), indices)  # NumPy checks the indices
    spans = itertools.pairwise([*np.asarray(indices).tolist(), x.shape[axis]])
    pieces = (moves.take(x, index=moves.along(axis, slice(a, max(b, a + 1)))) for a, b in spans)
    return shapes.stack([_reduce(ufunc, piece, axis) for piece in pieces], axis)


def _outer(ufunc: np.ufunc, x: Any, y: Any) -> Number:
    x, y = numeric(x), numeric(y)
    return UFUNCS[ufunc.__name__](shapes.reshape(x, shape_of(x) + (1,) * len(shape_of(y))), y)


METHODS: dict[str, Function] = {
    "reduce": _reduce,
    "accumulate": _accumulate,
    "reduceat": _reduceat,
    "outer": _outer,
}
