"""A rule for each of NumPy's functions: the same function, written with operations."""

from microbp.arrays.rules import (
    elementwise,
    fft,
    linalg,
    moving,
    ordering,
    products,
    questions,
    reducing,
    signals,
    ufunc_methods,
)
from microbp.arrays.rules.registry import FUNCTIONS, MOVING, UFUNCS, WITHOUT_GRADIENT

__all__ = ["FUNCTIONS", "MOVING", "UFUNCS", "WITHOUT_GRADIENT"]
__all__ += ["elementwise", "fft", "linalg", "moving", "ordering", "products", "questions"]
__all__ += ["reducing", "signals", "ufunc_methods"]
