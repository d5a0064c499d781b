"""The incomplete gamma and beta functions, with derivatives of any order in their shapes.

A derivative of a distribution function by its shapes is the integral of that derivative of the
density. Over the whole line it is 0, so either tail will do, and we take the one that falls away.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from microbp.engine.op import Number, Rule, chain
from microbp.engine.table import exp, log, log1p, power, softplus, where
from microbp.libraries.scipy.special.gamma import betaln, gammaln, polygamma, psi, rgamma
from microbp.libraries.scipy.special.op import Special, inverse, special

Orders = tuple[int, ...]  # how often each shape is differentiated

# The exp-sinh rule for an integral from 0 to ∞.
_STEPS = np.arange(-4.0, 3.0, 1 / 32)
_POINTS = np.exp(np.pi / 2 * np.sinh(_STEPS))
_WEIGHTS = _POINTS * np.pi / 2 * np.cosh(_STEPS) / 32
_AT_ONCE = 512  # entries, which bounds the memory


def _relative(orders: Orders, log_slope: Callable[[Orders], Number]) -> Number:
    """A derivative of a density over the density, from the derivatives of its logarithm."""
    if not any(orders):
        return 1.0
    first = [k == next(i for i, n in enumerate(orders) if n) for k in range(len(orders))]
    rest = [n - one for n, one in zip(orders, first, strict=True)]
    total = 0.0
    for taken in itertools.product(*(range(n + 1) for n in rest)):
        left = tuple(n - k for n, k in zip(rest, taken, strict=True))
        slope = log_slope(tuple(k + one for k, one in zip(taken, first, strict=True)))
        total = total + math.prod(map(math.comb, rest, taken)) * slope * _relative(left, log_slope)
    return total


def _gamma_relative(orders: Orders, a: Number, log_x: Number) -> Number:
    return _relative(orders, lambda n: log_x - psi(a) if n == (1,) else -polygamma(n[0] - 1)(a))


def _beta_relative(orders: Orders, a: Number, b: Number, logs: Sequence[Number]) -> Number:
    def log_slope(n: Orders) -> Number:
        of_gammaln = polygamma(sum(n) - 1)
        slope = of_gammaln(a + b)
        if all(n):
            return slope
        slope = slope - of_gammaln(a if n[0] else b)
        return slope + logs[n[1]] if sum(n) == 1 else slope

    return _relative(orders, log_slope)


def gamma_density(a: Number, x: Number) -> Number:
    edge = x == 0  # where the logarithm would hide the slope in x
    inside = exp((a - 1) * log(where(edge, 1.0, x)) - x - gammaln(a))
    at_edge = power(where(edge, x, 1.0), a - 1) * exp(-x) * rgamma(a)
    return where(edge, at_edge, where(x == np.inf, 0.0, inside))


def beta_density(a: Number, b: Number, x: Number) -> Number:
    edge = (x == 0) | (x == 1)
    within, on = where(edge, 0.5, x), where(edge, x, 0.5)
    inside = exp((a - 1) * log(within) + (b - 1) * log1p(-within) - betaln(a, b))
    return where(edge, power(on, a - 1) * power(1 - on, b - 1) * exp(-betaln(a, b)), inside)


def _tail(integrand: Rule, start: Number, upper: Number, rate: Number) -> Number:
    """∫ from −∞ to `start`, of a function with integral 0 that falls away at about `rate`."""
    step = np.where(upper, 1.0, -1.0) / rate
    terms = integrand(start + step * _POINTS)
    return np.where(np.isinf(start), 0.0, -step * (terms @ _WEIGHTS)[:, None])[:, 0]


def _gamma_tail(orders: Orders, a: Number, x: Number) -> Number:
    def integrand(u: Number) -> Number:  # over u = log x
        return chain(exp(a * u - exp(u) - gammaln(a)), _gamma_relative(orders, a, u))

    return _tail(integrand, log(x), x > a + 1, abs(a - x) + np.sqrt(x))


def _beta_tail(orders: Orders, a: Number, b: Number, x: Number) -> Number:
    def integrand(u: Number) -> Number:  # over u = logit x
        logs = -softplus(-u), -softplus(u)
        density = exp(a * logs[0] + b * logs[1] - betaln(a, b))
        return chain(density, _beta_relative(orders, a, b, logs))

    rate = abs(a - (a + b) * x) + np.sqrt((a + b) * x * (1 - x))
    return _tail(integrand, log(x) - log1p(-x), x > (a + 1) / (a + b + 2), rate)


def by_columns(kernel: Rule, *inputs: Number) -> Number:
    """An elementwise kernel that takes columns of limited length, so that it can add an axis."""
    arrays = np.broadcast_arrays(*inputs)
    columns = [np.asarray(x, float).reshape(-1, 1) for x in arrays]
    result = np.empty(arrays[0].size)
    with np.errstate(all="ignore"):
        for start in range(0, len(result), _AT_ONCE):
            part = slice(start, start + _AT_ONCE)
            result[part] = kernel(*(x[part] for x in columns))
    return result.reshape(arrays[0].shape)


class _Family(NamedTuple):
    name: str
    density: Rule  # (*shapes, x)
    relative: Rule  # (orders, *shapes, x)
    tail: Rule  # (orders, *shapes, x)


_GAMMA = _Family(
    "gammainc", gamma_density, lambda n, a, x: _gamma_relative(n, a, log(x)), _gamma_tail
)
_BETA = _Family(
    "betainc",
    beta_density,
    lambda n, a, b, x: _beta_relative(n, a, b, (log(x), log1p(-x))),
    _beta_tail,
)


def _partials(family: _Family, orders: Orders, sign: float = 1.0) -> list[Rule]:
    def by_shape(i: int, h: Number, *inputs: Number) -> Number:
        return sign * _derived(family, tuple(n + (k == i) for k, n in enumerate(orders)))(*inputs)

    def by_x(h: Number, *inputs: Number) -> Number:
        return sign * chain(family.density(*inputs), family.relative(orders, *inputs))

    return [*(partial(by_shape, i) for i in range(len(orders))), by_x]


@cache
def _derived(family: _Family, orders: Orders) -> Special:
    name = "_".join([family.name, *map(str, orders)])
    kernel = partial(by_columns, partial(family.tail, orders))
    return Special(name, kernel, *_partials(family, orders))


gammainc = special("gammainc", *_partials(_GAMMA, (0,)))
gammaincc = special("gammaincc", *_partials(_GAMMA, (0,), -1.0))
betainc = special("betainc", *_partials(_BETA, (0, 0)))
betaincc = special("betaincc", *_partials(_BETA, (0, 0), -1.0))
gammaincinv = inverse("gammaincinv", gammainc, 1)
gammainccinv = inverse("gammainccinv", gammaincc, 1)
betaincinv = inverse("betaincinv", betainc, 2)
betainccinv = inverse("betainccinv", betaincc, 2)
