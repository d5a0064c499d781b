"""Exponential, trigonometric and elliptic integrals, and the hypergeometric family."""

import math
from collections.abc import Callable

import numpy as np
import scipy.special

from microbp.engine.op import Number, Rule
from microbp.engine.table import cos, cosh, divide, exp, log, sin, sqrt, where
from microbp.libraries.scipy.special.bessel import SPHERICAL, part_of
from microbp.libraries.scipy.special.elementary import exprel
from microbp.libraries.scipy.special.op import Special, formula, slope_of, special, ufunc_named


def _pair(name: str, first: Rule, second: Rule) -> None:
    parts = part_of(name, 0, first), part_of(name, 1, second)
    formula(name, lambda x: tuple(op(x) for op in parts))


def _whole_first(name: str) -> Rule:
    """The ufunc, given its first argument as integers where they are whole, as it prefers."""
    ufunc = ufunc_named(name)
    return lambda n, *more: ufunc(np.int64(n) if np.all(n % 1 == 0) else n, *more)


special("expi", lambda h, x: divide(exp(x), x))
special("exp1", lambda h, x: -divide(exp(-x), x))
special("_scaled_exp1", lambda h, x: h + divide(h, x) - 1)
expn: Special = special(
    "expn",
    None,
    lambda h, n, x: -where(n > 0, expn(abs(n - 1), x), h + divide(h, x)),
    kernel=_whole_first("expn"),
)
special("spence", lambda h, x: -divide(1.0, exprel(0)(log(x))))
_pair("sici", lambda h, x: SPHERICAL[0](0.0, x), lambda h, x: divide(cos(x), x))
_pair("shichi", lambda h, x: SPHERICAL[2](0.0, x), lambda h, x: divide(cosh(x), x))
_pair("fresnel", lambda h, x: sin(math.pi / 2 * x * x), lambda h, x: cos(math.pi / 2 * x * x))

hyp0f1: Special = special("hyp0f1", None, lambda h, b, x: divide(hyp0f1(b + 1, x), b))
hyp1f1: Special = special(
    "hyp1f1", None, None, lambda h, a, b, x: divide(a, b) * hyp1f1(a + 1, b + 1, x)
)
hyperu: Special = special("hyperu", None, None, lambda h, a, b, x: -a * hyperu(a + 1, b + 1, x))
hyp2f1: Special = special(
    "hyp2f1",
    *[None] * 3,
    lambda h, a, b, c, x: divide(a * b, c) * hyp2f1(a + 1, b + 1, c + 1, x),
)


def _elliptic_slope(sign: float, power: float) -> Rule:
    """The slope of ∫ (1 − m sin² t)^power dt to π/2, as a hypergeometric function of m."""
    return lambda h, m: sign * math.pi / 8 * hyp2f1(1 - power, 1.5, 2.0, m)


def _delta(phi: Number, m: Number) -> Number:
    return sqrt(1 - m * sin(phi) ** 2)


def _ellipkinc_by_m(h: Number, phi: Number, m: Number) -> Number:
    edge = sin(phi) * cos(phi) / _delta(phi, m)
    return divide(h - _sine_squared(phi, m) - edge, 2 * (1 - m))


def _sine_squared(phi: Number, m: Number) -> Number:
    """(F − E) / m, which is ∫ sin² t / Δ dt. Near m = 0 it is taken from its series."""
    small = abs(m) < 1e-3
    safe = where(small, 0.5, m)
    series, moment, size = 0.0, phi, 1.0
    for k in range(1, 8):
        moment = ((2 * k - 1) * moment - sin(phi) ** (2 * k - 1) * cos(phi)) / (2 * k)
        series, size = series + size * moment, size * m * (2 * k - 1) / (2 * k)
    return where(small, series, (ellipkinc(phi, safe) - ellipeinc(phi, safe)) / safe)


ellipk = special("ellipk", _elliptic_slope(1.0, -0.5))
special("ellipe", _elliptic_slope(-1.0, 0.5))
special("ellipkm1", lambda h, p: -ellipk.slope(0, h, (1 - p,)))
ellipkinc: Special = special(
    "ellipkinc", lambda h, phi, m: divide(1.0, _delta(phi, m)), _ellipkinc_by_m
)
ellipeinc: Special = special(
    "ellipeinc", lambda h, phi, m: _delta(phi, m), lambda h, phi, m: -_sine_squared(phi, m) / 2
)


def _agm(a: Number, b: Number) -> Number:
    return math.pi / 4 * (a + b) / ellipk(((a - b) / (a + b)) ** 2)


special("agm", slope_of(_agm, 0), slope_of(_agm, 1))


def _polynomial(
    name: str, shapes: int, slope: Callable[..., Number], mirror: tuple[float, int] | None = None
) -> Special:
    """A family of orthogonal polynomials. `slope` takes n − 1 in place of the degree n.

    With `mirror = (sign, k)`, a negative degree n stands for `sign` times the degree −n − k.
    """

    def by_x(h: Number, n: Number, *inputs: Number) -> Number:
        sign = 1.0
        if mirror is not None:
            sign, n = where(n < 0, mirror[0], 1.0), where(n < 0, -n - mirror[1], n)
        is_flat = (n == 0) | (n == -1)
        return where(is_flat, 0.0, sign * slope(where(is_flat, 0.0, n - 1), *inputs))

    return special(
        f"eval_{name}", *[None] * (1 + shapes), by_x, kernel=_whole_first(f"eval_{name}")
    )


jacobi: Special = _polynomial(
    "jacobi", 2, lambda k, a, b, x: (k + a + b + 2) / 2 * jacobi(k, a + 1, b + 1, x)
)
gegenbauer: Special = _polynomial("gegenbauer", 1, lambda k, a, x: 2 * a * gegenbauer(k, a + 1, x))
genlaguerre: Special = _polynomial("genlaguerre", 1, lambda k, a, x: -genlaguerre(k, a + 1, x))
hermite: Special = _polynomial("hermite", 0, lambda k, x: 2 * (k + 1) * hermite(k, x))
hermitenorm: Special = _polynomial("hermitenorm", 0, lambda k, x: (k + 1) * hermitenorm(k, x))
legendre = _polynomial("legendre", 0, lambda k, x: gegenbauer(k, 1.5, x), (1.0, 1))
chebyu = _polynomial("chebyu", 0, lambda k, x: 2 * gegenbauer(k, 2.0, x), (-1.0, 2))
chebyt = _polynomial("chebyt", 0, lambda k, x: (k + 1) * chebyu(k, x), (1.0, 0))
_polynomial("laguerre", 0, lambda k, x: -genlaguerre(k, 1.0, x))
formula("eval_chebyc", lambda n, x: 2 * chebyt.on_arguments(n, x / 2))
formula("eval_chebys", lambda n, x: chebyu.on_arguments(n, x / 2))
formula("eval_sh_chebyt", lambda n, x: chebyt.on_arguments(n, 2 * x - 1))
formula("eval_sh_chebyu", lambda n, x: chebyu.on_arguments(n, 2 * x - 1))
formula("eval_sh_legendre", lambda n, x: legendre.on_arguments(n, 2 * x - 1))


def _faddeeva(imaginary: bool) -> Special:
    """One part of w(x + iy), whose derivative is 2i/√π − 2zw."""

    def kernel(x: Number, y: Number) -> Number:
        w = scipy.special.wofz(x + 1j * y)
        return np.array(w.imag if imaginary else w.real)

    def real_slope(h: Number, x: Number, y: Number) -> Number:
        return -2 * (x * wofz_real(x, y) - y * wofz_imag(x, y))

    def imag_slope(h: Number, x: Number, y: Number) -> Number:
        return 2 / math.sqrt(math.pi) - 2 * (x * wofz_imag(x, y) + y * wofz_real(x, y))

    if imaginary:
        return Special("wofz_imag", kernel, imag_slope, real_slope)
    return Special("wofz_real", kernel, real_slope, lambda h, x, y: -imag_slope(h, x, y))


def _voigt(x: Number, sigma: Number, gamma: Number) -> Number:
    # Far from the centre the slopes of w cancel. There the profile is a Cauchy density smoothed
    # by Σ (σ²/2)ᵏ/k! ∂²ᵏ, and the terms are the imaginary parts of (2k − 1)!! σ²ᵏ / z²ᵏ⁺¹.
    size = x * x + gamma * gamma
    far = size > 400 * sigma * sigma
    width = where(far, 1.0, sigma) * math.sqrt(2)
    near = wofz_real(x / width, gamma / width) / (width * math.sqrt(math.pi))
    size = where(far, size, 1.0)
    real, imag = x / size, gamma / size
    step = sigma * sigma * (real * real - imag * imag), 2 * sigma * sigma * real * imag
    total = imag
    for k in range(1, 10):
        real, imag = real * step[0] - imag * step[1], real * step[1] + imag * step[0]
        total = total + math.prod(range(1, 2 * k, 2)) * imag
    return where(far, total / math.pi, near)


wofz_real: Special = _faddeeva(False)
wofz_imag: Special = _faddeeva(True)
special("voigt_profile", *(slope_of(_voigt, i) for i in range(3)))
