"""The special functions that are elementary ones, arranged so as to keep their digits."""

import math
from functools import cache

import numpy as np
import scipy.special

from microbp.engine import table
from microbp.engine.op import Number, chain
from microbp.engine.table import cos, divide, log, log1p, power, sin, where
from microbp.libraries.scipy.special.op import Special, formula, inverse, special
from microbp.ops import elementwise

_DEGREE = math.pi / 180


@cache
def exprel(n: int) -> Special:
    """The nth derivative of (eˣ − 1) / x, which is ∫ tⁿ eˣᵗ dt from 0 to 1."""

    def slope(h: Number, x: Number) -> Number:
        return exprel(n + 1)(x)

    if n == 0:
        return special("exprel", slope)
    return Special(f"exprel{n}", lambda x: scipy.special.hyp1f1(n + 1, n + 2, x) / (n + 1), slope)


def _times_log(x: Number, y: Number, logarithm: Number) -> Number:
    return where(y != y, y, chain(x, logarithm))


def _huber(delta: Number, r: Number) -> Number:
    size = abs(r)
    return where(delta < 0, np.inf, where(size <= delta, 0.5 * r * r, delta * (size - delta / 2)))


def _boxcox_by_power(logarithm: Number, lmbda: Number) -> Number:
    at_zero = divide(1.0, lmbda * lmbda)  # where x is 0, the transform is −1 / λ
    edge = logarithm == -np.inf
    logarithm = where(edge, 0.0, logarithm)
    return where(edge, at_zero, logarithm * logarithm * exprel(1)(lmbda * logarithm))


exprel(0)
xlogy = formula("xlogy", lambda x, y: _times_log(x, y, log(y)))
xlog1py = formula("xlog1py", lambda x, y: _times_log(x, y, log1p(y)))
formula("expit", table.sigmoid)
formula("log_expit", lambda x: -table.softplus(-x))
formula("expm1", table.expm1)
formula("log1p", log1p)
formula("huber", _huber)
formula("radian", lambda d, m, s: ((d * 60 + m) * 60 + s) * (_DEGREE / 3600))
special("logit", lambda h, p: divide(1.0, p * (1 - p)))
special("entr", lambda h, x: -1 - log(x))
special(
    "rel_entr", lambda h, x, y: log(divide(x, y)) + 1, lambda h, x, y: -chain(x, divide(1.0, y))
)
special("kl_div", lambda h, x, y: log(divide(x, y)), lambda h, x, y: 1 - chain(x, divide(1.0, y)))
special(
    "pseudo_huber",
    lambda h, d, r: divide(h * h, d * d * table.hypot(d, r)),
    lambda h, d, r: divide(r * d, table.hypot(d, r)),
)
formula("exp2", elementwise.exp2)
special("exp10", lambda h, x: h * math.log(10))
formula("cbrt", elementwise.cbrt)
formula("round", elementwise.rint)
special("cosm1", lambda h, x: -sin(x))
special(
    "powm1", lambda h, x, y: chain(y, power(x, y - 1)), lambda h, x, y: chain(power(x, y), log(x))
)
special("sindg", lambda h, x: _DEGREE * cos(_DEGREE * x))
special("cosdg", lambda h, x: -_DEGREE * sin(_DEGREE * x))
special("tandg", lambda h, x: _DEGREE * (1 + h * h))
special("cotdg", lambda h, x: -_DEGREE * (1 + h * h))
special("_log1mexp", lambda h, x: divide(-1.0, table.expm1(-x)))
special("_log1pmx", lambda h, x: divide(-x, 1 + x))
special("wrightomega", lambda h, x: h / (1 + h))
boxcox = special(
    "boxcox", lambda h, x, k: power(x, k - 1), lambda h, x, k: _boxcox_by_power(log(x), k)
)
boxcox1p = special(
    "boxcox1p", lambda h, x, k: power(1 + x, k - 1), lambda h, x, k: _boxcox_by_power(log1p(x), k)
)
inverse("inv_boxcox", boxcox, 0)
inverse("inv_boxcox1p", boxcox1p, 0)
