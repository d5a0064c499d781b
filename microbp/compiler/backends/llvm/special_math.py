"""SciPy's commonest special functions on whole vectors: those of the gamma and normal families."""

import math

from microbp.compiler.backends.llvm.register import Register
from microbp.compiler.backends.llvm.vector_math import decay, exp, log, log1p, polynomial

# Chebyshev interpolants, from `mpmath.chebyfit`.
# fmt: off
# (1 + 2x) erfcx x, in powers of (x − 4) / (x + 4), for x from 0 to ∞.
_ERFCX = (
    1.2329951186255526, -0.1396211168405625, 0.015379652102610162,
    0.0680970542546862, -0.10103906603585294, 0.09373283499865172,
    -0.06633036582050367, 0.0371675155318432, -0.01619773397992426,
    0.005031970032548695, -0.0007577737141838885, -0.00019925700412184815,
    0.0001506231178516207, -2.439811794207995e-05, -1.1225140354449658e-05,
    5.707239573693257e-06, 2.980596055322769e-07, -8.218020654813044e-07,
    7.111912428010423e-08, 1.0683442926744586e-07, -1.6357383982124768e-08,
    -1.2544825403855518e-08, 1.5712153638319064e-09, 9.655408225482863e-10,
)
# erf x / x, in powers of x², for x up to 1.
_ERF = (
    1.1283791670955126, -0.37612638903183543, 0.11283791670945006,
    -0.02686617064323777, 0.0052239776071164225, -0.0008548325975389692,
    0.00012055294904839707, -1.492473690741966e-05, 1.6447424703317362e-06,
    -1.6208483801871705e-07, 1.3720064546777686e-08, -7.795898827002142e-10,
)
# ln Γ(x) / (x − 1)(x − 2) and ψ(x) / (x − its root), in powers of x − 1.5, for x from 1 to 2.
_LOG_GAMMA = (
    0.4831289505409809, -0.14595989591430594, 0.06291140107456485,
    -0.03130848750105327, 0.01679709863121395, -0.009425622444829649,
    0.005446457842219553, -0.0032120742206072908, 0.0019229162321227923,
    -0.001164411377219605, 0.0007115202752051298, -0.00043803516132580534,
    0.00027130273545114005, -0.0001685717945035172, 0.00010541715222185904,
    -6.793733027397047e-05, 4.281642862794779e-05, -2.148770252062576e-05,
    1.3584275459130943e-05, -1.8527803997032962e-05, 1.1820969445467145e-05,
)
_PSI = (
    0.951055876031833, -0.4236274212814605, 0.2405424842407742,
    -0.14840492305390884, 0.09498872445494122, -0.061922133273064534,
    0.04076083381242074, -0.02697579675613825, 0.0179072524394512,
    -0.011908218001568644, 0.007926944646403797, -0.005279964873257405,
    0.003519006401502276, -0.002345267632540769, 0.0015566317474486838,
    -0.0010376374098418604, 0.0007233266279287554, -0.0004821990530566789,
    0.0002272331660987376, -0.00015148586836773365, 0.00025968482126430747,
    -0.00017312261802727394,
)
# fmt: on
_PSI_ROOT = 0.46163214496836236, -1.5522348162858677e-17  # less 1, in two parts

_FAR = 10  # from here on, Stirling's series serve
_BERNOULLI = {2: 1 / 6, 4: -1 / 30, 6: 1 / 42, 8: -1 / 30, 10: 5 / 66, 12: -691 / 2730, 14: 7 / 6}
_ROOT_HALF = math.sqrt(0.5)


def _scaled_tail(size: Register) -> Register:
    """erfcx, from 0 on."""
    near = (size > 1e300).choose(1e300, size)
    return polynomial((near - 4.0) / (near + 4.0), _ERFCX) * 0.5 / (size + 0.5)


def _square(x: Register) -> tuple[Register, Register]:
    """x², and what rounding took from it. Far out, where exp has given up, x counts as 40."""
    x = (abs(x) > 40.0).choose(40.0, x)
    high, square = x.on_bits(("and", -(2**27))), x * x
    return square, (x - high).times_plus(x + high, high * high - square)


def _tail(x: Register, scale: float, squared: float) -> Register:
    """erfc(scale · |x|). The square of the scale is exact."""
    square, lost = _square(x)
    scaled = _scaled_tail(abs(x) * scale)
    return scaled.times_plus(lost * -squared, scaled) * decay(square * squared)


def erfc(x: Register) -> Register:
    tail = _tail(x, 1.0, 1.0)
    return (x == 0.0).choose(1.0, (x < 0.0).choose(2.0 - tail, tail))


def erf(x: Register) -> Register:
    far = (1.0 - _tail(x, 1.0, 1.0)).intrinsic("copysign", x)
    return (abs(x) < 1.0).choose(x * polynomial(x * x, _ERF), far)


def erfcx(x: Register) -> Register:
    def mirrored() -> Register:
        square, lost = _square(x)
        return exp(square) * lost.times_plus(2.0, 2.0) - scaled

    scaled = (x == 0.0).choose(1.0, _scaled_tail(abs(x)))
    return (x < 0.0).rarely(mirrored, scaled)


def ndtr(x: Register) -> Register:
    tail = 0.5 * _tail(x, _ROOT_HALF, 0.5)
    return (x == 0.0).choose(0.5, (x > 0.0).choose(1.0 - tail, tail))


def log_ndtr(x: Register) -> Register:
    scaled = 0.5 * _scaled_tail(abs(x) * _ROOT_HALF)
    square, lost = _square(x)
    tail = scaled.times_plus(lost * -0.5, scaled) * decay(square * 0.5)
    return (x > 0.0).choose(log1p(-tail), log(scaled) - 0.5 * x * x)


def _reduced(x: Register) -> tuple[Register, Register, Register]:
    """For x from 1 to _FAR: its fraction u, the p for which Γ(x) = p · Γ(1 + u), and p's slope."""
    product, slope = x.beside(1.0), x.beside(0.0)
    for k in range(1, _FAR - 1):
        counts, factor = x >= k + 1.0, x - float(k)
        slope = counts.choose(slope.times_plus(factor, product), slope)
        product = counts.choose(product * factor, product)
    return x - x.intrinsic("floor"), product, slope


def gammaln(x: Register) -> Register:
    u, product, _ = _reduced(x)
    is_small, is_far = x < 1.0, x >= float(_FAR)
    logarithm, step = log((is_small | is_far).choose(x, product)), x.beside(1.0) / x
    near = (u * (u - 1.0)).times_plus(
        polynomial(u - 0.5, _LOG_GAMMA), is_small.choose(-logarithm, logarithm)
    )
    series = polynomial(step * step, [b / (n * (n - 1)) for n, b in _BERNOULLI.items()])
    far = (x - 0.5).times_plus(
        logarithm - 1.0, step.times_plus(series, math.log(math.tau) / 2 - 0.5)
    )
    return (x <= 0.0).rarely(
        lambda: (x == -math.inf).choose(x, x.from_libm("lgamma")), is_far.choose(far, near)
    )


def psi(x: Register) -> Register:
    def reflection() -> Register:
        turn = x - x.intrinsic("rint")
        poles = (x == 0.0).choose(x.beside(-1.0) / x, math.nan)
        return (turn == 0.0).choose(
            poles, h - x.beside(math.pi) / (turn * math.pi).from_libm("tan")
        )

    y = (x <= 0.0).choose(1.0 - x, x)
    u, product, slope = _reduced(y)
    is_small, is_far = y < 1.0, y >= float(_FAR)
    step = (is_small | is_far).choose(-1.0, slope) / (is_small | is_far).choose(y, product)
    near = (u - _PSI_ROOT[0] - _PSI_ROOT[1]).times_plus(polynomial(u - 0.5, _PSI), step)
    series = polynomial(step * step, [b / n for n, b in _BERNOULLI.items()])
    h = is_far.choose(log(y) + step * (0.5 - step * series), near)
    return (x <= 0.0).rarely(reflection, h)
