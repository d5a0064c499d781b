"""One factorisation for all that a program asks of a large matrix, if that is positive definite.

A Gaussian likelihood and its gradient take two solves, a determinant and an inverse, and NumPy
would factorise for each. Any other matrix goes to NumPy's functions as it is.
"""

from contextlib import suppress
from typing import Any

import numpy as np

from microbp.compiler.ir import graph
from microbp.compiler.trace.calls import record_call
from microbp.compiler.trace.traced import Traced
from microbp.engine.op import Number
from microbp.ops import linalg
from microbp.ops import linalg as triangles
from microbp.ops.array_op import ArrayOp

_FEWEST_ROWS = 48
_ROUNDING = 4 * np.finfo(float).eps
_SMALLEST_PIVOT = 1e-5  # of the largest; nearer to singular, LAPACK's own verdict counts


def _whitener(a: Number) -> Number:
    """The lower triangle W for which a⁻¹ = WᵀW, or zeros."""
    with suppress(np.linalg.LinAlgError):
        if (abs(a[0] - a[:, 0]) <= _ROUNDING * abs(a[0])).all() and _is_symmetric(a):
            pivots = (lower := np.linalg.cholesky(a)).diagonal()
            if pivots.min() > _SMALLEST_PIVOT * pivots.max():
                triangles.invert(lower)
                return lower
    return np.zeros(a.shape)


def _is_symmetric(a: Number) -> bool:
    return bool((a == a.T).all() or abs(a - a.T).max() <= _ROUNDING * a.diagonal().min())


def _solve(a: Number, w: Number, b: Number) -> Number:
    if not w[0, 0]:
        return np.linalg.solve(a, b)
    x = w.T @ (w @ b)
    return x if np.isfinite(x).all() else np.linalg.solve(a, b)  # 0 · ∞ would spread


def _log_det(a: Number, w: Number) -> Any:
    return (1.0, -2 * np.log(w.diagonal()).sum()) if w[0, 0] else np.linalg.slogdet(a)


_WHITENER = ArrayOp("whitener", _whitener)
SOLVE = ArrayOp("solve", _solve)
LOG_DET = ArrayOp("slogdet", _log_det)
INVERSE = ArrayOp("inverse", lambda a, w: w.T @ w if w[0, 0] else linalg.inverse_or_nan(a))


def suits(a: Traced) -> bool:
    return a.ndim == 2 and len(a) >= _FEWEST_ROWS


def with_factor(a: Traced) -> tuple[Traced, Traced]:
    """A matrix and its W. Its transpose has the same W, and the recorder merges equal calls."""
    source, recorder, n = a, a.recorder, len(a)
    if a.place >= 0:
        form, operands = recorder.instructions[a.place]
        is_turned = form.op is graph.WINDOW and tuple(form.detail) == (1, n)
        if is_turned and recorder.shape(operands[0]) == a.shape:
            source = Traced(recorder, operands[0], a.shape)
    return a, record_call(_WHITENER, (source,), {}, [a.shape])[0]
