"""The singular values, which the matrix norms share with `np.linalg`."""

from typing import Any

import numpy as np

from microbp.arrays import pairs
from microbp.arrays.convert import numeric
from microbp.arrays.shape import shape_of
from microbp.engine.op import Number
from microbp.ops import spectral as spectra
from microbp.ops.packed import Part


def matrix(a: Any) -> Number:
    a = numeric(a)
    if len(shape_of(a)) < 2:
        raise np.linalg.LinAlgError(f"expected a matrix, but got shape {shape_of(a)}")
    return a


def singular_triple(a: Any, full: bool) -> list[Number]:
    """The singular values, and the left and right vectors as columns."""
    a = matrix(a)
    *stack, m, n = a.shape
    k = min(m, n)
    vectors = (Part((*stack, rows, rows if full else k), pairs.is_complex(a)) for rows in (m, n))
    return spectra.svd.of(a, Part((*stack, k)), *vectors, full=bool(full) and m != n)


def singular_values(a: Any) -> Number:
    return singular_triple(a, False)[0]
