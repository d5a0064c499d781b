"""The values of those elementwise operations that `math` or NumPy lacks."""

import math

import numpy as np

from microbp.ops.op import Number

_ZERO, _ONE = np.array(0.0), np.array(1.0)  # NumPy converts a Python float anew at every call


def sigmoid(x: float) -> float:
    e = math.exp(-abs(x))
    return (1.0 if x >= 0 else e) / (1 + e)


def sigmoid_array(x: Number) -> Number:
    h = np.reciprocal(np.exp(-x) + _ONE)
    if np.count_nonzero(h) < h.size:  # e⁻ˣ overflowed, where the sigmoid is eˣ to the last digit
        return np.where(h == 0, np.exp(x), h)
    return h


def softplus(x: float) -> float:
    return relu(x) + math.log1p(math.exp(-abs(x)))


def softplus_array(x: Number) -> Number:
    return np.maximum(x, _ZERO) + np.log1p(np.exp(-np.abs(x)))


def relu(x: float) -> float:
    return 0.0 if x <= 0 else x


def relu_array(x: Number) -> Number:
    return np.maximum(x, _ZERO)


def sign(x: float) -> float:
    return 1.0 if x > 0 else -1.0 if x < 0 else abs(x)


def maximum(x: float, y: float) -> float:
    return x if x > y or x != x else y


def minimum(x: float, y: float) -> float:
    return x if x < y or x != x else y


def gap(x: float, y: float) -> float:
    return 0.0 if x == y else x - y


def gap_array(x: Number, y: Number) -> Number:
    return np.where(x == y, 0.0, x - y)


def logaddexp(x: float, y: float) -> float:
    return maximum(x, y) + math.log1p(math.exp(-abs(gap(x, y))))


def where(condition: float, x: float, y: float) -> float:
    return x if condition else y
