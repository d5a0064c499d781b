"""The functions of `scipy.special` that are not real ufuncs."""

import math
from functools import partial
from typing import Any

import numpy as np
import scipy.special

from microbp.arrays.convert import axes_of, is_complex, numeric, operand, parts_of
from microbp.arrays.numpy import reductions
from microbp.engine import table
from microbp.engine.op import Number, Operand, chain
from microbp.engine.table import exp, log, where
from microbp.libraries.scipy.special.bessel import SPHERICAL
from microbp.libraries.scipy.special.gamma import binom, gamma, gammaln, polygamma
from microbp.libraries.scipy.special.integrals import wofz_imag, wofz_real
from microbp.libraries.scipy.special.op import BY_NAME, Special
from microbp.ops import shape as moves
from microbp.ops.pairs import paired
from microbp.ops.shape import shape_of
from microbp.ops.steps import seen_of


def _logsumexp(
    a: Any, axis: Any = None, b: Any = None, keepdims: bool = False, return_sign: bool = False
) -> Any:
    if is_complex(a := numeric(a)):  # as some densities subtract, by adding πi
        top = seen_of(reductions.max(a.real, axis, keepdims=True))
        total = np.sum(np.exp(a - top) * (1.0 if b is None else b), axis, keepdims=keepdims)
        return NotImplemented if return_sign else np.log(total) + np.reshape(top, shape_of(total))
    if b is None and not return_sign:
        return reductions.logsumexp(a if shape_of(a) else [a], axis, keepdims=keepdims)
    b = operand(1.0 if b is None else b)
    a = moves.broadcast(a, shape=np.broadcast_shapes(shape_of(a), shape_of(b), (1,)))
    top = seen_of(reductions.max(where(b == 0, -math.inf, a), axis, keepdims=True))
    top = where(abs(top) < math.inf, top, 0.0)
    total = reductions.sum(chain(b, exp(a - top)), axis, keepdims=keepdims)
    result = log(abs(total) if return_sign else total) + moves.reshaped(top, shape_of(total))
    return (result, table.sign(total)) if return_sign else result


def _softmax(x: Any, axis: Any = None) -> Number:
    return reductions.softmax(x, axes_of(operand(x), axis))


def _log_softmax(x: Any, axis: Any = None) -> Number:
    x = operand(x)
    top = seen_of(reductions.max(x, axis, keepdims=True))
    x = x - where(abs(top) < math.inf, top, 0.0)
    return x - reductions.logsumexp(x, axis, keepdims=True)


def _polygamma(n: Any, x: Any) -> Any:
    if isinstance(n, Operand) or np.ndim(n) or n != int(n):
        return NotImplemented
    return polygamma(int(n))(operand(x))


def _multigammaln(a: Any, d: Any) -> Any:
    a = operand(a)
    if isinstance(d, Operand) or np.ndim(d) or d != int(d) or np.any(a <= (d - 1) / 2):
        return NotImplemented  # SciPy says what is wrong
    return d * (d - 1) / 4 * math.log(math.pi) + sum(gammaln(a - j / 2) for j in range(int(d)))


def _factorial(n: Any, exact: bool = False, extend: str = "zero") -> Any:
    if exact or extend != "zero":
        return NotImplemented
    n = operand(n)
    return where(n < 0, 0.0, gamma(n + 1))


def _comb(N: Any, k: Any, **options: Any) -> Any:
    if any(options.values()):
        return NotImplemented
    n, k = operand(N), operand(k)
    return where((k <= n) & (k >= 0), binom(n, k), 0.0)


def _spherical(op: Special, n: Any, z: Any, derivative: bool = False) -> Number:
    h = op.on_arguments(n, z)
    return op.slope(1, h, (operand(n), operand(z))) if derivative else h


def _lambertw_part(imaginary: bool) -> Special:
    """One part of branch k of W(x + iy), whose derivative is e⁻ʷ / (1 + w)."""

    def kernel(x: Number, y: Number, k: Number, tol: Number) -> Number:
        w = scipy.special.lambertw(x + 1j * y, np.int64(k), tol)
        return np.array(w.imag if imaginary else w.real)

    def slope(by_y: bool, h: Number, *inputs: Number) -> Number:
        u, v = _LAMBERTW[0](*inputs), _LAMBERTW[1](*inputs)
        size, cos, sin = exp(-u) / ((1 + u) ** 2 + v * v), table.cos(v), table.sin(v)
        if imaginary == by_y:
            return size * (cos * (1 + u) - sin * v)
        return size * (sin * (1 + u) + cos * v) * (1.0 if by_y else -1.0)

    name = "lambertw_imag" if imaginary else "lambertw_real"
    return Special(name, kernel, partial(slope, False), partial(slope, True), None, None)


_LAMBERTW = _lambertw_part(False), _lambertw_part(True)


def _of_complex(parts: Any, z: Any, *more: Any) -> Any:
    x, y = parts_of(numeric(z))
    return paired(*(op.on_arguments(x, 0.0 if y is None else y, *more) for op in parts))


def _lambertw(z: Any, k: Any = 0, tol: float = 1e-8) -> Any:
    return _of_complex(_LAMBERTW, z, k, tol)


BY_NAME["wofz"] = partial(_of_complex, (wofz_real, wofz_imag))
RULES = {
    scipy.special.logsumexp: _logsumexp,
    scipy.special.softmax: _softmax,
    scipy.special.log_softmax: _log_softmax,
    scipy.special.polygamma: _polygamma,
    scipy.special.multigammaln: _multigammaln,
    scipy.special.factorial: _factorial,
    scipy.special.comb: _comb,
    scipy.special.lambertw: _lambertw,
    **{getattr(scipy.special, op.name): partial(_spherical, op) for op in SPHERICAL},
}
