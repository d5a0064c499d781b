"""Convolution as a sum over sliding windows: the formula that native code runs for it."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from microbp.engine.op import Number
from microbp.ops import shape as moves
from microbp.ops.array_op import ArrayOp

windows = ArrayOp("sliding_windows", sliding_window_view)


def padded(x: Number, widths: list[tuple[int, int]], mode: str, fill: Number = 0.0) -> Number:
    """As `np.pad`."""
    for axis, (before, after) in enumerate(widths):
        if not before and not after:
            continue
        n = x.shape[axis]
        places = np.pad(np.arange(n), (before, after), mode)  # type: ignore[call-overload]
        first, last = (
            moves.broadcast(fill, shape=(*x.shape[:axis], len(side), *x.shape[axis + 1 :]))
            if mode == "constant"
            else moves.take(x, index=moves.along(axis, side))
            for side in (places[:before], places[before + n :])
        )
        x = moves.concatenate(
            first, x, last, axis=axis, bounds=(0, before, before + n, len(places))
        )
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
    return moves.total(terms, axes=tuple(range(y.ndim, 2 * y.ndim)), keepdims=False)
