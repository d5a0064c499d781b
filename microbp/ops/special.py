"""The error and gamma functions of `math` as operations. SciPy's erf and erfc are these too."""

import math
from collections.abc import Callable
from functools import cache, partial
from importlib import import_module
from importlib.util import find_spec

import numpy as np

from microbp.engine import table
from microbp.engine.op import Number, Op, Rule

_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510)  # B₂, B₄…
_FAR = 20.0  # from here on, the asymptotic series has every digit


def _op(name: str, function: Callable[[float], float], slope: Rule, native: str = "") -> Op:
    def total(x: float) -> float:
        try:
            return function(x)
        except (ArithmeticError, ValueError):  # a pole, or an overflow
            return math.inf

    return Op(name, total, slope, kernel=np.vectorize(total, otypes=[float]), native=native)


@cache
def _kernel_of(name: str) -> Rule:
    """SciPy's ufunc is several times quicker than `math` in a loop, but SciPy is optional."""
    if find_spec("scipy") is None:
        return np.vectorize(getattr(math, name), otypes=[float])
    ufunc: Rule = getattr(import_module("scipy.special"), name)
    return ufunc


def _error_function(name: str, sign: float) -> Op:
    def slope(h: Number, x: Number) -> Number:
        return sign * 2 / math.sqrt(math.pi) * table.exp(-x * x)

    return Op(name, getattr(math, name), slope, kernel=lambda x: _kernel_of(name)(x), native=name)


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
    function, native = partial(_polygamma, n), "" if n else "psi"
    return _op(f"polygamma{n}", function, lambda h, x: polygamma(n + 1)(x), native)


erf, erfc = _error_function("erf", 1.0), _error_function("erfc", -1.0)
lgamma = _op("lgamma", math.lgamma, lambda h, x: polygamma(0)(x), "gammaln")
gamma = _op("gamma", math.gamma, lambda h, x: h * polygamma(0)(x), "tgamma")
