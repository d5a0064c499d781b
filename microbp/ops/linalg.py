"""Linear systems and determinants, of one matrix or a stack of them."""

import numpy as np

from microbp.arrays.recurrences import eliminated
from microbp.arrays.shape import shape_of
from microbp.engine.op import Number, chain
from microbp.engine.table import logical_and, where
from microbp.ops.array_op import ArrayOp
from microbp.ops.matmul import chain_matmul, transposed
from microbp.ops.shape import reshaped, take, total

_MOST_FOR_MINORS = 8  # rows; all the minors of an n×n matrix take n⁵ time


def inverse(a: Number) -> Number:
    return solve(a, np.eye(shape_of(a)[-1]))


def _per_matrix(x: Number) -> Number:
    return reshaped(x, (*shape_of(x), 1, 1))


def _solved_back(a: Number, adjoint: Number) -> Number:
    """The adjoint of b in `solve(a, b)`. A column that is never read gets 0, whatever a holds."""
    share = solve(transposed(a), adjoint)
    unread = total(adjoint != 0, axes=(len(adjoint.shape) - 2,), keepdims=True) == 0
    return where(logical_and(unread, share != share), 0.0, share)


def _inverse_or_nan(a: Number) -> Number:
    try:
        return np.linalg.inv(a)
    except np.linalg.LinAlgError:
        return guarded_inverse(a)


def guarded_inverse(a: Number) -> Number:
    """The inverse, with NaN for a singular matrix: its log determinant is −∞, and no error."""
    singular = _per_matrix(det_sign(a)) == 0
    return where(singular, np.nan, inverse(where(singular, np.eye(shape_of(a)[-1]), a)))


def _is_regular(a: Number) -> bool:
    size = np.abs(np.linalg.det(a))
    if not (a.size and np.all((size > 1e-290) & (size < np.inf))):
        return False
    return bool(np.all(np.linalg.cond(a, 1) < 1e4))


def _cofactors(h: Number, a: Number) -> Number:
    """The gradient of the determinant h, which exists for a singular matrix too."""
    n = shape_of(a)[-1]
    if is_regular(a):
        return _per_matrix(h) * transposed(inverse(a))
    if n > _MOST_FOR_MINORS and isinstance(a, np.ndarray) and np.isfinite(a).all():
        u, sizes, vt = np.linalg.svd(a)
        others = np.where(np.eye(n, dtype=bool), 1.0, sizes[..., None, :]).prod(axis=-1)
        return _per_matrix(np.sign(np.linalg.det(u @ vt))) * (u * others[..., None, :]) @ vt
    if n <= 1:
        return np.ones(shape_of(a))
    without = np.array([np.delete(np.arange(n), i) for i in range(n)])
    minors = take(a, index=(..., without[:, None, :, None], without[None, :, None, :]))
    return det(minors) * (-1.0) ** np.add.outer(np.arange(n), np.arange(n))


solve: ArrayOp = ArrayOp(
    "solve",
    np.linalg.solve,
    lambda adjoint, h, a, b: -chain_matmul(_solved_back(a, adjoint), transposed(h)),
    lambda adjoint, h, a, b: _solved_back(a, adjoint),
    formula=eliminated,
)
inverse_or_nan = ArrayOp(
    "inverse",
    _inverse_or_nan,
    lambda adjoint, h, a: -chain_matmul(transposed(h), chain_matmul(adjoint, transposed(h))),
)
det: ArrayOp = ArrayOp(
    "det", np.linalg.det, lambda adjoint, h, a: chain(_per_matrix(adjoint), _cofactors(h, a))
)
log_det = ArrayOp(
    "slogdet",
    lambda a: np.linalg.slogdet(a).logabsdet,
    lambda adjoint, h, a: chain(_per_matrix(adjoint), transposed(inverse_or_nan(a))),
)
det_sign = ArrayOp("det_sign", lambda a: np.linalg.slogdet(a).sign)
is_regular = ArrayOp("is_regular", _is_regular)
