"""Convolution and the discrete Fourier transform."""

import numpy as np

from microbp.arrays.kernels import has_nan
from microbp.arrays.ops.moves import flip
from microbp.arrays.ops.op import ArrayOp
from microbp.arrays.ops.packed import Packed, Part
from microbp.arrays.shape import shape_of
from microbp.engine.op import Number


def _convolve(x: Number, y: Number, full: bool, chained: bool) -> Number:
    """If `chained`, a zero factor gives zero, as everywhere in the chain rule."""

    def of(x: Number, y: Number) -> Number:
        return np.convolve(x, y, "full" if full else "valid")

    h = of(x, y)
    if chained and has_nan(h):
        spoilt = of(~np.isfinite(x), y != 0) | of(x != 0, ~np.isfinite(y))
        return np.where(spoilt, h, of(*(np.where(np.isfinite(v), v, 0.0) for v in (x, y))))
    return h


def _convolved_back(adjoint: Number, x: Number, other: Number, full: bool) -> Number:
    is_longer = shape_of(x) >= shape_of(other)
    return convolve(adjoint, flip(other, 0), full=is_longer and not full, chained=True)


def dft(z: Number, axis: int, sign: int) -> Number:
    """Σ z·e^(sign·2πi·jk/n) along an axis, with no factor in front."""
    return fourier.of(z, Part(shape_of(z), True), axis=axis, sign=sign)[0]


convolve: ArrayOp = ArrayOp(
    "convolve",
    _convolve,
    lambda adjoint, h, x, y, full, chained: _convolved_back(adjoint, x, y, full),
    lambda adjoint, h, x, y, full, chained: _convolved_back(adjoint, y, x, full),
)
fourier = Packed(
    "fft",
    lambda z, axis, sign: (
        np.fft.fft(z, axis=axis) if sign < 0 else np.fft.ifft(z, axis=axis, norm="forward")
    ),
    lambda adjoints, results, z, axis, sign: dft(adjoints[0], axis, -sign),
)
