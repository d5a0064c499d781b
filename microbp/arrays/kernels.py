"""The values on arrays of those rows of the table that NumPy has no function for."""

from math import inf, isnan

import numpy as np

from microbp.engine import table
from microbp.engine.op import Number, chain

_ZERO, _ONE = np.array(0.0), np.array(1.0)  # NumPy converts a Python float anew at every call


def has_nan(x: Number) -> bool:
    flat = x.ravel("K")
    return isnan(flat.dot(flat))  # one pass, and no temporary array


def _chain(x: Number, y: Number) -> Number:
    flat = (product := x * y).ravel("K")
    if isnan(flat.dot(flat)):
        return np.where(np.isnan(product) & ((x == 0) | (y == 0)), 0.0, product)
    return product


def _sigmoid(x: Number) -> Number:
    e = np.exp(np.negative(x))
    h, flat = np.reciprocal(e + _ONE), e.ravel("K")
    if flat.dot(flat) < inf:
        return h
    # Where e⁻ˣ overflows, the sigmoid is eˣ to the last digit.
    return np.where(h == 0, np.exp(x), h)


def install() -> None:
    chain.kernel = _chain
    table.copy.kernel = np.positive
    table.sigmoid.kernel = _sigmoid
    table.softplus.kernel = lambda x: np.maximum(x, _ZERO) + np.log1p(np.exp(-np.abs(x)))
    table.relu.kernel = lambda x: np.maximum(x, _ZERO)
    table.gap.kernel = lambda x, y: np.where(x == y, 0.0, x - y)
