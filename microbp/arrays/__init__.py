"""Tensor, the rules of array operations, NumPy's dispatch, and the public functions.

Importing this package teaches the engine's table to run on arrays, and its nodes to answer NumPy.
"""

from microbp.arrays import complex as complex
from microbp.arrays import kernels, kinks, protocols

kernels.install()
kinks.install()
protocols.install()
