"""The polynomials of `scipy.signal`, which keep a tracked leading coefficient of 0.

SciPy drops it, and with it the derivative by it, just where a fit begins.
"""

from typing import Any

import numpy as np
from scipy import signal

from microbp import follow
from microbp.arrays.convert import numeric
from microbp.engine.op import Number


def _without_leading_zeros(p: Number, least: int = 1) -> Number:
    """At least `least` coefficients are kept, along the last axis."""
    while p.shape[-1] > least and np.all(p[..., 0] == 0):
        p = p[..., 1:]
    return p


def _coefficients(p: Any) -> Number:
    """As an array, without the leading zeros that are constants."""
    while isinstance(p, list | tuple) and len(p) > 1 and not follow.is_tracked(p[0]):
        if np.ndim(p[0]) or p[0] != 0:
            break
        p = p[1:]
    p = np.atleast_1d(numeric(p))
    return p if follow.is_tracked(p) else _without_leading_zeros(p)


def _fraction(b: Any, a: Any) -> tuple[Number, Number]:
    """Zeros that would make the fraction improper are dropped, as are the denominator's."""
    a = _without_leading_zeros(_coefficients(a))
    return _without_leading_zeros(_coefficients(b), a.shape[-1]), a


def _normalize(b: Any, a: Any) -> Any:
    b, a = _fraction(b, a)
    if a.ndim != 1 or b.ndim > 2 or a[0] == 0 or np.any(b[..., 0] != 0):
        return NotImplemented
    return (b[0] if b.shape[:-1] == (1,) else b) / a[0], a / a[0]


def _bilinear(b: Any, a: Any, fs: Any = 1.0) -> Any:
    """Put s = 2 fs (z − 1) / (z + 1), and clear the denominators."""
    b, a = _fraction(b, a)
    if a.ndim != 1 or b.ndim != 1 or not fs > 0:
        return NotImplemented
    order = max(len(a), len(b)) - 1
    powers = np.arange(order, -1, -1)
    terms = np.array([np.atleast_1d(np.poly([1] * k + [-1] * (order - k))) for k in powers])
    terms = terms * (2.0 * fs) ** powers[:, None]
    return follow.run(signal.normalize, (b @ terms[-len(b) :], a @ terms[-len(a) :]), {})


def _tf2zpk(b: Any, a: Any) -> Any:
    """Here a leading 0 must go: it is a root at infinity."""
    b = np.atleast_1d(numeric(b))
    shorter = _without_leading_zeros(b)
    return NotImplemented if shorter is b else follow.run(signal.tf2zpk, (shorter, a), {})


RULES = {signal.normalize: _normalize, signal.bilinear: _bilinear, signal.tf2zpk: _tf2zpk}
