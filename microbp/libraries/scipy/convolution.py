"""Convolution in any number of dimensions, for `scipy.signal` and `scipy.ndimage`."""

import math

from microbp.engine.op import Number
from microbp.ops import shape as moves
from microbp.ops.array_op import ArrayOp
from microbp.ops.signal import convolved

_MOST_TERMS = 300  # in a sum; with more, a Fourier transform is quicker


def flipped(x: Number) -> Number:
    return moves.take(x, index=(slice(None, None, -1),) * len(x.shape))


def _kernel(x: Number, y: Number, mode: str, method: str) -> Number:
    from scipy import signal  # which is slow to import, and ndimage may not need it

    if x.ndim == 2 and method == "direct":
        return signal.convolve2d(x, y, mode)
    return signal.convolve(x, y, mode, method)


def _first_share(
    adjoint: Number, h: Number, x: Number, y: Number, mode: str, method: str
) -> Number:
    return convolve(adjoint, flipped(y), mode="full" if mode == "valid" else "valid", method=method)


def _second_share(
    adjoint: Number, h: Number, x: Number, y: Number, mode: str, method: str
) -> Number:
    pair = (flipped(x), adjoint) if mode == "valid" else (adjoint, flipped(x))
    return convolve(*pair, mode="valid", method=method)


def _formula(x: Number, y: Number, mode: str, method: str) -> Number:
    return convolved(x, y, mode == "full", math.inf if method == "direct" else _MOST_TERMS)


# In "valid" mode, the first input is the larger.
convolve: ArrayOp = ArrayOp("convolve_nd", _kernel, _first_share, _second_share, formula=_formula)
