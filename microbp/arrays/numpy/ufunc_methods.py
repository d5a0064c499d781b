"""`reduce`, `accumulate`, `reduceat` and `outer`, for every ufunc of two inputs."""

import functools
import itertools
import math
from typing import Any

import numpy as np

from microbp.arrays.convert import Axis, axes_of, numeric
from microbp.arrays.numpy import reductions, shapes
from microbp.arrays.numpy import statistics as reducing
from microbp.arrays.numpy.queries import ask
from microbp.arrays.numpy.registry import FUNCTIONS, UFUNCS, Function
from microbp.arrays.refusal import NoRule
from microbp.arrays.shape import shape_of
from microbp.engine import table
from microbp.engine.op import Number
from microbp.ops import cumulative as running
from microbp.ops import shape as moves

_LN2 = math.log(2)


def _logsumexp2(x: Any, axis: Axis, keepdims: bool) -> Number:
    return reductions.logsumexp(numeric(x) * _LN2, axis, keepdims=keepdims) / _LN2


def _length(x: Any, axis: Axis, keepdims: bool) -> Number:
    return reductions.norm(x, None, axis, keepdims)


_REDUCTIONS: dict[str, Function] = {
    "add": FUNCTIONS[np.sum],
    "multiply": FUNCTIONS[np.prod],
    "maximum": FUNCTIONS[np.max],
    "minimum": FUNCTIONS[np.min],
    "fmax": FUNCTIONS[np.nanmax],
    "fmin": FUNCTIONS[np.nanmin],
    "hypot": reducing.reduction(_length, table.hypot, 0.0),
    "logaddexp": reducing.reduction(reductions.logsumexp, table.logaddexp, -math.inf),
    "logaddexp2": reducing.reduction(_logsumexp2, UFUNCS["logaddexp2"], -math.inf),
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
        return (reductions.cumsum if name == "add" else reducing.cumprod)(x, axis)
    if name in _REDUCTIONS or not x.shape[axis]:
        return running.running(UFUNCS[name], x, axis)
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
