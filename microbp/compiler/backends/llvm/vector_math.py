"""exp, log, log1p, tanh, sin and cos on whole vectors, without branches, and within 4 ulp."""

import math
import sys
from collections.abc import Sequence

from numpy.polynomial import Chebyshev, Polynomial

from microbp.compiler.backends.llvm.ir import bits_of
from microbp.compiler.backends.llvm.register import Register

# ln 2 in two parts. The first has 32 bits, so that its product with any exponent is exact.
_LN2_HIGH = math.floor(math.log(2) * 2**32) / 2**32
_LN2_LOW = 1.9082149292705877e-10
# Adding this rounds a small number to a whole one, which then stands in the lowest bits.
_ROUNDER = 1.5 * 2**52


def _economised(series: list[float], low: float, high: float, terms: int) -> list[float]:
    """A power series cut to fewer terms, with the error spread evenly over an interval."""
    rest = Polynomial([0.0] * terms + series[terms:])
    folded = rest.convert(kind=Chebyshev, domain=[low, high]).truncate(terms)
    return list((folded.convert(kind=Polynomial) + series[:terms]).coef)


# (eʳ − 1 − r) / r², for |r| up to ½ ln 2.
_EXP_TAIL = _economised([1 / math.factorial(n) for n in range(2, 18)], -0.35, 0.35, 10)
# (2 artanh s − 2s) / s³ in powers of s², for |s| up to (√2 − 1) / (√2 + 1), and up to ⅓.
_ARTANH_SERIES = [2 / n for n in range(3, 43, 2)]
_NARROW_LOG_TAIL = _economised(_ARTANH_SERIES, 0.0, 0.0295, 7)
_WIDE_LOG_TAIL = _economised(_ARTANH_SERIES, 0.0, 1 / 9, 10)
# (sin r − r) / r³ and (cos r − 1) / r² in powers of r², for |r| up to ¼π.
_SINE_TAIL, _COSINE_TAIL = (
    _economised([(-1) ** (n + 1) / math.factorial(2 * n + first) for n in range(12)], 0.0, 0.62, 7)
    for first in (3, 2)
)
# ½π in parts of 33 bits, whose products with a count of up to 2²⁰ quarter turns are exact.
_QUARTER_TURN = (
    1.5707963267341256,
    6.077100506303966e-11,
    2.0222662487111665e-21,
    8.4784276603689e-32,
)
WIDEST_ANGLE = 1e6


def polynomial(x: Register, coefficients: Sequence[float]) -> Register:
    """c₀ + c₁x + …, with the even and odd terms apart so that their steps overlap."""
    square = x * x
    halves = []
    for terms in (coefficients[0::2], coefficients[1::2]):
        half = x.beside(terms[-1])
        for term in reversed(terms[:-1]):
            half = half.times_plus(square, term)
        halves.append(half)
    return halves[1].times_plus(x, halves[0])


def _two_to_the(k: Register, more: int = 0) -> Register:
    """2 to the power k + more, which is whole and from −1022 to 1023."""
    return (k + (_ROUNDER + 1023 + more)).on_bits(("shl", 52))


def _split_exp(x: Register) -> tuple[Register, Register]:
    """A whole k and a small q such that eˣ = 2ᵏ(1 + q)."""
    k = x.times_plus(1 / math.log(2), _ROUNDER) - _ROUNDER
    r = k.times_plus(-_LN2_LOW, k.times_plus(-_LN2_HIGH, x))
    return k, (r * r).times_plus(polynomial(r, _EXP_TAIL), r)


def exp(x: Register) -> Register:
    x = (x > 710.0).choose(710.0, x)
    k, q = _split_exp((x < -746.0).choose(-746.0, x))
    half = k.times_plus(0.5, _ROUNDER) - _ROUNDER  # in two steps, to reach subnormals and ∞
    return (q + 1.0) * _two_to_the(half) * _two_to_the(k - half)


def decay(x: Register) -> Register:
    """e to the −|x|. It cannot overflow, and so takes fewer steps than `exp`."""
    x = -abs(x)
    k, q = _split_exp((x < -746.0).choose(-746.0, x))
    scale = _two_to_the(k, more=64)
    return scale.times_plus(q, scale) * 2.0**-64


def tanh(x: Register) -> Register:
    size = abs(x)
    k, q = _split_exp(2.0 * (size > 20.0).choose(20.0, size))
    scale = _two_to_the(k)
    grown = scale.times_plus(q, scale - 1.0)  # e²ˣ − 1, with no cancellation near 0
    return (grown / (grown + 2.0)).intrinsic("copysign", x)


def _split_log1p(f: Register, tail: Sequence[float]) -> tuple[Register, Register]:
    """s and t such that log(1 + f) = f + st."""
    s = f / (f + 2.0)  # log(1 + f) = 2 artanh s, and 2s = f − sf
    square = s * s
    return s, square.times_plus(polynomial(square, tail), -f)


def log(x: Register) -> Register:
    subnormal = x < sys.float_info.min
    normal = subnormal.choose(x * 2.0**54, x)
    # x = 2ᵏ(1 + f), with 1 + f between √½ and √2.
    low = bits_of(math.sqrt(0.5))
    shifted = normal.on_bits(("add", bits_of(1.0) - low))
    k = shifted.on_bits(("lshr", 52), ("or", bits_of(2.0**52))) - (2.0**52 + 1023)
    k = subnormal.choose(k - 54.0, k)
    f = shifted.on_bits(("and", 2**52 - 1), ("add", low)) - 1.0
    s, t = _split_log1p(f, _NARROW_LOG_TAIL)
    h = k.times_plus(_LN2_HIGH, f + s.times_plus(t, k * _LN2_LOW))
    special = (x == 0.0).choose(-math.inf, (x < 0.0).choose(math.nan, x))
    return ((x > 0.0) & (x < math.inf)).choose(h, special)


def log1p(x: Register) -> Register:
    whole = x + 1.0
    lost = (x - (whole - 1.0)) / whole  # what rounding took from 1 + x, times log's slope
    return (x == 0.0).choose(x, log(whole) + (lost == lost).choose(lost, 0.0))


def log1p_up_to_1(x: Register) -> Register:
    """log(1 + x) for x from 0 to 1, which needs no exponent split off."""
    s, t = _split_log1p(x, _WIDE_LOG_TAIL)
    return s.times_plus(t, x)


def sine(x: Register, quarters: int) -> Register:
    """The sine of x plus so many quarter turns, for |x| up to WIDEST_ANGLE."""
    k = x.times_plus(2 / math.pi, _ROUNDER) - _ROUNDER
    r = x
    for part in _QUARTER_TURN:
        r = k.times_plus(-part, r)
    square = r * r
    odd = (x == 0.0).choose(x, (r * square).times_plus(polynomial(square, _SINE_TAIL), r))
    even = square.times_plus(polynomial(square, _COSINE_TAIL), 1.0)
    turns = k + (_ROUNDER + quarters)  # whose last two bits tell the quadrant
    h = (turns.on_bits(("and", 1), ("shl", 62)) == 0.0).choose(odd, even)
    return h * turns.on_bits(("and", 2), ("shl", 62), ("or", bits_of(1.0)))
