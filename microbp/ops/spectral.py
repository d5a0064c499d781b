"""Eigenvalues and singular values, with their vectors.

A vector turns towards another at a rate that is divided by the gap between their values. Each rule
leaves that division to `Ties`, which takes the limit where the gap is 0.
"""

from typing import Any

import numpy as np

from microbp.engine import table
from microbp.engine.op import Number, Rule, chain
from microbp.ops import pairs
from microbp.ops import shape as moves
from microbp.ops.array_op import ArrayOp
from microbp.ops.linalg import dagger, solve, times, to_triangle, without_complement
from microbp.ops.packed import Packed, Part, Parts, unpacked
from microbp.ops.shape import shape_of
from microbp.ops.ties import Ties


class Spectral(Packed):
    """Its first result is the values. Its rule is `(ties, adjoints, results, **options)`."""

    def __init__(self, name: str, function: Rule, rule: Rule) -> None:
        super().__init__(name, function, rule)
        self.reads_pass = True

    def _pull_back(
        self, adjoint: Number, h: Number, a: Number, layout: Parts, options: dict[str, Any]
    ) -> Number:
        ties = Ties(adjoint, h, layout, options.pop("running", None))
        return self._rule(ties, ties.adjoints, unpacked(h, layout), **options)


def as_row(values: Number) -> Number:
    return moves.take(values, index=(..., None, slice(None)))


def _as_column(values: Number) -> Number:
    return moves.take(values, index=(..., None))


def _gaps(values: Number) -> Number:
    return as_row(values) - _as_column(values)


def _diagonal_matrix(values: Number) -> Number:
    return chain(as_row(values), np.eye(shape_of(values)[-1]))


def _skew(a: Number) -> Number:
    return a - dagger(a)


def _column_sums(a: Number) -> Number:
    return moves.total(a, axes=(len(shape_of(a)) - 2,), keepdims=True)


def _off_diagonal(values: Number) -> Any:
    return ~np.eye(shape_of(values)[-1], dtype=bool)


def _phase_fixed(adjoint: Number, vectors: Number, row: int | None) -> Number:
    """The adjoint of complex vectors, each of which LAPACK turns until one entry is real.

    That entry is in the given row, or else it is the largest.
    """
    if not pairs.is_complex(vectors):
        return adjoint
    rows = np.arange(shape_of(vectors)[-2])[:, None]
    pivots = largest_real(vectors.real, vectors.imag) if row is None else rows == row
    pivots = table.logical_and(pivots, abs(moves.frozen(vectors.real)) > 1e-6)
    turn = _column_sums(chain(adjoint, pairs.conjugate(vectors))).imag
    per_pivot = table.where(pivots, table.divide(1.0, vectors.real), 0.0)
    return adjoint - pairs.paired(0.0, chain(turn, per_pivot))


def _largest_real(real: Any, imag: Any) -> Any:
    size = np.where(imag == 0, abs(real), 0.0)
    return np.arange(size.shape[-2])[:, None] == np.argmax(size, -2, keepdims=True)


def _eigh_share(ties: Ties, adjoints: list[Number], results: list[Number], lower: bool) -> Number:
    values, v = results
    real_row = 0 if lower else shape_of(v)[-1] - 1

    def turn(adjoints: list[Number]) -> Number:
        return _skew(times(dagger(v), _phase_fixed(adjoints[1], v, real_row))) / 2

    inner = _diagonal_matrix(adjoints[0]) + ties.quotient(turn, _gaps, _off_diagonal(values))
    return to_triangle(times(v, inner, dagger(v)), lower)


def _eig_share(ties: Ties, adjoints: list[Number], results: list[Number]) -> Number:
    values, v = results

    def turn(adjoints: list[Number]) -> Number:
        adjoint = _phase_fixed(adjoints[1], v, None)
        stretch = pairs.real_part(_column_sums(chain(adjoint, pairs.conjugate(v))))
        return times(dagger(v), adjoint - chain(v, stretch))  # the vectors keep length 1

    turned = ties.quotient(turn, lambda w: pairs.conjugate(_gaps(w)), _off_diagonal(values))
    inner = chain(_diagonal_matrix(adjoints[0]) + turned, independent(*_both_parts(v)))
    return solve(dagger(v), times(inner, dagger(v)))


def _both_parts(v: Number) -> tuple[Number, Number]:
    return pairs.real_part(v), pairs.imaginary_part(v)


def _check_independent(real: Any, imag: Any) -> float:
    if real.size and np.any(np.linalg.cond(pairs.joined(real, imag)) > 1e11):
        raise np.linalg.LinAlgError(
            "eig has no derivative rule at a defective matrix, whose eigenvectors are parallel"
        )
    return 1.0


def _svd_share(ties: Ties, adjoints: list[Number], results: list[Number], full: bool) -> Number:
    values, whole_u, whole_v = results
    k, m = shape_of(values)[-1], shape_of(whole_u)[-2]
    u, v = (moves.take(x, index=(..., slice(k))) for x in (whole_u, whole_v))

    def of_vectors(adjoints: list[Number]) -> tuple[Number, Number]:
        of_u = without_complement(adjoints[1], whole_u, k)[0]
        of_v = without_complement(adjoints[2], whole_v, k)[0]
        if not pairs.is_complex(u):
            return of_u, of_v
        both = _phase_fixed(
            _one_above(of_u, of_v), _one_above(u, v), m if shape_of(v)[-2] <= m else 0
        )
        return _rows(both, None, m), _rows(both, m, None)

    def turn(adjoints: list[Number], sign: int) -> Number:
        of_u, of_v = of_vectors(adjoints)
        return _skew(times(dagger(u), of_u) + sign * times(dagger(v), of_v)) / 2

    def outward(adjoints: list[Number], side: int) -> Number:
        """The part of the longer vectors' adjoint that points out of the space that they span."""
        adjoint, basis = of_vectors(adjoints)[side], (u, v)[side]
        return adjoint - times(basis, times(dagger(basis), adjoint))

    off_diagonal = _off_diagonal(values)
    inner = _diagonal_matrix(adjoints[0]) + ties.quotient(lambda x: turn(x, 1), _gaps, off_diagonal)
    inner = inner + ties.quotient(
        lambda x: turn(x, -1),
        lambda s: as_row(s) + _as_column(s),
        off_diagonal | pairs.is_complex(u),
    )
    left = times(u, inner)
    if m > k:
        left = left + ties.quotient(lambda x: outward(x, 0), as_row, True)
    share = times(left, dagger(v))
    if shape_of(v)[-2] > k and not ties.values_only:
        share = share + times(u, dagger(ties.quotient(lambda x: outward(x, 1), as_row, True)))
    return share


def _rows(a: Number, *ends: int | None) -> Number:
    return moves.take(a, index=(..., slice(*ends), slice(None)))


def _one_above(a: Number, b: Number) -> Number:
    m, n = shape_of(a)[-2], shape_of(b)[-2]
    return moves.concatenate(a, b, axis=len(shape_of(a)) - 2, bounds=(0, m, m + n))


def _svd(a: Any, full: bool) -> tuple[Any, ...]:
    u, values, vh = np.linalg.svd(a, full)
    return values, u, vh.mT.conj()


largest_real = ArrayOp("largest_real", _largest_real)
independent = ArrayOp("independent", _check_independent)

eigh = Spectral("eigh", lambda a, lower: np.linalg.eigh(a, "L" if lower else "U"), _eigh_share)
eig = Spectral("eig", np.linalg.eig, _eig_share)
svd = Spectral("svd", _svd, _svd_share)


def singular_triple(a: Number, full: bool) -> list[Number]:
    """The singular values, and the left and right vectors as columns."""
    *stack, m, n = a.shape
    k = min(m, n)
    vectors = (Part((*stack, rows, rows if full else k), pairs.is_complex(a)) for rows in (m, n))
    return svd.of(a, Part((*stack, k)), *vectors, full=bool(full) and m != n)


def singular_values(a: Number) -> Number:
    return singular_triple(a, False)[0]
