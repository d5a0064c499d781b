"""Linear systems: general, triangular, banded, and through a factorisation."""

from typing import Any

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from microbp.arrays.convert import is_complex, numeric, operand
from microbp.engine.op import Number, Rule
from microbp.engine.table import where
from microbp.libraries.scipy.operands import flat, is_traced
from microbp.libraries.scipy.refusal import refuse
from microbp.ops import shape as moves
from microbp.ops.array_op import ArrayOp
from microbp.ops.errors import Assuming
from microbp.ops.linalg import substitution
from microbp.ops.matmul import chain_matmul
from microbp.ops.matmul import transposed as swapped
from microbp.ops.shape import shape_of
from microbp.ops.steps import seen_of

# Whether `cho_factor` leaves the other triangle as it was. Later versions clear it.
_KEEPS_THE_REST = bool(linalg.cho_factor(np.eye(2) + 1)[0][1, 0])


def checked(x: Any, options: dict[str, Any]) -> Number:
    """An operand. SciPy's ValueError for ∞ or NaN is part of what a function means."""
    x = numeric(x)
    if options.get("check_finite", True) and not is_complex(x):
        if isinstance(numbers := seen_of(x), Assuming):
            numbers.assume_finite()
        elif not is_traced(x):
            np.asarray_chkfinite(numbers)
    return x


def triangle(a: Number, lower: bool, strictly: bool = False) -> Number:
    mask = np.tri(a.shape[-2], a.shape[-1], k=-1 if lower == strictly else 0, dtype=bool)
    return where(mask if lower else ~mask, a, 0.0)


def symmetric(a: Number, lower: bool) -> Number:
    """The matrix that LAPACK reads from one triangle."""
    mirror = swapped(triangle(a, lower, strictly=True))
    if not is_complex(a):
        return triangle(a, lower) + mirror
    diagonal = where(np.eye(a.shape[-1], dtype=bool), a.real, 0.0)
    return triangle(a, lower, strictly=True) + np.conj(mirror) + diagonal


def on_columns(solve: Rule, b: Number) -> Number:
    """A solver for matrices, applied to a vector too."""
    if len(shape_of(b)) != 1:
        return solve(b)
    x = solve(moves.reshape(b, shape=(*b.shape, 1)))
    return moves.reshape(x, shape=x.shape[:-1])


def delivered(x: Number, out: Number) -> Number:
    """The result of a kernel that `fills`."""
    if out is not None:
        out[...] = x
    return x


# SciPy's checks take longer than a small system does, so it is asked only where LAPACK fails.
def _triangular(
    a: Number, b: Number, lower: bool, transposed: bool, unit: bool = False, out: Number = None
) -> Number:
    if a.ndim == b.ndim == 2 and b.size and len(b) == len(a) == a.shape[1]:
        x, failed = lapack.dtrtrs(a.T, b, not lower, int(not transposed), unit)
        if not failed:
            return delivered(x, out)
    x = linalg.solve_triangular(a, b, int(transposed), lower, unit, check_finite=False)
    return delivered(x, out)


def _triangular_back(adjoint: Number, h: Number, a: Number, b: Number, **options: Any) -> Number:
    return triangular(a, adjoint, **options | {"transposed": not options["transposed"]})


def _triangular_matrix(adjoint: Number, h: Number, a: Number, b: Number, **options: Any) -> Number:
    back = _triangular_back(adjoint, h, a, b, **options)
    left, right = (h, back) if options["transposed"] else (back, h)
    return -triangle(
        chain_matmul(left, swapped(right)), options["lower"], options.get("unit", False)
    )


triangular: ArrayOp = ArrayOp(
    "solve_triangular",
    _triangular,
    _triangular_matrix,
    _triangular_back,
    fills=True,
    formula=substitution,
)


def _solve(a: Any, b: Any, lower: bool = False, **options: Any) -> Number:
    a, b = np.atleast_2d(checked(a, options)), np.atleast_1d(checked(b, options))
    kind = options.get("assume_a") or "general"
    if kind[:3] in ("sym", "her", "pos"):
        if kind[:3] == "sym" and is_complex(a):
            a = triangle(a, lower) + swapped(triangle(a, lower, strictly=True))
        else:
            a = symmetric(a, lower)
        if kind[:3] == "pos":
            np.linalg.cholesky(seen_of(a))  # which raises as SciPy does
    elif "triangular" in kind:
        a = triangle(a, kind.startswith("lower"))
    elif kind in ("diagonal", "tridiagonal"):
        places = np.arange(a.shape[-1])
        a = where(abs(places - places[:, None]) <= (kind == "tridiagonal"), a, 0.0)
    return np.linalg.solve(swapped(a) if options.get("transposed") else a, b)


def _inv(a: Any, **options: Any) -> Number:
    if options.get("assume_a"):
        return _solve(a, np.eye(shape_of(a := operand(a))[-1]), **options)
    return np.linalg.inv(checked(a, options))


def _solve_triangular(
    a: Any, b: Any, trans: Any = 0, lower: bool = False, unit_diagonal: bool = False, **options: Any
) -> Number:
    a, b = (operand(checked(x, options)) for x in (a, b))
    form = {"lower": bool(lower), "transposed": trans not in (0, "N"), "unit": bool(unit_diagonal)}
    return on_columns(lambda b: triangular(a, b, **form), b)


def _cholesky(a: Any, lower: bool = False, **options: Any) -> Number:
    a = np.atleast_2d(checked(a, options))
    return np.linalg.cholesky(a) if lower else swapped(np.linalg.cholesky(swapped(a)))


def _cho_factor(a: Any, lower: bool = False, **options: Any) -> tuple[Number, bool]:
    factor = _cholesky(a, lower, **options)
    if _KEEPS_THE_REST:
        factor = factor + triangle(np.atleast_2d(numeric(a)), not lower, strictly=True)
    return factor, lower


def _cho_solve(c_and_lower: Any, b: Any, **options: Any) -> Number:
    factor, lower = operand(checked(c_and_lower[0], options)), bool(c_and_lower[1])

    def solve(b: Number) -> Number:
        half = triangular(factor, b, lower=lower, transposed=not lower)
        return triangular(factor, half, lower=lower, transposed=lower)

    return on_columns(solve, operand(checked(b, options)))


# ---- LU. The pivots do not change in a small step, so they are constants.


def _permutation(pivots: Number) -> Number:
    """P in A = PLU."""
    order = list(range(len(pivots)))
    for i, j in enumerate(pivots.astype(int).tolist()):
        order[i], order[j] = order[j], order[i]
    return np.eye(len(order))[:, order]


def _factors(packed: Number) -> tuple[Number, Number]:
    return triangle(packed, True, strictly=True) + np.eye(len(packed)), triangle(packed, False)


def _lu_share(adjoint: Number, h: Number, a: Number) -> Number:
    low, up = _factors(h)
    inner = triangle(chain_matmul(swapped(low), triangle(adjoint, True, True)), True, True)
    inner = inner + triangle(chain_matmul(triangle(adjoint, False), swapped(up)), False)
    inner = triangular(h, inner, lower=True, transposed=True, unit=True)
    inner = swapped(triangular(h, swapped(inner), lower=False, transposed=False))
    return chain_matmul(permutation(pivots(a)), inner)


packed_lu = ArrayOp("lu_factor", lambda a: linalg.lu_factor(a, check_finite=False)[0], _lu_share)
pivots = ArrayOp("lu_pivots", lambda a: linalg.lu_factor(a, check_finite=False)[1])
permutation = ArrayOp("lu_permutation", _permutation)


def _lu_factor(a: Any, **options: Any) -> tuple[Number, Number]:
    a = operand(checked(a, options))
    if len(shape_of(a)) != 2 or a.shape[0] != a.shape[1]:
        refuse("scipy.linalg.lu", "has a derivative rule for one square matrix only")
    return packed_lu(a), pivots(a)


def _lu(a: Any, permute_l: bool = False, p_indices: bool = False, **options: Any) -> Any:
    packed, rows = _lu_factor(a, **options)
    p, (low, up) = permutation(rows), _factors(packed)
    return (p @ low, up) if permute_l else (np.argmax(p, axis=1) if p_indices else p, low, up)


def _lu_solve(lu_and_piv: Any, b: Any, trans: int = 0, **options: Any) -> Number:
    packed, p = operand(lu_and_piv[0]), permutation(operand(lu_and_piv[1]))

    def solve(b: Number) -> Number:
        if trans:
            half = triangular(packed, b, lower=False, transposed=True)
            return p @ triangular(packed, half, lower=True, transposed=True, unit=True)
        half = triangular(packed, swapped(p) @ b, lower=True, transposed=False, unit=True)
        return triangular(packed, half, lower=False, transposed=False)

    return on_columns(solve, operand(checked(b, options)))


def _solve_toeplitz(c_or_cr: Any, b: Any, **options: Any) -> Number:
    column, row = map(flat, map(operand, c_or_cr if type(c_or_cr) is tuple else [c_or_cr] * 2))
    lags = np.subtract.outer(*[np.arange(len(column))] * 2)
    return np.linalg.solve(where(lags >= 0, column[abs(lags)], row[abs(lags)]), operand(b))


RULES: dict[Any, Rule] = {
    linalg.solve: _solve,
    linalg.inv: _inv,
    linalg.solve_triangular: _solve_triangular,
    linalg.cholesky: _cholesky,
    linalg.cho_factor: _cho_factor,
    linalg.cho_solve: _cho_solve,
    linalg.lu: _lu,
    linalg.lu_factor: _lu_factor,
    linalg.lu_solve: _lu_solve,
    linalg.solve_toeplitz: _solve_toeplitz,
}
