"""NumPy's functions without a gradient, on traced arrays. Those that give indices set guards."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from microbp.arrays.functions import reductions
from microbp.arrays.shape import shape_of
from microbp.engine import table
from microbp.engine.op import Number


def _count_nonzero(x: Number, axis: Any = None, *, keepdims: bool = False) -> Number:
    return reductions.sum(x != 0, axis, keepdims=keepdims)


def _any(x: Number, axis: Any = None, *, keepdims: bool = False) -> Number:
    return _count_nonzero(x, axis, keepdims=keepdims) > 0


def _all(x: Number, axis: Any = None, *, keepdims: bool = False) -> Number:
    return _count_nonzero(x == 0, axis, keepdims=keepdims) == 0


def _isclose(
    x: Number, y: Number, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Number:
    near = (abs(x - y) <= atol + rtol * abs(y)) & table.less(abs(y), math.inf)
    return near | (x == y) | (table.logical_and(x != x, y != y) & equal_nan)


def _place_of(
    extreme: Callable[..., Number], x: Number, axis: Any = None, *, keepdims: Any = False
) -> Any:
    hits = (x == extreme(x, axis, keepdims=True)) | (x != x)
    return np.argmax(hits.decided(), axis, keepdims=keepdims)


REWRITTEN: dict[Callable[..., Any], Callable[..., Any]] = {
    np.count_nonzero: _count_nonzero,
    np.any: _any,
    np.all: _all,
    np.isclose: _isclose,
    np.allclose: lambda *args, **keywords: _all(_isclose(*args, **keywords)),
    np.array_equal: lambda x, y: shape_of(x) == shape_of(y) and _all(x == y),
    np.isposinf: lambda x: x == math.inf,
    np.isneginf: lambda x: x == -math.inf,
    np.argmax: partial(_place_of, reductions.max),
    np.argmin: partial(_place_of, reductions.min),
    np.nonzero: lambda x: np.nonzero(x.decided()),
    np.flatnonzero: lambda x: np.flatnonzero(x.decided()),
    np.argwhere: lambda x: np.argwhere(x.decided()),
}
