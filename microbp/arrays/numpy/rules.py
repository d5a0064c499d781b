"""A rule for each of NumPy's functions: the same function, written with operations."""

from microbp.arrays.numpy import contractions as products
from microbp.arrays.numpy import fft, linalg, signals, ufunc_methods
from microbp.arrays.numpy import no_gradient as questions
from microbp.arrays.numpy import rearranging as moving
from microbp.arrays.numpy import sorting as ordering
from microbp.arrays.numpy import statistics as reducing
from microbp.arrays.numpy import ufuncs as elementwise
from microbp.arrays.numpy.registry import FUNCTIONS, MOVING, UFUNCS, WITHOUT_GRADIENT

__all__ = ["FUNCTIONS", "MOVING", "UFUNCS", "WITHOUT_GRADIENT"]
__all__ += ["elementwise", "fft", "linalg", "moving", "ordering", "products", "questions"]
__all__ += ["reducing", "signals", "ufunc_methods"]
