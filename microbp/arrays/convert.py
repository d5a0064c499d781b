"""Turn what users pass into what operations take: floats, float64 arrays and operands."""

import numbers
from collections import deque
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from microbp.engine.op import Number, Operand, quietly
from microbp.ops import ranks
from microbp.ops import shape as moves
from microbp.ops.pairs import Complex, paired
from microbp.ops.pairs import is_complex as is_complex
from microbp.ops.pairs import parts_of as parts_of
from microbp.ops.shape import Shape, shape_of

Axis: TypeAlias = int | Sequence[int] | None
_FLOAT64 = np.dtype(float)

# While `compile` traces: the latest integers and booleans that were converted, each after its
# floats. The op that receives those can then give the dtype that NumPy would.
conversions: ContextVar[deque[tuple[Number, Any]] | None] = ContextVar("conversions", default=None)


def operand(x: Any) -> Number:
    """`x` in float64. A list or object array that holds nodes is stacked into one node."""
    if type(x) is np.ndarray and x.dtype is _FLOAT64 and x.ndim:
        return x
    if type(x) is float or (isinstance(x, Operand) and x._rank < ranks.COMPLEX):
        return x
    if isinstance(x := numeric(x), Complex):
        raise TypeError("expected real numbers, but got complex ones; take .real, .imag or abs()")
    return x


def numeric(x: Any) -> Number:
    """Like `operand`, but complex numbers are welcome, and become a `Complex`."""
    if type(x) is float or (type(x) is np.ndarray and x.dtype is _FLOAT64 and x.ndim):
        return x
    if isinstance(x, Operand):
        # A mutable array of followed code is read as it is at present.
        return x._read() if x._rank == ranks.MUTABLE else x  # type: ignore[attr-defined]
    kind: type = type(x)
    if kind is not np.ndarray:
        if isinstance(x, numbers.Real):
            return _noted(float(x), x)
        if isinstance(x, list | tuple) and holds_operand(x):
            return stacked([numeric(part) for part in x], 0)
        if isinstance(x, np.ndarray) and np.ma.is_masked(x):
            raise TypeError("a masked array would lose its mask; use .filled() or .compressed()")
        if _has_own_arithmetic(kind) and not is_lazy(x) and not _computes_as_its_numbers(x):
            raise TypeError(
                f"{kind.__module__}.{kind.__name__} does not compute as its bare numbers do, and "
                "beside a node it would lose that meaning, such as its unit. Convert it first, as "
                "with .to_value(unit) or .m_as(unit)."
            )
    array = np.asarray(x)
    if array.dtype.kind in "biuf":
        return _noted(array.astype(float, copy=False) if array.ndim else float(array), array)
    if array.dtype.kind == "c":
        return paired(numeric(array.real.copy()), numeric(array.imag.copy()))
    if array.dtype == object and (array.ndim or array is x):
        if not array.size:
            return array.astype(float)
        entries = stacked([numeric(entry) for entry in array.flat], 0)
        return moves.reshaped(entries, array.shape + shape_of(entries)[1:])
    found = f"an array of {array.dtype}" if array.ndim else type(x).__name__
    raise TypeError(f"expected real numbers or nodes, but got {found}")


_ARITHMETIC = "__array_ufunc__", "__add__", "__mul__", "__pow__"


@lru_cache(maxsize=256)
def _has_own_arithmetic(kind: type) -> bool:
    """Whether a class of arrays overrides NumPy's. Tables and np.matrix have rules elsewhere."""
    if issubclass(kind, np.matrix | np.generic) or getattr(kind, "__pandas_priority__", None):
        return False
    members = ((getattr(kind, name, None), getattr(np.ndarray, name)) for name in _ARITHMETIC)
    return getattr(kind, "__array_ufunc__", None) is not None and any(
        x is not y for x, y in members
    )


@quietly
def _computes_as_its_numbers(x: Any) -> bool:
    """An array that only carries labels or a cache passes this trial, and one with a unit fails."""

    def agrees(f: Callable[[Any], Any]) -> bool | None:
        try:
            return np.array_equal(np.asarray(f(x)), f(np.asarray(x)), equal_nan=True)
        except Exception:  # whatever the class raises, as for the sum of a length and a number
            return None

    # What the class merely forbids, such as the sine of a ratio, changes no number.
    others: list[Callable[[Any], Any]] = [lambda x: x * x, lambda x: x**2, np.sin, np.tanh]
    return bool(agrees(lambda x: x + 1.5)) and False not in map(agrees, others)


def _noted(floats: Number, original: Any) -> Number:
    if (latest := conversions.get()) is not None:
        latest.appendleft((floats, original))
    return floats


def unconverted(x: Number) -> Any:
    """In a trace, the integers or booleans that `numeric` has just turned into x; otherwise x."""
    for floats, original in conversions.get() or ():
        if floats is x:
            return original
    return x


def holds_operand(parts: Sequence[Any]) -> bool:
    if {float, int}.issuperset(map(type, parts)):
        return False
    return any(
        isinstance(part, Operand) or (isinstance(part, list | tuple) and holds_operand(part))
        for part in parts
    )


def stacked(parts: Sequence[Number], axis: int) -> Number:
    for i, part in enumerate(parts):
        if shape_of(part) != shape_of(parts[0]):
            raise ValueError(
                f"cannot stack unequal shapes: part 0 has {shape_of(parts[0])} "
                f"and part {i} has {shape_of(part)}"
            )
    return moves.stack(*parts, axis=axis)


def axes_of(x: Number, axis: Axis) -> Shape:
    """The axes that `axis` names, counted from 0. None names them all."""
    ndim = len(shape_of(x))
    if axis is None or (not ndim and axis in (0, -1)):  # as NumPy allows, for a single number
        return tuple(range(ndim))
    return normalize_axis_tuple(axis, ndim)


def is_lazy(x: Any) -> bool:
    """Whether Dask holds this. An xarray has the method too, and no graph if it is in memory."""
    return hasattr(type(x), "__dask_graph__") and x.__dask_graph__() is not None
