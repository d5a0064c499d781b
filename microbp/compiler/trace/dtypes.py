"""Integers and booleans in a program, which holds nothing but float64.

NumPy is asked for the dtype of each result. A float stands for an integer exactly only below 2**53,
and never wraps round, so a program assumes that its integers stay in range.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from microbp.engine import table
from microbp.engine.op import Op, quietly

DType: TypeAlias = np.dtype[Any]

# These are compared by identity. A Python int gives way to the dtype of the other operand.
FLOAT, INTEGER, MASK = np.dtype(float), np.dtype(int), np.dtype(bool)
PYTHON_INT = np.dtype(int, metadata={"python": True})
EXACT = 2**53


def dtype_of(x: object) -> DType:
    """The dtype that a plain number or array has in a trace."""
    if type(x) is int:
        return PYTHON_INT
    dtype = np.asarray(x).dtype
    if dtype.kind not in "iu":
        return MASK if dtype.kind == "b" else FLOAT
    return INTEGER if dtype == INTEGER else np.dtype(dtype.type)


def result_dtype(op: Op, dtypes: Sequence[DType]) -> DType:
    """What NumPy gives for an elementwise op on integers and masks. It may raise a TypeError."""
    return _result_dtype(op, *(None if dtype is PYTHON_INT else dtype.char for dtype in dtypes))


@lru_cache(maxsize=1024)
@quietly
def _result_dtype(op: Op, *codes: str | None) -> DType:
    if not isinstance(op.kernel, np.ufunc):
        return FLOAT
    found = dtype_of(op.kernel(*(1 if code is None else np.ones(1, code) for code in codes)))
    return PYTHON_INT if found is INTEGER and not any(codes) else found


def common_dtype(dtypes: Sequence[DType]) -> DType:
    """The dtype of an array that is put together from arrays of these."""
    if any(dtype is FLOAT for dtype in dtypes):
        return FLOAT
    return dtype_of(np.empty(0, np.result_type(*set(dtypes))))


def sum_dtype(dtype: DType) -> DType:
    """The dtype of a sum or product along an axis, for which NumPy widens integers."""
    return FLOAT if dtype is FLOAT else dtype_of(np.empty(0, dtype).sum())


def exact_range(dtype: DType) -> tuple[float, float]:
    """The least and the greatest integer that both this dtype and a float hold safely."""
    limits = np.iinfo(dtype)
    return float(max(limits.min, 1 - EXACT)), float(min(limits.max, EXACT - 1))


def bound(op: Op, bounds: Sequence[float]) -> float:
    """How large an integer result can be, given as much for each input."""
    if op in (table.add, table.subtract):
        return sum(bounds)
    if op is table.multiply:
        return math.prod(bounds)
    return max(bounds) if op in _SELECTING else math.inf


_SELECTING = (table.where, table.maximum, table.minimum, table.absolute, table.negative)
