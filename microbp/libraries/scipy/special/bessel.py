"""Bessel's functions and Airy's."""

from functools import cache, partial

import numpy as np
import scipy.special

from microbp.engine.op import Number, Rule
from microbp.engine.table import exp, sign
from microbp.libraries.scipy.special.incomplete import by_columns
from microbp.libraries.scipy.special.op import Special, formula, special

_GRID = np.linspace(0.0, 1.0, 257)


def _kve_by_order(n: int, v: Number, x: Number) -> Number:
    """eˣ Kᵥ(x) = ∫ exp(x − x cosh t) cosh vt dt, on which the trapezoid rule is exact in effect."""
    end = np.arccosh(1 + 50 / x)
    for _ in range(8):  # towards the point where the integrand has fallen by e⁻⁵⁰
        end = np.arccosh(1 + (50 + abs(v) * end) / x)
    t = end * _GRID
    fall = 2 * x * np.sinh(t / 2) ** 2
    terms = t**n * (np.exp(v * t - fall) + (-1) ** n * np.exp(-v * t - fall)) / 2
    return np.trapezoid(terms, t)


def _ive_by_order(n: int, v: Number, x: Number) -> Number:
    """Iᵥ is analytic in v, and Cauchy's formula gives the derivatives of each term of its series.

    The terms (x/2)²ᵏ⁺ᵛ / k! Γ(k + v + 1) peak at one k, so only those round it are added.
    """
    peak = np.maximum(np.hypot(v, x) - v, 0) / 2
    width = int(np.nanmax(9 * np.sqrt(np.minimum(peak, 1e5)), initial=0)) + 25
    k = np.maximum(np.floor(peak) - width, 0) + np.arange(2 * width)
    log_half = np.log(x / 2)
    common = 2 * k * log_half - scipy.special.gammaln(k + 1) - x
    radius = 0.25 / (1 + abs(log_half - np.log(peak + abs(v) + 1)))
    total = 0.0
    for turn in np.exp(2j * np.pi * (np.arange(8) + 0.5) / 16):  # the others are their conjugates
        order = v + radius * turn
        terms = np.exp(common + order * log_half - scipy.special.loggamma(k + order + 1))
        total = total + (terms.sum(axis=1) / turn**n).real
    slope = total / 8 * scipy.special.factorial(n) / radius[:, 0] ** n
    return np.where(
        peak[:, 0] > 1e5, np.nan, np.where((x == 0) & (v > 0), 0.0, slope[:, None])[:, 0]
    )


@cache
def _scaled(name: str, n: int) -> Special:
    """`kve` or `ive`, differentiated n times by its order."""

    def by_x(h: Number, v: Number, x: Number) -> Number:
        beside = (op(v - 1, x) + op(v + 1, x)) / 2
        return h - beside if name == "kve" else beside - h * sign(x)

    partials = (lambda h, v, x: _scaled(name, n + 1)(v, x), by_x)
    if n == 0:
        op = special(name, *partials)
    else:
        kernel = partial(_kve_by_order if name == "kve" else _ive_by_order, n)
        op = Special(f"{name}_{n}", partial(by_columns, kernel), *partials)
    return op


kve, ive = _scaled("kve", 0), _scaled("ive", 0)
jv: Special = special("jv", None, lambda h, v, x: (jv(v - 1, x) - jv(v + 1, x)) / 2)
yv: Special = special("yv", None, lambda h, v, x: (yv(v - 1, x) - yv(v + 1, x)) / 2)
iv: Special = special(
    "iv",
    lambda h, v, x: _scaled("ive", 1)(v, x) * exp(x),
    lambda h, v, x: (iv(v - 1, x) + iv(v + 1, x)) / 2,
)
kv: Special = special(
    "kv",
    lambda h, v, x: _scaled("kve", 1)(v, x) * exp(-x),
    lambda h, v, x: -(kv(v - 1, x) + kv(v + 1, x)) / 2,
)
special("jve", None, jv.partials[1])
special("yve", None, yv.partials[1])
special("yn", None, yv.partials[1], kernel=lambda n, x: scipy.special.yn(np.int64(n), x))
special("kn", None, kv.partials[1], kernel=lambda n, x: scipy.special.kn(np.int64(n), x))

j1 = special("j1", lambda h, x: jv.slope(1, h, (1.0, x)))
y1 = special("y1", lambda h, x: yv.slope(1, h, (1.0, x)))
i1 = special("i1", lambda h, x: iv.slope(1, h, (1.0, x)))
k1 = special("k1", lambda h, x: kv.slope(1, h, (1.0, x)))
i1e = special("i1e", lambda h, x: ive.slope(1, h, (1.0, x)))
k1e = special("k1e", lambda h, x: kve.slope(1, h, (1.0, x)))
special("j0", lambda h, x: -j1(x))
special("y0", lambda h, x: -y1(x))
special("i0", lambda h, x: i1(x))
special("k0", lambda h, x: -k1(x))
special("i0e", lambda h, x: i1e(x) - h * sign(x))
special("k0e", lambda h, x: h - k1e(x))


def spherical(kind: str, below: float, above: float) -> Special:
    """A spherical Bessel function, whose slope is a mixture of its two neighbours."""
    function = getattr(scipy.special, f"spherical_{kind}")

    def slope(h: Number, n: Number, x: Number) -> Number:
        return (below * n * op(abs(n - 1), x) + above * (n + 1) * op(n + 1, x)) / (2 * n + 1)

    op = Special(f"spherical_{kind}", lambda n, x: function(np.int64(n), x), None, slope)
    return op


SPHERICAL = [spherical("jn", 1, -1), spherical("yn", 1, -1)]
SPHERICAL += [spherical("in", 1, 1), spherical("kn", -1, -1)]


def part_of(name: str, k: int, slope: Rule) -> Special:
    """One of the results of a ufunc that has several."""
    return Special(f"{name}{k}", lambda x: getattr(scipy.special, name)(x)[k], slope)


_AIRY: list[Special] = [
    part_of("airy", 0, lambda h, x: _AIRY[1](x)),
    part_of("airy", 1, lambda h, x: x * _AIRY[0](x)),
    part_of("airy", 2, lambda h, x: _AIRY[3](x)),
    part_of("airy", 3, lambda h, x: x * _AIRY[2](x)),
]
formula("airy", lambda x: tuple(op(x) for op in _AIRY))
