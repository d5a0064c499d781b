"""Factorisations of real or complex matrices, one or a stack, that involve no eigenvalues."""

from typing import Any

import numpy as np

from microbp.arrays import pairs
from microbp.arrays.shape import shape_of
from microbp.engine import table
from microbp.engine.op import Number, chain
from microbp.ops import shape as moves
from microbp.ops.array_op import ArrayOp
from microbp.ops.linalg import inverse, solve
from microbp.ops.matmul import chain_matmul, transposed
from microbp.ops.packed import Packed
from microbp.ops.triangular import cholesky_formula, lower_inverse, pinv_formula


def dagger(a: Number) -> Number:
    """The conjugate transpose."""
    return pairs.conjugate(transposed(a))


def times(first: Number, *others: Number) -> Number:
    for other in others:
        first = chain_matmul(first, other)
    return first


def columns(a: Number, *ends: int | None) -> Number:
    return moves.take(a, index=(..., slice(*ends)))


def per_matrix(x: Number) -> Number:
    return moves.reshaped(x, (*shape_of(x), 1, 1))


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
    of_r, r = (moves.take(x, index=(..., slice(k), slice(None))) for x in (adjoints[1], results[1]))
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
