"""The gamma function and its relatives."""

import math
from functools import cache

import numpy as np
import scipy.special

from microbp.engine.op import Number, chain
from microbp.engine.table import cos, sin, where
from microbp.libraries.scipy.special.op import Special, special


@cache
def polygamma(n: int) -> Special:
    """The nth derivative of the digamma function."""
    if n == 0:
        return psi
    scale = -((-1.0) ** n) * math.factorial(n)
    return Special(
        f"polygamma{n}",
        lambda x: scale * scipy.special.zeta(n + 1.0, x),
        lambda h, x: polygamma(n + 1)(x),
    )


def _rgamma_slope(h: Number, x: Number) -> Number:
    # 1/Γ is smooth through the poles of Γ, where −ψ/Γ is ∞ · 0. Reflection shows it.
    left = x < 0.5
    mirrored, right = where(left, 1 - x, 1.0), where(left, 1.0, x)
    reflected = gamma(mirrored) * (cos(np.pi * x) - psi(mirrored) * sin(np.pi * x) / np.pi)
    return where(left, reflected, -rgamma(right) * psi(right))


def _binom_slope(h: Number, n: Number, k: Number, by_n: bool) -> Number:
    """Where Γ(n + 1) / Γ(k + 1) Γ(n − k + 1) is 0, one factor 1/Γ is 0 and has a slope."""
    rest, zero = n - k + 1, h == 0
    safe_n, safe_k = where(zero, 1.0, n), where(zero, 1.0, k)
    usual = psi(safe_n - safe_k + 1)
    usual = h * (psi(safe_n + 1) - usual if by_n else usual - psi(safe_k + 1))
    n, k, rest = where(zero, n, 1.0), where(zero, k, 1.0), where(zero, rest, 1.0)
    by_rest = rgamma(k + 1) * _rgamma_slope(None, rest)
    if by_n:
        at_zero = by_rest + psi(n + 1) * rgamma(k + 1) * rgamma(rest)
    else:
        at_zero = _rgamma_slope(None, k + 1) * rgamma(rest) - by_rest
    return where(zero, chain(gamma(n + 1), at_zero), usual)


def _poch_slope(h: Number, x: Number, m: Number, by_x: bool) -> Number:
    """Likewise for Γ(x + m) / Γ(x)."""
    zero = h == 0
    safe = where(zero, 1.0, x)
    usual = h * (psi(safe + m) - psi(safe) if by_x else psi(safe + m))
    x, top = where(zero, x, 1.0), where(zero, x + m, 1.0)
    at_zero = psi(top) * rgamma(x) + (_rgamma_slope(None, x) if by_x else 0.0)
    return where(zero, chain(gamma(top), at_zero), usual)


psi: Special = special("psi", lambda h, x: polygamma(1)(x), native="psi")
gamma = special("gamma", lambda h, x: h * psi(x))
gammaln = special("gammaln", lambda h, x: psi(x), native="gammaln")
rgamma: Special = special("rgamma", _rgamma_slope)
betaln = special("betaln", lambda h, a, b: psi(a) - psi(a + b), lambda h, a, b: psi(b) - psi(a + b))
special("loggamma", lambda h, x: psi(x))
special("gammasgn", lambda h, x: 0.0)
special(
    "beta", lambda h, a, b: h * (psi(a) - psi(a + b)), lambda h, a, b: h * (psi(b) - psi(a + b))
)
binom = special(
    "binom",
    lambda h, n, k: _binom_slope(h, n, k, True),
    lambda h, n, k: _binom_slope(h, n, k, False),
)
special(
    "poch", lambda h, x, m: _poch_slope(h, x, m, True), lambda h, x, m: _poch_slope(h, x, m, False)
)


@cache
def zeta(by_s: int) -> Special:
    """Hurwitz's ζ(s, q), differentiated `by_s` times by s."""

    def by_q(h: Number, s: Number, q: Number) -> Number:
        slope = -s * zeta(by_s)(s + 1, q)
        return slope - by_s * zeta(by_s - 1)(s + 1, q) if by_s else slope

    partials = (lambda h, s, q: zeta(by_s + 1)(s, q), by_q)
    if by_s == 0:
        return special("_zeta", *partials)
    return Special(f"zeta_s{by_s}", lambda s, q: _zeta_by_s(by_s, s, q), *partials)


def _zeta_by_s(order: int, s: Number, q: Number) -> Number:
    """Euler and Maclaurin's sum for Σ (k + q)⁻ˢ, differentiated term by term."""
    s, q = np.broadcast_arrays(s, q)
    terms = 24
    bases = q[..., None] + np.arange(terms)
    total = np.sum((-np.log(bases)) ** order * bases ** -s[..., None], axis=-1)
    end = q + terms
    # The rest is end⁻ˢ · (end / (s − 1) + a polynomial in s).
    rising, bernoulli = np.polynomial.Polynomial([0.0, 1.0]), scipy.special.bernoulli(16)
    factors = [end * (-1.0) ** k * math.factorial(k) / (s - 1) ** (k + 1) for k in range(order + 1)]
    factors[0] = factors[0] + 0.5
    for j in range(2, 17, 2):
        for k in range(order + 1):
            size = bernoulli[j] / math.factorial(j)
            factors[k] = factors[k] + size * rising.deriv(k)(s) * end ** (1.0 - j)
        rising *= np.polynomial.Polynomial.fromroots([1 - j, -j])
    for k, factor in enumerate(factors):
        total = total + math.comb(order, k) * factor * (-np.log(end)) ** (order - k) * end**-s
    return np.where(s > -3, total, np.nan)[()]  # further left, the terms cancel


zeta(0)
special("_riemann_zeta", lambda h, s: zeta(1)(s, 1.0))
special("zetac", lambda h, s: zeta(1)(s, 2.0))
