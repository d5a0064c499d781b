"""`np.fft`, from the one transform of complex numbers along one axis."""

from functools import partial
from typing import Any

import numpy as np

from microbp.arrays.convert import axes_of, numeric, operand
from microbp.arrays.numpy import shapes
from microbp.arrays.numpy.registry import Function, Rules
from microbp.engine.op import Number
from microbp.ops import pairs
from microbp.ops import shape as moves
from microbp.ops.signal import dft

RULES = Rules()
_SWAPPED = {None: "forward", "backward": "forward", "ortho": "ortho", "forward": "backward"}


def _with_length(x: Number, n: int, axis: int) -> Number:
    """Cut short, or padded with zeros."""
    if n < 1:
        raise ValueError(f"a Fourier transform needs at least one point, but has {n}")
    if n <= x.shape[axis]:
        return x if n == x.shape[axis] else moves.take(x, index=moves.along(axis, slice(n)))
    zeros = np.zeros([n - size if k == axis else size for k, size in enumerate(x.shape)])
    return shapes.concatenate([x, zeros], axis)


def _fft(sign: int, x: Any, n: int | None = None, axis: int = -1, norm: Any = None) -> Number:
    if norm not in _SWAPPED:
        raise ValueError(f"norm must be 'backward', 'ortho' or 'forward', not {norm!r}")
    (axis,) = axes_of(x := numeric(x), axis)
    n = x.shape[axis] if n is None else n
    spectrum = dft(_with_length(x, n, axis), axis, sign)
    if norm == "ortho":
        return spectrum / n**0.5
    return spectrum / n if (norm == "forward") == (sign < 0) else spectrum


@RULES.of("fft.rfft")
def _rfft(x: Any, n: int | None = None, axis: int = -1, norm: Any = None) -> Number:
    spectrum = _fft(-1, operand(x), n, axis, norm)
    return _with_length(spectrum, spectrum.shape[axis] // 2 + 1, *axes_of(spectrum, axis))


@RULES.of("fft.irfft")
def _irfft(z: Any, n: int | None = None, axis: int = -1, norm: Any = None) -> Number:
    """Each frequency that has a mirror image counts twice."""
    (axis,) = axes_of(z := numeric(z), axis)
    n = 2 * (z.shape[axis] - 1) if n is None else n
    half = np.arange(n // 2 + 1)
    counts = np.where((half == 0) | (2 * half == n), 1.0, 2.0)
    z = _with_length(z, len(half), axis) * counts.reshape(-1, *[1] * (z.ndim - axis - 1))
    return _fft(1, z, n, axis, norm).real


@RULES.of("fft.hfft")
def _hfft(z: Any, n: int | None = None, axis: int = -1, norm: Any = None) -> Number:
    return _irfft(pairs.conjugate(numeric(z)), n, axis, _SWAPPED.get(norm, norm))


@RULES.of("fft.ihfft")
def _ihfft(x: Any, n: int | None = None, axis: int = -1, norm: Any = None) -> Number:
    return pairs.conjugate(_rfft(x, n, axis, _SWAPPED.get(norm, norm)))


def _over_axes(
    last: Function,
    others: Function,
    usual: Any,
    x: Any,
    s: Any = None,
    axes: Any = ...,
    norm: Any = None,
) -> Number:
    x, axes = numeric(x), usual if axes is ... else axes
    if axes is None:
        axes = range(-(x.ndim if s is None else len(s)), 0)
    lengths = [None] * len(axes) if s is None else s
    turns = [
        (last if k == len(axes) - 1 else others, x.shape[axis] if n == -1 else n, axis)
        for k, (n, axis) in enumerate(zip(lengths, axes, strict=True))
    ]
    for transform, n, axis in turns if last is _irfft else turns[::-1]:
        x = transform(x, n, axis, norm)
    return x


_forward, _inverse = partial(_fft, -1), partial(_fft, 1)
RULES.add({"fft.fft": _forward, "fft.ifft": _inverse})
for _suffix, _usual in (("2", (-2, -1)), ("n", None)):
    RULES.add(
        {
            f"fft.fft{_suffix}": partial(_over_axes, _forward, _forward, _usual),
            f"fft.ifft{_suffix}": partial(_over_axes, _inverse, _inverse, _usual),
            f"fft.rfft{_suffix}": partial(_over_axes, _rfft, _forward, _usual),
            f"fft.irfft{_suffix}": partial(_over_axes, _irfft, _inverse, _usual),
        }
    )
