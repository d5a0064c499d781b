"""The error and gamma functions of `math` as operations, with no need of SciPy."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from microbp.engine import table
from microbp.engine.op import Op, Rule

_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510)  # B₂, B₄…
_FAR = 20.0  # from here on, the asymptotic series has every digit


def _op(name: str, function: Callable[[float], float], partial: Rule) -> Op:
    def total(x: float) -> float:
        try:
            return function(x)
        except (ArithmeticError, ValueError):  # a pole, or an overflow
            return math.inf

    op = Op(name, total, partial)
    op.kernel = np.vectorize(total, otypes=[float])
    return op


def _polygamma(n: int, x: float) -> float:
    """The n-th derivative of the digamma function."""
    if x < 0:  # ψ(x) = ψ(1 − x) − π cot πx, and cot′ = −1 − cot²
        cotangent = np.polynomial.Polynomial([0, 1])
        for _ in range(n):
            cotangent = cotangent.deriv() * [-1, 0, -1]
        reflected = math.pi ** (n + 1) * cotangent(1 / math.tan(math.pi * (x % 1)))
        return float((-1) ** n * _polygamma(n, 1 - x) - reflected)
    near = 0.0
    while x < _FAR + n:
        near += math.factorial(n) * x ** -(n + 1)
        x += 1
    series = math.factorial(n - 1) * x**-n if n else -math.log(x)
    series += math.factorial(n) / 2 * x ** -(n + 1)
    for k, bernoulli in enumerate(_BERNOULLI, start=1):
        weight = math.factorial(2 * k + n - 1) / math.factorial(2 * k)
        series += bernoulli * weight * x ** -(2 * k + n)
    return float((-1) ** (n + 1) * (near + series))


@cache
def polygamma(n: int) -> Op:
    return _op(f"polygamma{n}", lambda x: _polygamma(n, x), lambda h, x: polygamma(n + 1)(x))


erf = _op("erf", math.erf, lambda h, x: 2 / math.sqrt(math.pi) * table.exp(-x * x))
erfc = _op("erfc", math.erfc, lambda h, x: -2 / math.sqrt(math.pi) * table.exp(-x * x))
lgamma = _op("lgamma", math.lgamma, lambda h, x: polygamma(0)(x))
gamma = _op("gamma", math.gamma, lambda h, x: h * polygamma(0)(x))
