"""Convolution and the discrete Fourier transform."""

import numpy as np

from microbp.arrays import pairs
from microbp.arrays.kernels import has_nan
from microbp.arrays.shape import shape_of
from microbp.arrays.sliding import convolved
from microbp.engine.op import Number
from microbp.ops.array_op import ArrayOp
from microbp.ops.shape import flip, stack, take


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
    if paired := pairs.is_complex(z):
        z = stack(z.real, z.imag, axis=z.ndim)
    h = fourier(z, axis=axis, sign=sign, paired=paired)
    return pairs.paired(take(h, index=(..., 0)), take(h, index=(..., 1)))


def _fourier(x: Number, axis: int, sign: int, paired: bool, out: Number = None) -> Number:
    """The parts of a complex number lie along a last axis, as they do in NumPy's memory."""
    z = np.ascontiguousarray(x, float).view(complex)[..., 0] if paired else np.asarray(x, float)
    h = np.empty(z.shape, complex) if out is None else out.view(complex)[..., 0]
    if sign < 0:
        np.fft.fft(z, axis=axis, out=h)
    else:
        np.fft.ifft(z, axis=axis, norm="forward", out=h)
    return h[..., None].view(float)


def _fourier_share(
    adjoint: Number, h: Number, x: Number, axis: int, sign: int, paired: bool
) -> Number:
    share = fourier(adjoint, axis=axis, sign=-sign, paired=True)
    return share if paired else take(share, index=(..., 0))


convolve: ArrayOp = ArrayOp(
    "convolve",
    _convolve,
    lambda adjoint, h, x, y, full, chained: _convolved_back(adjoint, x, y, full),
    lambda adjoint, h, x, y, full, chained: _convolved_back(adjoint, y, x, full),
    formula=lambda x, y, full, chained: convolved(x, y, full),
)
fourier: ArrayOp = ArrayOp("fft", _fourier, _fourier_share, fills=True)
