"""Distributions that SciPy gives a formula of its own where a shape is 0.

That formula has no shape in it, so its slope in the shape would be 0, just where fits begin.
"""

import math
from functools import partial
from typing import Any

import numpy as np
from scipy import stats

from microbp.arrays.convert import operand
from microbp.engine.op import Number, Rule, chain
from microbp.engine.table import exp, log, log1p, where
from microbp.libraries.scipy.operands import is_tracked
from microbp.libraries.scipy.refusal import refuse
from microbp.libraries.scipy.special.elementary import exprel
from microbp.libraries.scipy.special.error import log_ndtr, ndtr, normal_density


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


_FORMULAS: dict[tuple[Any, str], Rule] = {
    (stats.skewnorm, "_pdf"): lambda x, a: 2 * normal_density(x) * ndtr(chain(a, x)),
    (stats.skewnorm, "_logpdf"): lambda x, a: (
        math.log(2 / math.pi) / 2 - x * x / 2 + log_ndtr(chain(a, x))
    ),
    (stats.genpareto, "_logpdf"): lambda x, c: -chain(1 + c, _log_per(x, c)),
    (stats.genpareto, "_logsf"): lambda x, c: -_log_per(x, c),
    (stats.genextreme, "_loglogcdf"): lambda x, c: -_log_per(x, -c),
    (stats.genextreme, "_logpdf"): _extreme_logpdf,
    (stats.genextreme, "_ppf"): lambda q, c: _extreme_quantile(log(q), c),
    (stats.genextreme, "_isf"): lambda q, c: _extreme_quantile(log1p(-q), c),
}
RULES: dict[Any, Rule] = {
    getattr(type(law), name): partial(_method, formula)
    for (law, name), formula in _FORMULAS.items()
}
for _law, _places, _width in (
    (stats.kappa4, (0, 1), 0),
    (stats.pearson3, (0,), 2e-5),
    (stats.ncx2, (1,), 0),
):
    RULES |= {
        method: partial(_refused_near_zero, _places, _width)
        for name, method in vars(type(_law)).items()
        if name in ("_pdf", "_logpdf", "_cdf", "_logcdf", "_sf", "_ppf", "_isf")
    }
RULES |= {type(law)._cdf: _refused for law in (stats.genhyperbolic, stats.geninvgauss)}
RULES[type(stats.genhyperbolic)._sf] = _refused
