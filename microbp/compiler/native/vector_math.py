"""exp, log, log1p and tanh on whole vectors, without branches, and within 4 ulp."""

import math
import sys
from collections.abc import Sequence

from microbp.compiler.native.ir import bits_of
from microbp.compiler.native.register import Register

# ln 2 in two parts. The first has 32 bits, so that its product with any exponent is exact.
_LN2_HIGH = math.floor(math.log(2) * 2**32) / 2**32
_LN2_LOW = 1.9082149292705877e-10
# Adding this rounds a small number to a whole one, which then stands in the lowest bits.
_ROUNDER = 1.5 * 2**52


def _polynomial(x: Register, coefficients: Sequence[float]) -> Register:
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
    # |r| ≤ ½ ln 2, where Taylor's series is exact to the last digit after 13 terms.
    return k, (r * r).times_plus(_polynomial(r, [1 / math.factorial(n) for n in range(2, 14)]), r)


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


def log(x: Register) -> Register:
    subnormal = x < sys.float_info.min
    normal = subnormal.choose(x * 2.0**54, x)
    # x = 2ᵏ(1 + f), with 1 + f between √½ and √2.
    low = bits_of(math.sqrt(0.5))
    shifted = normal.on_bits(("add", bits_of(1.0) - low))
    k = shifted.on_bits(("lshr", 52), ("or", bits_of(2.0**52))) - (2.0**52 + 1023)
    k = subnormal.choose(k - 54.0, k)
    f = shifted.on_bits(("and", 2**52 - 1), ("add", low)) - 1.0
    # log(1 + f) = 2 artanh s = 2s + s·tail, and 2s = f − sf.
    s = f / (f + 2.0)
    square = s * s
    tail = square * _polynomial(square, [2 / n for n in range(3, 23, 2)])
    h = k.times_plus(_LN2_HIGH, f + s.times_plus(tail - f, k * _LN2_LOW))
    special = (x == 0.0).choose(-math.inf, (x < 0.0).choose(math.nan, x))
    return ((x > 0.0) & (x < math.inf)).choose(h, special)


def log1p(x: Register) -> Register:
    whole = x + 1.0
    lost = (x - (whole - 1.0)) / whole  # what rounding took from 1 + x, times log's slope
    return (x == 0.0).choose(x, log(whole) + (lost == lost).choose(lost, 0.0))
