"""The points at which `scipy.stats` turns to a limit: a shape or power of 0, or a density's edge.

The limit's formula has no such parameter in it, so its slope would be 0, just where fits begin.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from microbp.arrays.convert import operand
from microbp.engine.op import Number, Rule, chain
from microbp.engine.table import exp, log, log1p, power, where
from microbp.libraries.scipy.operands import is_traced, is_tracked
from microbp.libraries.scipy.refusal import refuse
from microbp.libraries.scipy.special.elementary import boxcox, boxcox1p, exprel
from microbp.libraries.scipy.special.error import log_ndtr, ndtr, normal_density
from microbp.libraries.scipy.special.gamma import betaln, gammaln
from microbp.libraries.signatures import by_name, resolved
from microbp.ops.steps import seen_of


def _log_per(x: Number, c: Number) -> Number:
    """log(1 + cx) / c, which is x at c = 0."""
    logarithm = log1p(chain(c, x))
    near = abs(logarithm) < 1
    return where(near, x / exprel(0)(where(near, logarithm, 0.0)), logarithm / where(near, 1.0, c))


def _extreme_logpdf(x: Number, c: Number) -> Number:
    loglog = -_log_per(x, -c)
    is_edge = (abs(loglog) == math.inf) & ((c != 1) | (loglog > 0))
    return where(is_edge, -math.inf, chain(1 - c, loglog) - exp(loglog))


def _extreme_quantile(log_cdf: Number, c: Number) -> Number:
    gumbel = -log(-log_cdf)
    return gumbel * exprel(0)(-c * gumbel)


def _method(formula: Rule, law: Any, *args: Any) -> Number:
    return formula(*map(operand, args))


def _refused_near_zero(
    places: tuple[int, ...], width: float, law: Any, x: Any, *shapes: Any
) -> Any:
    if any(is_tracked(shapes[k]) and np.any(abs(shapes[k]) <= width) for k in places):
        refuse(f"scipy.stats.{law.name}", "has no derivative rule where a tracked shape is 0")
    return NotImplemented


def _refused(law: Any, *args: Any) -> None:
    refuse(f"scipy.stats.{law.name}", "has no derivative rule for its distribution function")


def _at_the_edge(parts: Rule, which: int, law: Any, *args: Any) -> Any:
    """A density xᵖ eʳ, where `parts` gives x, p and r. exp(p log x + r) has no slope at 0."""
    x = args[which]
    if not is_tracked(x) or not (is_traced(x) or np.any(seen_of(x) == 0)):
        return NotImplemented
    x, p, rest = parts(*map(operand, args))
    is_edge = x == 0
    edge = power(where(is_edge, x, 1.0), p)
    return edge * exp(p * log(where(is_edge, 1.0, x)) + rest)


def _yeojohnson(x: Any, lmbda: Any, xp: Any = None) -> Number:
    x, lmbda = operand(x), operand(lmbda)
    sign = where(x >= 0, 1.0, -1.0)
    return sign * boxcox1p(sign * x, where(x >= 0, lmbda, 2 - lmbda))


def _is_near(parameter: Any, limits: tuple[float, ...], options: dict[str, Any]) -> bool:
    """Whether SciPy's own formula would lose the slope, or its digits, and this one will do."""
    if options.get("nan_policy", "propagate") != "propagate" or options.get("dtype"):
        return False
    is_one = is_tracked(parameter) and not np.ndim(parameter)
    return is_one and any(abs(parameter - limit) < 0.01 for limit in limits)


def _profile(y: Number, log_slopes: Number, axis: int | None = 0, **options: Any) -> Number:
    """The normal log-likelihood of transformed data, at their own mean and variance."""
    total = np.mean(log_slopes, axis, keepdims=True) - log(np.var(y, axis, keepdims=True)) / 2
    total = total * (y.size if axis is None else y.shape[axis])
    return total if options.get("keepdims") else np.squeeze(total, axis)


def _boxcox_llf(lmb: Any, data: Any, **options: Any) -> Any:
    if not _is_near(lmb, (0,), options):
        return NotImplemented
    x = operand(data)
    return _profile(boxcox(x, lmb), (lmb - 1) * log(x), **options)


def _yeojohnson_llf(lmb: Any, data: Any, **options: Any) -> Any:
    if not _is_near(lmb, (0, 2), options):
        return NotImplemented
    x = operand(data)
    sign = where(x >= 0, 1.0, -1.0)
    return _profile(_yeojohnson(x, lmb), (lmb - 1) * sign * log1p(sign * x), **options)


def _pmean(a: Any, p: Any, axis: Any = 0, weights: Any = None, **options: Any) -> Any:
    if not _is_near(p, (0,), options) or not np.all((x := operand(a)) > 0):
        return NotImplemented
    weights = None if weights is None else np.broadcast_to(operand(weights), x.shape)
    mean = np.average(boxcox(x, p), axis, weights, keepdims=options.get("keepdims", False))
    return exp(_log_per(mean, p))


_FORMULAS: dict[str, Rule] = {
    "skewnorm_gen._pdf": lambda x, a: 2 * normal_density(x) * ndtr(chain(a, x)),
    "skewnorm_gen._logpdf": lambda x, a: (
        math.log(2 / math.pi) / 2 - x * x / 2 + log_ndtr(chain(a, x))
    ),
    "genpareto_gen._logpdf": lambda x, c: -chain(1 + c, _log_per(x, c)),
    "genpareto_gen._logsf": lambda x, c: -_log_per(x, c),
    "genextreme_gen._loglogcdf": lambda x, c: -_log_per(x, -c),
    "genextreme_gen._logpdf": _extreme_logpdf,
    "genextreme_gen._ppf": lambda q, c: _extreme_quantile(log(q), c),
    "genextreme_gen._isf": lambda q, c: _extreme_quantile(log1p(-q), c),
}
_LOG_2 = math.log(2)
_POWER_LAWS: dict[str, Rule] = {
    "gamma": lambda x, a: (x, a - 1, -x - gammaln(a)),
    "chi2": lambda x, df: (x, df / 2 - 1, -x / 2 - gammaln(df / 2) - _LOG_2 * df / 2),
    "chi": lambda x, df: (x, df - 1, _LOG_2 * (1 - df / 2) - gammaln(df / 2) - x * x / 2),
    "nakagami": lambda x, nu: (x, 2 * nu - 1, _LOG_2 + nu * (log(nu) - x * x) - gammaln(nu)),
    "f": lambda x, m, n: (
        x,
        m / 2 - 1,
        m / 2 * log(m / n) - (m + n) / 2 * log1p(m * x / n) - betaln(m / 2, n / 2),
    ),
}
_CONTINUOUS: dict[str, Rule] = {
    **{name: partial(_method, formula) for name, formula in _FORMULAS.items()},
    **{f"{law}_gen._pdf": partial(_at_the_edge, parts, 0) for law, parts in _POWER_LAWS.items()},
    **{
        f"{law}_gen._{method}": partial(_refused_near_zero, places, width)
        for law, places, width in (
            ("kappa4", (0, 1), 0),
            ("pearson3", (0,), 2e-5),
            ("ncx2", (1,), 0),
        )
        for method in ("pdf", "logpdf", "cdf", "logcdf", "sf", "ppf", "isf")
    },
    **dict.fromkeys(
        ("genhyperbolic_gen._cdf", "genhyperbolic_gen._sf", "geninvgauss_gen._cdf"), _refused
    ),
}
_poisson = partial(_at_the_edge, lambda k, mu: (mu, k, -mu - gammaln(k + 1)), 1)
_OF_DATA: dict[str, Callable[..., Any]] = {
    "boxcox_llf": _boxcox_llf,
    "yeojohnson_llf": _yeojohnson_llf,
    "pmean": _pmean,
}
RULES = {
    # An inherited method is every distribution's, so only those that a class defines get a rule.
    **{
        method: rule
        for method, rule in resolved("scipy.stats._continuous_distns", _CONTINUOUS).items()
        if not method.__qualname__.startswith("rv_")
    },
    **resolved("scipy.stats._discrete_distns", {"poisson_gen._pmf": _poisson}),
    **resolved("scipy.stats._morestats", {"_yeojohnson_transform": _yeojohnson}),
    **by_name(resolved("scipy.stats", _OF_DATA), known="axis dtype keepdims nan_policy"),
}
