"""The rules for `scipy.linalg`."""

from functools import partial
from typing import Any

from scipy import linalg

from microbp.arrays.cells import moved
from microbp.libraries.scipy.linalg import banded, factors, functions, solving
from microbp.libraries.signatures import by_name


def _two_sided(function: Any, c: Any, r: Any = None) -> Any:
    return moved(function, c) if r is None else moved(function, c, r)


RULES = by_name(solving.RULES | banded.RULES | factors.RULES | functions.RULES)
RULES |= {f: partial(_two_sided, f) for f in (linalg.toeplitz, linalg.hankel)}
RULES[linalg.circulant] = lambda c: moved(linalg.circulant, c)
RULES[linalg.block_diag] = partial(moved, linalg.block_diag)
NO_GRADIENT = [linalg.issymmetric, linalg.ishermitian, linalg.bandwidth]
