"""The distribution functions and quantiles that are ufuncs, public or behind `scipy.stats`."""

import math

import numpy as np
import scipy.special

from microbp.engine.op import Number, Rule, chain
from microbp.engine.table import arctan2, cos, divide, exp, log, log1p, sqrt, where
from microbp.libraries.scipy.special.bessel import ive
from microbp.libraries.scipy.special.elementary import xlog1py, xlogy
from microbp.libraries.scipy.special.error import log_ndtr, ndtr, owens_t
from microbp.libraries.scipy.special.gamma import betaln
from microbp.libraries.scipy.special.incomplete import (
    beta_density,
    betainc,
    betaincc,
    betainccinv,
    betaincinv,
    gammainc,
    gammaincc,
    gammainccinv,
    gammaincinv,
)
from microbp.libraries.scipy.special.op import (
    BY_NAME,
    Special,
    formula,
    inverse,
    slope_of,
    special,
)

_floor = Special("floor", np.floor, lambda h, x: 0.0)


def _like(name: str, rule: Rule, *known: bool) -> Special:
    """SciPy's value, with the slopes of a formula in the inputs that are marked as known."""
    return special(name, *(slope_of(rule, i) if ok else None for i, ok in enumerate(known)))


def _helper(name: str, rule: Rule, inputs: int) -> Special:
    """A formula as an op, so that it can be inverted."""
    return Special(name, rule, *(slope_of(rule, i) for i in range(inputs)))


# ---- Those of the gamma and beta families

formula("chdtr", lambda v, x: gammainc(v / 2, x / 2))
formula("chdtrc", lambda v, x: gammaincc(v / 2, x / 2))
formula("chdtri", lambda v, p: 2 * gammainccinv(v / 2, p))
formula("gdtr", lambda a, b, x: gammainc(b, a * x))
formula("gdtrc", lambda a, b, x: gammaincc(b, a * x))
formula("gdtrix", lambda a, b, p: divide(gammaincinv(b, p), a))
formula("pdtr", lambda k, m: gammaincc(_floor(k) + 1, m))
formula("pdtrc", lambda k, m: gammainc(_floor(k) + 1, m))
formula("pdtri", lambda k, p: gammainccinv(_floor(k) + 1, p))
formula("btdtr", betainc)
formula("btdtri", betaincinv)
formula("_beta_cdf", lambda x, a, b: betainc(a, b, x))
formula("_beta_sf", lambda x, a, b: betaincc(a, b, x))
formula("_beta_ppf", lambda p, a, b: betaincinv(a, b, p))
formula("_beta_isf", lambda p, a, b: betainccinv(a, b, p))
formula("_beta_pdf", lambda x, a, b: beta_density(a, b, x))

_fdtr = _like("fdtr", lambda m, n, x: betainc(m / 2, n / 2, m * x / (m * x + n)), True, True, True)
_like("fdtrc", lambda m, n, x: betainc(n / 2, m / 2, n / (m * x + n)), True, True, True)
inverse("fdtri", _fdtr, 2)


def _student_by_df(h: Number, df: Number, t: Number) -> Number:
    def cdf(df: Number, t: Number) -> Number:
        # Near 0 the tails' formula has a kink, and far out the centre's formula loses its digits.
        near, side = t * t < df, where(t < 0, 0.5, -0.5)
        centre = -betainc(0.5, df / 2, where(near, t * t / (df + t * t), 0.5))
        return side * where(near, centre, betainc(df / 2, 0.5, where(near, 0.5, df / (df + t * t))))

    def series(df: Number, t: Number) -> Number:  # which keeps the mixed derivative at t = 0
        return _student_density(df, 0.0) * t * (1 - (df + 1) / (6 * df) * t * t)

    tiny = abs(t) < 1e-5
    return where(tiny, slope_of(series, 0)(h, df, t), slope_of(cdf, 0)(h, df, where(tiny, 1.0, t)))


def _student_density(df: Number, t: Number) -> Number:
    finite = exp(-(df + 1) / 2 * log1p(t * t / df) - betaln(df / 2, 0.5)) / sqrt(df)
    return where(df == np.inf, ndtr.slope(0, None, (t,)), finite)


_stdtr = special("stdtr", _student_by_df, lambda h, df, t: _student_density(df, t))
inverse("stdtrit", _stdtr, 1)

# ---- Counts


def _binom_pmf(k: Number, n: Number, p: Number) -> Number:
    ways = -log(n + 1) - betaln(n - k + 1, k + 1)
    return where((k < 0) | (k > n), 0.0, exp(ways + xlogy(k, p) + xlog1py(n - k, -p)))


def _binom_by_p(h: Number, k: Number, n: Number, p: Number) -> Number:
    """As a difference of neighbours, which holds at p = 0 and p = 1 too."""
    return chain(n, _binomial(k - 1, n - 1, p) - _binomial(k, n - 1, p))


def _binom_sf(k: Number, n: Number, p: Number) -> Number:
    k = _floor(k)
    return where(k >= n, 0.0, betainc(k + 1, where(k >= n, 1.0, n - k), p))


def _binom_cdf(k: Number, n: Number, p: Number) -> Number:
    k = _floor(k)
    return where(k >= n, 1.0, betaincc(k + 1, where(k >= n, 1.0, n - k), p))


def _nbinom_pmf(k: Number, n: Number, p: Number) -> Number:
    return p / (n + k) * beta_density(n, k + 1, p)


_binomial: Special = Special("_binom_pmf", _binom_pmf, None, slope_of(_binom_pmf, 1), _binom_by_p)
BY_NAME["_binom_pmf"] = BY_NAME["_binom_pdf"] = _binomial.on_arguments
formula("_binom_cdf", _binom_cdf)
formula("_binom_sf", _binom_sf)
formula("bdtr", lambda k, n, p: _binom_cdf(k, _floor(n), p))
formula("bdtrc", lambda k, n, p: _binom_sf(k, _floor(n), p))
formula("bdtri", lambda k, n, y: betainccinv(_floor(k) + 1, _floor(n) - _floor(k), y))
formula("_nbinom_pmf", _nbinom_pmf)
formula("_nbinom_pdf", _nbinom_pmf)
formula("_nbinom_cdf", lambda k, n, p: betainc(n, _floor(k) + 1, p))
formula("_nbinom_sf", lambda k, n, p: betaincc(n, _floor(k) + 1, p))
formula("nbdtr", lambda k, n, p: betainc(_floor(n), _floor(k) + 1, p))
formula("nbdtrc", lambda k, n, p: betaincc(_floor(n), _floor(k) + 1, p))
formula("nbdtri", lambda k, n, y: betaincinv(_floor(n), _floor(k) + 1, y))
formula("_nbinom_mean", lambda n, p: n * (1 - p) / p)
formula("_nbinom_variance", lambda n, p: n * (1 - p) / (p * p))
formula("_nbinom_skewness", lambda n, p: (2 - p) / sqrt(n * (1 - p)))
formula("_nbinom_kurtosis_excess", lambda n, p: 6 / n + p * p / (n * (1 - p)))
formula("_binom_mean", lambda n, p: n * p)
formula("_binom_variance", lambda n, p: n * p * (1 - p))
formula("_beta_mean", lambda a, b: a / (a + b))
formula("_beta_variance", lambda a, b: a * b / ((a + b) ** 2 * (a + b + 1)))

# ---- Others


def _ncx2_pdf(x: Number, df: Number, nc: Number) -> Number:
    order, fall = df / 2 - 1, (sqrt(x) - sqrt(nc)) ** 2 / 2
    return exp(order / 2 * log(x / nc) - fall) * ive(order, sqrt(nc * x)) / 2


def _ncx2_slopes(sign: float) -> list[Rule | None]:
    return [
        lambda h, x, df, nc: sign * _ncx2_pdf(x, df, nc),
        None,
        lambda h, x, df, nc: -sign * _ncx2_pdf(x, df + 2, nc),
    ]


def _skewnorm_cdf(x: Number, loc: Number, scale: Number, a: Number) -> Number:
    return ndtr((x - loc) / scale) - 2 * owens_t((x - loc) / scale, a)


def _invgauss_cdf(x: Number, mu: Number, scale: Number) -> Number:
    root = sqrt(scale / x)
    return ndtr(root * (x / mu - 1)) + exp(2 * scale / mu + log_ndtr(-root * (x / mu + 1)))


def _quantiles(name: str, cdf: Rule, inputs: int) -> None:
    inverse(f"_{name}_ppf", _helper(f"_{name}_cdf", cdf, inputs), 0)
    inverse(f"_{name}_isf", _helper(f"_{name}_sf", lambda *args: 1 - cdf(*args), inputs), 0)


def _tukey_quantile(p: Number, lmbda: Number) -> Number:
    return BY_NAME["boxcox"](p, lmbda) - BY_NAME["boxcox1p"](-p, lmbda)


_like("_ncx2_pdf", _ncx2_pdf, True, True, True)
inverse("chndtrix", special("chndtr", *_ncx2_slopes(1.0)), 0)
special("_ncx2_cdf", *_ncx2_slopes(1.0), kernel=scipy.special.chndtr)
inverse("_ncx2_isf", special("_ncx2_sf", *_ncx2_slopes(-1.0)), 0)
inverse("_ncx2_ppf", special("chndtr", *_ncx2_slopes(1.0)), 0)
_like("_skewnorm_cdf", _skewnorm_cdf, True, True, True, True)
_quantiles("skewnorm", _skewnorm_cdf, 4)
_quantiles("invgauss", _invgauss_cdf, 3)
_quantiles("cauchy", lambda x, loc, scale: arctan2(scale, loc - x) / math.pi, 3)
inverse("_cosine_invcdf", special("_cosine_cdf", lambda h, x: (1 + cos(x)) / (2 * math.pi)), 0)
inverse("tklmbda", _helper("tukey_quantile", _tukey_quantile, 2), 0)
