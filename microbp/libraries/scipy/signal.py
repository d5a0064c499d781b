"""The rules for `scipy.signal`: convolutions and linear filters."""

from functools import partial
from typing import Any

import numpy as np
from scipy import signal

from microbp.arrays.convert import is_complex, numeric, operand
from microbp.engine.op import Number, chain
from microbp.libraries.scipy.convolution import convolve, flipped
from microbp.libraries.scipy.operands import flat
from microbp.libraries.signatures import existing
from microbp.ops import shape as moves
from microbp.ops.array_op import ArrayOp
from microbp.ops.pairs import paired
from microbp.ops.shape import shape_of
from microbp.ops.signal import padded


def _convolve(in1: Any, in2: Any, mode: str = "full", method: str = "auto") -> Any:
    x, y = numeric(in1), numeric(in2)
    if is_complex(x) or is_complex(y):
        (a, b), (c, d) = ((z.real, z.imag) for z in (x, y))
        ac, bd, ad, bc = (
            _convolve(*pair, mode, method) for pair in ((a, c), (b, d), (a, d), (b, c))
        )
        return paired(ac - bd, ad + bc)
    if not shape_of(x) or np.ndim(x) != np.ndim(y) or mode not in ("full", "same", "valid"):
        return NotImplemented
    if mode == "valid":
        x, y = (x, y) if x.size >= y.size else (y, x)
        return convolve(x, y, mode=mode, method=method)
    full = convolve(x, y, mode="full", method=method)
    middle = (slice((k - 1) // 2, (k - 1) // 2 + n) for n, k in zip(x.shape, y.shape, strict=True))
    return moves.take(full, index=tuple(middle)) if mode == "same" else full


def _correlate(in1: Any, in2: Any, mode: str = "full", method: str = "auto") -> Any:
    return _convolve(in1, np.conj(flipped(np.atleast_1d(numeric(in2)))), mode, method)


def _fftconvolve(in1: Any, in2: Any, mode: str = "full", axes: Any = None) -> Any:
    return _convolve(in1, in2, mode, "fft") if axes is None else NotImplemented


_BOUNDARIES = {"fill": "constant", "pad": "constant", "wrap": "wrap", "circular": "wrap"}
_BOUNDARIES |= {"symm": "symmetric", "symmetric": "symmetric"}


def _in_plane(
    flip: bool, in1: Any, in2: Any, mode: str = "full", boundary: str = "fill", fillvalue: Any = 0
) -> Number:
    x, y = operand(in1), operand(in2)
    if np.ndim(x) != 2 or np.ndim(y) != 2:
        raise ValueError("both inputs must be matrices")
    y = flipped(y) if flip else y
    if mode == "valid":
        return _convolve(x, y, mode, "direct")
    widths = [(k - 1, k - 1) if mode == "full" else (k // 2, (k - 1) // 2) for k in y.shape]
    widths = [pair[::-1] for pair in widths] if flip else widths
    x = padded(x, widths, _BOUNDARIES[boundary], operand(fillvalue))
    return convolve(x, y, mode="valid", method="direct")


def _backwards(b: Number, a: Number, x: Number) -> Number:
    """The transpose of a filter is the same filter, run against time."""
    last = len(x.shape) - 1
    return moves.flip(_filter(b, a, moves.flip(x, last)), last)


def _lagged(weights: Number, x: Number, count: int) -> Number:
    """Σ weights[t] x[t − k], for each lag k."""
    n, axes = x.shape[-1], tuple(range(len(x.shape)))

    def at_lag(k: int) -> Number:
        late = moves.take(weights, index=(..., slice(k, None)))
        early = moves.take(x, index=(..., slice(max(n - k, 0))))
        return moves.total(chain(late, early), axes=axes, keepdims=False)

    return moves.stack(*map(at_lag, range(count)), axis=0)


_ONE = np.ones(1)
_filter: ArrayOp = ArrayOp(
    "lfilter",
    signal.lfilter,
    lambda adjoint, h, b, a, x: _lagged(_backwards(_ONE, a, adjoint), x, b.shape[0]),
    lambda adjoint, h, b, a, x: -_lagged(_backwards(_ONE, a, adjoint), h, a.shape[0]),
    lambda adjoint, h, b, a, x: _backwards(b, a, adjoint),
)


def _to_length(x: Number, n: int) -> Number:
    """Cut, or filled with zeros, along the last axis."""
    return np.concatenate([x[..., :n], np.zeros((*x.shape[:-1], max(n - x.shape[-1], 0)))], -1)


def _lfilter(b: Any, a: Any, x: Any, axis: int = -1, zi: Any = None) -> Any:
    b, a, x = flat(operand(b)), flat(operand(a)), np.moveaxis(operand(x), axis, -1)
    y = _filter(b, a, x)
    if zi is None:
        return np.moveaxis(y, -1, axis)
    n, order = x.shape[-1], max(len(a), len(b)) - 1
    state = np.broadcast_to(np.moveaxis(operand(zi), axis, -1), (*x.shape[:-1], order))
    y = y + _filter(a[:1], a, _to_length(state, n))
    # What is left for later: the rest of the old state, and what the last samples have put by.
    final, b, a = _to_length(state[..., n:], order), b / a[0], a / a[0]
    for k in range(1, min(order, n) + 1):
        final = final + _to_length(b[k:], order) * x[..., -k, None]
        final = final - _to_length(a[k:], order) * y[..., -k, None]
    return np.moveaxis(y, -1, axis), np.moveaxis(final, -1, axis)


def _sosfilt(sos: Any, x: Any, axis: int = -1, zi: Any = None) -> Any:
    sections, y, finals = np.atleast_2d(operand(sos)), operand(x), []
    for k, section in enumerate(sections):
        y = _lfilter(section[:3], section[3:], y, axis, None if zi is None else operand(zi)[k])
        if zi is not None:
            y, final = y
            finals.append(final)
    return y if zi is None else (y, np.stack(finals))


RULES = {
    signal.convolve: _convolve,
    signal.correlate: _correlate,
    signal.fftconvolve: _fftconvolve,
    signal.oaconvolve: _fftconvolve,
    signal.convolve2d: partial(_in_plane, False),
    signal.correlate2d: partial(_in_plane, True),
    signal.lfilter: _lfilter,
    signal.sosfilt: _sosfilt,
}
NO_GRADIENT = [signal.choose_conv_method, signal.argrelmax, signal.argrelmin]
NO_GRADIENT += existing("scipy.signal._peak_finding", "_local_maxima_1d _select_by_peak_distance")
