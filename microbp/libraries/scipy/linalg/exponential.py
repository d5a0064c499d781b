"""Formulas for the exponential of a small matrix and its derivative: scaling and squaring."""

import math

import numpy as np

from microbp.engine.op import Number
from microbp.engine.table import where

_MOST_ROWS = 32
_TERMS = 18  # of the series, for a norm up to 1
_SQUARINGS = 8


def _scaled_and_squared(a: Number, e: Number) -> tuple[Number, Number]:
    """exp(a), and its derivative in the direction e. NaN if a needs more squarings."""
    norm, one = abs(a).sum(0).max(), np.eye(len(a))
    scale = where(norm <= 2.0**_SQUARINGS, 1.0, math.nan)
    for k in range(_SQUARINGS):
        scale = where(norm > 2.0**k, 0.5 * scale, scale)
    a, e = a * scale, e * scale
    x, slope = one + a / _TERMS, e / _TERMS
    for k in range(_TERMS - 1, 0, -1):
        x, slope = one + (a @ x) * (1 / k), (e @ x + a @ slope) * (1 / k)
    for k in range(_SQUARINGS):
        again = norm > 2.0**k
        x, slope = where(again, x @ x, x), where(again, slope @ x + x @ slope, slope)
    return x, slope


def formula(a: Number, *direction: Number, name: str, more: tuple[float, ...]) -> Number:
    """For `matrix_function`, or with a direction for `frechet`."""
    if name != "expm" or a.ndim != 2 or not 0 < len(a) <= _MOST_ROWS:
        return NotImplemented
    return _scaled_and_squared(a, *direction)[1] if direction else _scaled_and_squared(a, a)[0]
