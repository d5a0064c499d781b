"""The error function and its relatives, the normal distribution among them."""

import math

from microbp.engine.op import Number
from microbp.engine.table import divide, exp, where
from microbp.libraries.scipy.special.op import Special, formula, inverse, special
from microbp.ops.special import erf, erfc

_SLOPE_AT_ZERO, _ROOT_TAU = 2 / math.sqrt(math.pi), math.sqrt(2 * math.pi)


def normal_density(x: Number) -> Number:
    return exp(-0.5 * x * x) / _ROOT_TAU


def _log_ndtr_slope(h: Number, x: Number) -> Number:
    """φ(x) / Φ(x), which far to the left is 0 / 0 unless both are scaled."""
    left = x < 0
    scaled = divide(2 / _ROOT_TAU, erfcx(-where(left, x, 0.0) / math.sqrt(2)))
    return where(left, scaled, exp(-0.5 * x * x - h) / _ROOT_TAU)


def _far_slope(x: Number, sign: float) -> Number:
    """The slope of Σ (2k − 1)!! / (sign · 2x²)ᵏ / x, the series of erfcx and dawsn at ∞."""
    step, total = divide(sign / 2, x * x), 1.0
    for k in range(8, 0, -1):
        total = 1 + (2 * k + 1) * step * total
    return -total / (x * x)


def _erfcx_slope(h: Number, x: Number) -> Number:
    far = x > 25  # where the two terms of the usual formula cancel
    series = _far_slope(where(far, x, 25.0), -1.0) * (_SLOPE_AT_ZERO / 2)
    return where(far, series, 2 * x * h - _SLOPE_AT_ZERO)


def _dawsn_slope(h: Number, x: Number) -> Number:
    far = abs(x) > 25
    return where(far, _far_slope(where(far, x, 25.0), 1.0) / 2, 1 - 2 * x * h)


formula("erf", erf)
formula("erfc", erfc)
erfcx: Special = special("erfcx", _erfcx_slope, native="erfcx")
ndtr = special("ndtr", lambda h, x: normal_density(x), native="ndtr")
log_ndtr = special("log_ndtr", _log_ndtr_slope, native="log_ndtr")
special("erfi", lambda h, x: _SLOPE_AT_ZERO * exp(x * x))
special("dawsn", _dawsn_slope)
inverse("erfinv", erf, 0)
inverse("erfcinv", erfc, 0)
inverse("ndtri", ndtr, 0)
inverse("ndtri_exp", log_ndtr, 0)
owens_t = special(
    "owens_t",
    lambda h, x, a: -0.5 * normal_density(x) * erf(a * x / math.sqrt(2)),
    lambda h, x, a: exp(-0.5 * x * x * (1 + a * a)) / (2 * math.pi * (1 + a * a)),
)
