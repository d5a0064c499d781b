"""Convolution, the discrete Fourier transform, and the search among sorted knots."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from microbp.engine.op import Number
from microbp.engine.table import where
from microbp.ops import pairs
from microbp.ops.array_op import ArrayOp
from microbp.ops.matmul import has_nan
from microbp.ops.shape import along, broadcast, concatenate, flip, shape_of, stack, take, total

windows = ArrayOp("sliding_windows", sliding_window_view)


def padded(x: Number, widths: list[tuple[int, int]], mode: str, fill: Number = 0.0) -> Number:
    """As `np.pad`."""
    for axis, (before, after) in enumerate(widths):
        if not before and not after:
            continue
        n = x.shape[axis]
        places = np.pad(np.arange(n), (before, after), mode)  # type: ignore[call-overload]
        first, last = (
            broadcast(fill, shape=(*x.shape[:axis], len(side), *x.shape[axis + 1 :]))
            if mode == "constant"
            else take(x, index=along(axis, side))
            for side in (places[:before], places[before + n :])
        )
        x = concatenate(first, x, last, axis=axis, bounds=(0, before, before + n, len(places)))
    return x


def convolved(x: Number, y: Number, full: bool, most_terms: float = math.inf) -> Number:
    """NotImplemented if both the sums and their terms are more than `most_terms`."""
    x, y = (x, y) if x.size >= y.size else (y, x)
    if x.ndim != y.ndim or not y.size:
        return NotImplemented
    if full:
        x = padded(x, [(k - 1, k - 1) for k in y.shape], "constant")
    shape = [n - k + 1 for n, k in zip(x.shape, y.shape, strict=True)]
    if min(shape) < 1 or min(math.prod(shape), y.size) > most_terms:
        return NotImplemented
    terms = windows(x, window_shape=y.shape) * y[(slice(None, None, -1),) * y.ndim]
    return total(terms, axes=tuple(range(y.ndim, 2 * y.ndim)), keepdims=False)


_MOST_KNOTS, _MOST_PAIRS = 256, 8192  # it compares each point with each knot


def knots_up_to(x: Number, knots: Number) -> Number:
    """`np.searchsorted(knots, x, "right")`, or NaN if the knots do not ascend."""
    if knots.ndim != 1 or not 1 < len(knots) <= max(_MOST_KNOTS, _MOST_PAIRS // max(x.size, 1)):
        return NotImplemented
    beyond = (knots.reshape(-1, *[1] * x.ndim) > x).sum(0)
    ascends = (knots[1:] >= knots[:-1]).sum() == len(knots) - 1
    return where(ascends, float(len(knots)), math.nan) - beyond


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
