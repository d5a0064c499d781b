"""Codes: the floats that stand for tracked numbers while pandas moves entries about.

A cell's id is a NaN, which pandas would take for missing. So its bits are rearranged into a number
near −1.8e15 that is not whole: pandas casts none of those to an integer or to float32. The bits
that are flipped on the way are irregular, so that no round number is a code.
"""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from microbp.arrays.cells import Ledger
from microbp.engine.op import Number, Operand
from microbp.follow.mutable.tracked import is_whole

_FLIPPED = np.uint64(0x3CEC_9E37_79B9_7F4C)


def _as_codes(ids: ArrayLike) -> NDArray[np.float64]:
    bits = np.asarray(ids).view(np.uint64)
    return np.asarray((bits << 2 | bits >> 62) ^ _FLIPPED).view(float)


def _as_ids(codes: ArrayLike) -> NDArray[np.int64]:
    bits = np.asarray(codes, float).view(np.uint64) ^ _FLIPPED
    return np.asarray(bits >> 2 | bits << 62).view(np.int64)


def codes_of(x: Number, ledger: Ledger) -> Number:
    """New codes for an operand's entries. A NaN stays one, and integers and masks are plain."""
    if not isinstance(x, Operand) or is_whole(x):
        return np.asarray(x)[()]
    codes = _as_codes(ledger.cells_of(x))
    return np.where(np.asarray(x != x), np.nan, codes)[()]


def numbers_for(codes: ArrayLike, ledger: Ledger) -> Number:
    """What some codes, and the plain numbers among them, stand for."""
    ids = _as_ids(codes)
    cells = np.where(ledger.has_issued(ids), ids.view(float), codes)
    return ledger.gather(cells) if cells.ndim else ledger.entry(cells[()])


def has_codes(column: "pd.Series | NDArray[np.generic]", ledger: Ledger) -> bool:
    if column.dtype == object:  # a row of a table that also holds text
        floats = np.array([x for x in np.ravel(column) if isinstance(x, float)])
    elif column.dtype.kind == "f":
        floats = column.to_numpy(float, na_value=np.nan) if hasattr(column, "iloc") else column  # type: ignore[union-attr]
    else:
        return False
    return bool(ledger.has_issued(_as_ids(floats)).any())
