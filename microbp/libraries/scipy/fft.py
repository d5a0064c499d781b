"""The rules for `scipy.fft`: NumPy's for the Fourier transforms, and the cosine and sine ones."""

import math
from functools import partial
from typing import Any

import numpy as np
from scipy import fft

from microbp.arrays.convert import operand
from microbp.engine.op import Number
from microbp.libraries.signatures import by_name
from microbp.ops.array_op import ArrayOp

_INVERSE_TYPE = {1: 1, 2: 3, 3: 2, 4: 4}


def _fourier(name: str, x: Any, **options: Any) -> Any:
    wanted = {
        key: value for key, value in options.items() if key in ("n", "s", "axis", "axes", "norm")
    }
    for key in ("s", "axes"):  # SciPy takes one number for a sequence
        if wanted.get(key) is not None:
            wanted[key] = np.ravel(wanted[key]).tolist()
    if wanted.get("s") is not None and wanted.get("axes") is None and name.endswith("n"):
        wanted["axes"] = range(-len(wanted["s"]), 0)
    return getattr(np.fft, name)(x, **wanted)


def _halves(kind: str, type: int, n: int) -> Any:
    """The weights of the entries in a transform's sum: some ends count half."""
    weights = np.ones(n)
    if type == 1 and kind == "dct":
        weights[[0, -1]] = 0.5
    elif type == 3:
        weights[0 if kind == "dct" else -1] = 0.5
    return weights


def _share(adjoint: Number, h: Number, x: Number, kind: str, type: int) -> Number:
    n, other = x.shape[-1], _INVERSE_TYPE[type]
    return _plain(adjoint / _halves(kind, other, n), kind=kind, type=other) * _halves(kind, type, n)


# Along the last axis, with no scaling.
_plain: ArrayOp = ArrayOp(
    "trig_transform", lambda x, kind, type: getattr(fft, kind)(x, type), _share
)


def _trigonometric(
    name: str, x: Any, type: int = 2, n: int | None = None, axis: int = -1, **options: Any
) -> Number:
    x, kind, norm = np.moveaxis(operand(x), axis, -1), name[-3:], options.get("norm") or "backward"
    n, is_inverse = n or x.shape[-1], name != kind
    x = np.concatenate([x[..., :n], np.zeros((*x.shape[:-1], max(n - x.shape[-1], 0)))], -1)
    type = _INVERSE_TYPE[type] if is_inverse else type
    period = 2 * (n + (0 if type != 1 else -1 if kind == "dct" else 1))
    scale = (
        1 / math.sqrt(period)
        if norm == "ortho"
        else period ** -float((norm == "forward") != is_inverse)
    )
    if norm == "ortho" if options.get("orthogonalize") is None else options["orthogonalize"]:
        x = x / np.sqrt(_halves(kind, type, n))
        scale = scale * np.sqrt(_halves(kind, _INVERSE_TYPE[type], n))
    return np.moveaxis(_plain(x, kind=kind, type=type) * scale, -1, axis)


def _along_axes(name: str, x: Any, s: Any = None, axes: Any = None, **options: Any) -> Number:
    x = operand(x)
    axes = range(-(x.ndim if s is None else np.size(s)), 0) if axes is None else np.ravel(axes)
    for k, axis in enumerate(axes):
        n = None if s is None or np.ravel(s)[k] == -1 else int(np.ravel(s)[k])
        x = _trigonometric(name, x, n=n, axis=int(axis), **options)
    return x


_FOURIER = [f"{kind}fft{axes}" for kind in ("", "i", "r", "ir") for axes in ("", "2", "n")]
_REAL = ["dct", "idct", "dst", "idst"]
RULES = by_name(
    {getattr(fft, name): partial(_fourier, name) for name in (*_FOURIER, "hfft", "ihfft")}
    | {getattr(fft, name): partial(_trigonometric, name) for name in _REAL}
    | {getattr(fft, f"{name}n"): partial(_along_axes, name) for name in _REAL},
    known="axes axis n norm orthogonalize overwrite_x s type workers",
)
