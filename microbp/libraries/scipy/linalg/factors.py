"""Eigenvalues, singular values and least squares, in SciPy's conventions, from NumPy's rules."""

from typing import Any

import numpy as np
from scipy import linalg

from microbp import follow
from microbp.arrays.convert import is_complex, numeric, operand
from microbp.engine.op import Number, Rule
from microbp.libraries.scipy.linalg.solving import checked, symmetric, triangular
from microbp.libraries.scipy.operands import is_traced
from microbp.libraries.scipy.refusal import refuse
from microbp.ops.array_op import ArrayOp
from microbp.ops.errors import Uncompilable
from microbp.ops.matmul import transposed
from microbp.ops.steps import seen_of

# LAPACK's routines differ in the signs of their vectors.
_signs = ArrayOp(
    "signs",
    lambda ours, *inputs, theirs: np.where(np.sum(ours * theirs(*inputs), -2) < 0, -1.0, 1.0),
)


def _signed_as(vectors: Number, theirs: Rule, *inputs: Number) -> Number:
    return vectors * _signs(*map(seen_of, (vectors, *inputs)), theirs=theirs)[..., None, :]


def _chosen(values: Number, by_index: Any, by_value: Any) -> Any:
    if by_value is not None:
        return np.flatnonzero((values > by_value[0]) & (values <= by_value[1]))
    return slice(None) if by_index is None else slice(by_index[0], by_index[1] + 1)


def _eigh(a: Any, b: Any = None, eigvals_only: bool = False, **options: Any) -> Any:
    inputs = [checked(x, options) for x in (a, b) if x is not None]
    lower, is_real = options.get("lower", True), not any(map(is_complex, inputs))
    if options.get("type", 1) != 1 or not (is_real or b is None):
        refuse(
            "scipy.linalg.eigh", "has a derivative rule with `b` for real matrices and type 1 only"
        )
    matrix = inputs[0] if lower and b is None else symmetric(inputs[0], lower)
    if b is not None:
        factor = np.linalg.cholesky(symmetric(inputs[1], lower))
        for _ in range(2):
            matrix = transposed(triangular(factor, matrix, lower=True, transposed=False))
    subsets = options.get("subset_by_index"), options.get("subset_by_value")
    if eigvals_only:
        values = np.linalg.eigvalsh(matrix)
        return values[..., _chosen(values, *subsets)]
    values, vectors = np.linalg.eigh(matrix)
    if b is not None:
        vectors = triangular(factor, vectors, lower=True, transposed=True)
    chosen, settings = (
        _chosen(values, *subsets),
        options | {"overwrite_a": False, "overwrite_b": False},
    )
    vectors = vectors[..., chosen]
    if is_real:
        vectors = _signed_as(vectors, lambda *inputs: linalg.eigh(*inputs, **settings)[1], *inputs)
    return values[..., chosen], vectors


def _eigh_tridiagonal(d: Any, e: Any, eigvals_only: bool = False, **options: Any) -> Any:
    d, e = (operand(checked(x, options)) for x in (d, e))
    matrix, kind = np.diag(d) + np.diag(e, -1), str(options.get("select", "a"))[0].lower()
    subsets = [options.get("select_range") if kind in way else None for way in ("i2", "v1")]
    if eigvals_only:
        values = np.linalg.eigvalsh(matrix)
        return values[_chosen(values, *subsets)]
    values, vectors = np.linalg.eigh(matrix)
    chosen = _chosen(values, *subsets)

    def theirs(d: Number, e: Number) -> Number:
        return linalg.eigh_tridiagonal(d, e, **options)[1]

    return values[chosen], _signed_as(vectors[:, chosen], theirs, d, e)


def _eig(a: Any, b: Any = None, left: bool = False, right: bool = True, **options: Any) -> Any:
    if b is not None or left or options.get("homogeneous_eigvals"):
        refuse("scipy.linalg.eig", "has no derivative rule with `b` or `left`; eigh takes a `b`")
    if not right:
        return np.linalg.eigvals(checked(a, options)) + 0j
    values, vectors = np.linalg.eig(checked(a, options))
    return values + 0j, vectors


def _svd(a: Any, full_matrices: Any = True, compute_uv: Any = True, **options: Any) -> Any:
    found = np.linalg.svd(checked(a, options), full_matrices, compute_uv)
    if not compute_uv:
        return found
    if options.get("lapack_driver", "gesdd") != "gesdd":
        refuse("scipy.linalg.svd", "has a derivative rule for the vectors of `gesdd` only")
    return tuple(found)


def _qr(a: Any, mode: str = "full", pivoting: bool = False, **options: Any) -> Any:
    a = checked(a, options)
    if pivoting or mode == "raw":
        refuse("scipy.linalg.qr", "has no derivative rule with pivoting, or in raw mode")
    q, r = np.linalg.qr(a, "reduced" if mode == "economic" else "complete")
    return (r,) if mode == "r" else (q, r)


def _by_pivoted_qr(a: Number, b: Number, cond: float) -> tuple[Number, int]:
    """gelsy cuts the rank by projecting on the pivot columns, and not on singular vectors."""
    if is_traced(a):
        raise Uncompilable("it calls scipy.linalg.lstsq with `gelsy` and a cutoff")
    numbers = follow.plain(a)
    rank = linalg.lstsq(numbers, np.ones(len(a)), cond, lapack_driver="gelsy")[2]
    basis = np.linalg.qr(a[:, linalg.qr(numbers, mode="r", pivoting=True)[1][:rank]])[0].T.conj()
    return np.linalg.lstsq(basis @ a, basis @ b)[0], rank


def _lstsq(a: Any, b: Any, cond: float | None = None, **options: Any) -> Any:
    a, b = checked(a, options), checked(b, options)
    is_pivoted = options.get("lapack_driver") == "gelsy"
    if is_pivoted and cond:
        x, rank = _by_pivoted_qr(a, b, cond)
        return x, np.zeros(0), rank, None
    x, residuals, rank, sizes = np.linalg.lstsq(a, b, rcond=cond or np.finfo(float).eps)
    if is_pivoted:
        return x, np.zeros(0), rank, None
    if not residuals.size and len(a) > a.shape[1] and _AT_CUT_RANK.size:
        residuals = np.full(b.shape[1:] or 1, np.nan)
    return x, residuals[0] if b.ndim == 1 and residuals.size else residuals, rank, sizes


# The residual where the rank is cut: an empty array, and from SciPy 1.18 NaN.
_AT_CUT_RANK = np.asarray(linalg.lstsq(np.eye(3, 2) * [1, 0], np.ones(3))[1])


def _pinv(a: Any, **options: Any) -> Any:
    a = checked(a, options)
    if options.get("atol") or options.get("return_rank"):
        return NotImplemented
    rtol = options.get("rtol")
    return np.linalg.pinv(a, max(a.shape[-2:]) * np.finfo(float).eps if rtol is None else rtol)


def _norm(a: Any, ord: Any = None, axis: Any = None, keepdims: bool = False, **options: Any) -> Any:
    return np.linalg.norm(checked(a, options), ord, axis, keepdims)


RULES: dict[Any, Rule] = {
    linalg.eigh: _eigh,
    linalg.eigvalsh: lambda **given: _eigh(eigvals_only=True, **given),
    linalg.eigh_tridiagonal: _eigh_tridiagonal,
    linalg.eigvalsh_tridiagonal: lambda **given: _eigh_tridiagonal(eigvals_only=True, **given),
    linalg.eig: _eig,
    linalg.eigvals: lambda **given: _eig(right=False, **given),
    linalg.svd: _svd,
    linalg.svdvals: lambda **given: _svd(compute_uv=False, **given),
    linalg.qr: _qr,
    linalg.lstsq: _lstsq,
    linalg.pinv: _pinv,
    linalg.pinvh: lambda a, lower=True, **more: _pinv(symmetric(numeric(a), lower), **more),
    linalg.norm: _norm,
    linalg.det: lambda a, **options: np.linalg.det(checked(a, options)),
}
