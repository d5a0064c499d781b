"""Triangular matrices: the inverse, and formulas for small ones that native code can run."""

import math
from typing import Any

import numpy as np

from microbp.engine.op import Number
from microbp.engine.table import sqrt, where
from microbp.ops import shape as moves
from microbp.ops.array_op import ArrayOp
from microbp.ops.matmul import chain_matmul, transposed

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
