"""The rules for `scipy.linalg`."""

from functools import partial
from typing import Any

import numpy as np
from scipy import linalg

from microbp.arrays.cells import moved
from microbp.arrays.convert import is_complex, numeric
from microbp.libraries.scipy.linalg import banded, factors, functions, solving
from microbp.libraries.signatures import by_name


def _two_sided(function: Any, c: Any, r: Any = None) -> Any:
    if r is None and function is linalg.toeplitz and is_complex(c := numeric(c)):
        r = np.conj(c)  # which SciPy would compute, and not only move
    return moved(function, c) if r is None else moved(function, c, r)


_OPTIONS = """a assume_a atol b balanced blocksize check_finite d disp driver e homogeneous_eigvals
    lapack_driver lower lwork overwrite_a overwrite_ab overwrite_b return_rank rtol s select
    select_range subset_by_index subset_by_value tol transposed turbo type"""
RULES = by_name(solving.RULES | banded.RULES | factors.RULES | functions.RULES, _OPTIONS)
RULES |= {f: partial(_two_sided, f) for f in (linalg.toeplitz, linalg.hankel)}
RULES[linalg.circulant] = lambda c: moved(linalg.circulant, c)
RULES[linalg.block_diag] = partial(moved, linalg.block_diag)
NO_GRADIENT = [linalg.issymmetric, linalg.ishermitian, linalg.bandwidth]
