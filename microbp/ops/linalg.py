"""Linear systems, determinants, and the factorisations that involve no eigenvalues.

Each takes one matrix or a stack of them. A `formula` serves native code; see `ArrayOp`.
"""

import math
from typing import Any

import numpy as np

from microbp.engine import table
from microbp.engine.op import Number, chain
from microbp.engine.table import logical_and, sqrt, where
from microbp.ops import pairs
from microbp.ops import shape as moves
from microbp.ops.array_op import ArrayOp
from microbp.ops.loops import eliminated
from microbp.ops.matmul import chain_matmul, transposed
from microbp.ops.packed import Packed
from microbp.ops.shape import reshaped, shape_of, take, total

_MOST_ROWS = 10  # for a formula, whose length grows with their cube


def is_short(a: Number) -> bool:
    return bool(a.ndim == 2 and 0 < len(a) == a.shape[1] <= _MOST_ROWS)


def cholesky_formula(a: Number, **options: Any) -> Number:
    if not is_short(a) or options.get("paired"):
        return NotImplemented
    rows: list[list[Number]] = []
    for i in range(len(a)):
        row: list[Number] = []
        rows.append(row)
        for j in range(i + 1):
            rest = a[i, j]
            for k in range(j):
                rest = rest - row[k] * rows[j][k]
            row.append(rest / rows[j][j] if j < i else sqrt(where(rest > 0, rest, math.nan)))
    padded = (moves.stack(*row, *[0.0] * (len(a) - len(row)), axis=0) for row in rows)
    return moves.stack(*padded, axis=0)


def substitution(a: Number, b: Number, lower: bool, transposed: bool, unit: bool = False) -> Number:
    """The solution of a triangular system, row by row."""
    if not is_short(a) or b.ndim != 2 or len(b) != len(a):
        return NotImplemented
    solved: dict[int, Number] = {}
    for i in range(len(a))[:: 1 if lower != transposed else -1]:
        rest = b[i]
        for j, known in solved.items():
            rest = rest - (a[j, i] if transposed else a[i, j]) * known
        solved[i] = rest if unit else rest / a[i, i]
    return moves.stack(*(solved[i] for i in range(len(a))), axis=0)


def whitening(gram: Number) -> tuple[Number, Number]:
    """The triangle W for which gram⁻¹ = WᵀW, and by their traces a bound on the condition."""
    factor = cholesky_formula(gram)
    whitener = _inverse_formula(factor)
    return whitener, (whitener * whitener).sum() * (factor * factor).sum()


def pinv_formula(a: Number, **options: Any) -> Number:
    """For a tall matrix far from losing rank: R⁻¹Qᵀ. A second pass makes Q orthogonal."""
    if a.ndim != 2 or a.shape[1] > min(len(a), _MOST_ROWS) or options["paired"]:
        return NotImplemented
    first, condition = whitening(a.T @ a)
    rows = first @ a.T
    second, _ = whitening(rows @ rows.T)
    return (first.T @ second.T * where(condition < 1e10, 1.0, math.nan)) @ (second @ rows)


def invert(lower: Number) -> None:
    """In place, and by halves, so that most of the work is products."""
    if (half := lower.shape[-1] // 2) < 16:
        lower[...] = np.linalg.inv(lower.mT).mT  # an upper triangle needs no pivoting
        return
    first, last = lower[..., :half, :half], lower[..., half:, half:]
    invert(first)
    invert(last)
    corner = lower[..., half:, :half]
    np.negative(last @ (corner @ first), corner)


def _inverse(lower: Number, out: Number = None) -> Number:
    out = np.empty(lower.shape) if out is None else out
    out[...] = lower
    invert(out)
    return out


def _inverse_formula(lower: Number) -> Number:
    return substitution(lower, np.eye(lower.shape[-1]), lower=True, transposed=False)


# Of a matrix that has zeros above its diagonal, and keeps them.
lower_inverse = ArrayOp(
    "lower_inverse",
    _inverse,
    lambda adjoint, h, a: -chain_matmul(transposed(h), chain_matmul(adjoint, transposed(h))),
    fills=True,
    formula=_inverse_formula,
)


_MOST_FOR_MINORS = 8  # rows; all the minors of an n×n matrix take n⁵ time


def inverse(a: Number) -> Number:
    return solve(a, np.eye(shape_of(a)[-1]))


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
    singular = per_matrix(det_sign(a)) == 0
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
        return per_matrix(h) * transposed(inverse(a))
    if n > _MOST_FOR_MINORS and isinstance(a, np.ndarray) and np.isfinite(a).all():
        u, sizes, vt = np.linalg.svd(a)
        others = np.where(np.eye(n, dtype=bool), 1.0, sizes[..., None, :]).prod(axis=-1)
        return per_matrix(np.sign(np.linalg.det(u @ vt))) * (u * others[..., None, :]) @ vt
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
    "det", np.linalg.det, lambda adjoint, h, a: chain(per_matrix(adjoint), _cofactors(h, a))
)
log_det = ArrayOp(
    "slogdet",
    lambda a: np.linalg.slogdet(a).logabsdet,
    lambda adjoint, h, a: chain(per_matrix(adjoint), transposed(inverse_or_nan(a))),
)
det_sign = ArrayOp("det_sign", lambda a: np.linalg.slogdet(a).sign)
is_regular = ArrayOp("is_regular", _is_regular)


def dagger(a: Number) -> Number:
    """The conjugate transpose."""
    return pairs.conjugate(transposed(a))


def times(first: Number, *others: Number) -> Number:
    for other in others:
        first = chain_matmul(first, other)
    return first


def columns(a: Number, *ends: int | None) -> Number:
    return take(a, index=(..., slice(*ends)))


def per_matrix(x: Number) -> Number:
    return reshaped(x, (*shape_of(x), 1, 1))


def largest_entry(a: Number) -> Number:
    """The size of the largest entry of each matrix, as a constant that broadcasts against it."""
    return largest_size(table.absolute(moves.frozen(a)))


def lower_half(a: Number) -> Number:
    """The lower triangle, with half of the diagonal."""
    n = shape_of(a)[-1]
    return chain(a, np.tri(n) - np.eye(n) / 2)


def to_triangle(share: Number, lower: bool) -> Number:
    """The share of a Hermitian matrix, given to the one triangle of it that NumPy reads."""
    both = share + dagger(share)
    return lower_half(both) if lower else dagger(lower_half(both))


def _cholesky_share(adjoints: list[Number], results: list[Number], a: Number) -> Number:
    upper = dagger(results[0])
    inner = lower_half(times(upper, adjoints[0]))
    if pairs.is_complex(upper):
        return to_triangle(solve(upper, dagger(solve(upper, inner))), lower=True)
    whitener = lower_inverse(results[0])
    return to_triangle(times(transposed(whitener), inner, whitener), lower=True)


def without_complement(adjoint: Number, basis: Number, k: int) -> tuple[Number, Number]:
    """The adjoint and the first k columns of a unitary matrix, whose others only complete them.

    Those others follow the first k as a space. The basis of that space is LAPACK's free choice.
    """
    if shape_of(basis)[-1] == k:
        return adjoint, basis
    first, rest, of_rest = columns(basis, k), columns(basis, k, None), columns(adjoint, k, None)
    if type(of_rest) is np.ndarray and not of_rest.any():  # spare a tall matrix the large products
        return columns(adjoint, k), first
    turn = times(dagger(rest), of_rest)
    of_rest = _unless_arbitrary(of_rest, largest_entry(turn - dagger(turn)), largest_entry(of_rest))
    return columns(adjoint, k) - times(rest, times(dagger(of_rest), first)), first


def _unless_arbitrary(adjoint: Number, turn: Number, size: Number) -> Number:
    return chain(adjoint, free_of_basis(turn, size))


def _check_free_of_basis(turn: Number, size: Number) -> float:
    if np.any(turn > 1e-8 * size):
        raise TypeError(
            "the result depends on which columns LAPACK chose to complete a square Q, U or V, and "
            "those have no derivative rule; use mode='reduced' or full_matrices=False"
        )
    return 1.0


def _qr_share(adjoints: list[Number], results: list[Number], a: Number, mode: str) -> Number:
    m, n = shape_of(a)[-2:]
    k = min(m, n)
    of_q, q = without_complement(adjoints[0], results[0], k)
    of_r, r = (take(x, index=(..., slice(k), slice(None))) for x in (adjoints[1], results[1]))
    of_rest = columns(of_r, k, None)  # of a wide matrix, whose last columns are only projected
    if n > k:
        of_q = of_q + times(columns(a, k, None), dagger(of_rest))
        of_r, r = columns(of_r, k), columns(r, k)
    half = lower_half(times(r, dagger(of_r)) - times(dagger(of_q), q))
    share = dagger(solve(r, dagger(of_q + times(q, half + dagger(half)))))
    if n == k:
        return share
    return moves.concatenate(share, times(q, of_rest), axis=len(shape_of(a)) - 1, bounds=(0, k, n))


def _pinv_share(adjoints: list[Number], results: list[Number], a: Number, rcond: float) -> Number:
    """For changes that keep the rank. Through any other, the pseudo-inverse jumps."""
    if shape_of(a)[-2] < shape_of(a)[-1]:  # so that every square product below is the small one
        return dagger(_pinv_share([dagger(adjoints[0])], [dagger(results[0])], dagger(a), rcond))
    adjoint, p = adjoints[0], results[0]
    left, right = times(p, dagger(p), adjoint), times(adjoint, dagger(p))
    off_columns, off_rows = left - times(left, a, p), right - times(p, a, right)
    return dagger(off_columns) + times(dagger(p), dagger(off_rows) - right)


def _logdet(a: Any) -> Any:
    sign, size = np.linalg.slogdet(a)
    return pairs.joined(size, np.angle(sign))


largest_size = ArrayOp("largest_size", lambda a: a.max((-2, -1), keepdims=True, initial=0.0))
free_of_basis = ArrayOp("free_of_basis", _check_free_of_basis)

cholesky = Packed("cholesky", np.linalg.cholesky, _cholesky_share, cholesky_formula)
qr = Packed("qr", np.linalg.qr, _qr_share)
pinv = Packed("pinv", np.linalg.pinv, _pinv_share, pinv_formula)
complex_logdet = Packed(
    "logdet",
    _logdet,
    lambda adjoints, results, a: chain(per_matrix(adjoints[0]), dagger(inverse(a))),
)
