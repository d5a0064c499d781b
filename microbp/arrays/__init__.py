"""Tensor, the rules of array operations, NumPy's dispatch, and the public functions.

Importing this package teaches the engine's table to run on arrays, and its nodes to answer NumPy.
"""

from microbp.arrays import kernels, protocols

kernels.install()
protocols.install()
