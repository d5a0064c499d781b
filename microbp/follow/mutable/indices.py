"""What kind of index NumPy takes this for, and plain values for its traced parts."""

import operator
from typing import Any

import numpy as np

from microbp.engine.op import Operand
from microbp.ops.shape import shape_of


def decided(index: Any) -> Any:
    """An index with plain values for its traced parts. Compiled code then has a guard on them."""
    if type(index) is tuple:
        return tuple(map(decided, index))
    if not isinstance(index, Operand):
        return index
    plain = index._as_index()  # type: ignore[attr-defined]
    if not isinstance(plain, Operand):
        return plain
    return np.asarray(plain) if shape_of(plain) else operator.index(plain)  # type: ignore[arg-type]


def _parts(index: Any) -> tuple[Any, ...]:
    return index if type(index) is tuple else (index,)


def is_traced(index: Any) -> bool:
    return any(type(part) is not slice and isinstance(part, Operand) for part in _parts(index))


def has_ellipsis(index: Any) -> bool:
    return any(part is ... for part in _parts(index))


def is_basic(index: Any) -> bool:
    """Whether NumPy gives a view for this index."""
    if type(index) is tuple:
        return all(type(part) is not tuple and is_basic(part) for part in index)
    if type(index) in (int, slice) or index is None or index is ...:
        return True
    return isinstance(index, np.integer | Operand) and not shape_of(index)
