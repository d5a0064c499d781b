"""Arguments with labels, such as pandas' frames, which do not mean what their arrays mean.

A program holds for one table's contents. Once those have changed under the same labels, the numbers
become an input instead.
"""

from typing import Any

import numpy as np


def is_table(x: Any) -> bool:
    """Whether this is a column, frame or index of pandas, or their like, as in xarray."""
    return hasattr(type(x), "equals") and hasattr(type(x), "__array__")


def _names(x: Any) -> list[Any]:
    own = getattr(x, "name", None) if not hasattr(type(x), "columns") else None
    return [own, *(axis.names for axis in (x.axes if hasattr(type(x), "axes") else ()))]


def same_table(x: Any, other: Any) -> bool:
    return type(x) is type(other) and x.equals(other) and _names(x) == _names(other)


def floats_of(x: Any, like: Any) -> Any:
    """The numbers of a table of floats without gaps, if it has the labels of `like`; else None."""
    if type(x) is not type(like) or not hasattr(type(x), "iloc") or _names(x) != _names(like):
        return None
    if not all(axis.equals(other) for axis, other in zip(x.axes, like.axes, strict=True)):
        return None
    if not all(kind == np.float64 for kind in (x.dtypes if x.ndim > 1 else [x.dtype])):
        return None
    numbers = x.to_numpy()
    return None if np.isnan(numbers).any() else numbers
