"""Banded systems. Entry (i, j) of the matrix is entry (above + i − j, j) of its bands."""

from typing import Any

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from microbp.arrays.convert import operand
from microbp.engine.op import Number, Rule, chain
from microbp.engine.table import where
from microbp.libraries.scipy.linalg.solving import checked, delivered, on_columns
from microbp.ops import shape as moves
from microbp.ops.array_op import ArrayOp
from microbp.ops.loops import tridiagonal


def _rows(bands: Number, above: int) -> tuple[Number, Number]:
    """For each entry of the bands, its row in the matrix, and whether there is such a row."""
    count, n = bands.shape
    rows = np.arange(n) + np.arange(count)[:, None] - above
    return rows.clip(0, n - 1), (rows >= 0) & (rows < n)


def _transposed(bands: Number, above: int) -> Number:
    count = bands.shape[0]
    columns, exists = _rows(bands, count - 1 - above)
    return where(exists, moves.take(bands, index=(np.arange(count)[::-1, None], columns)), 0.0)


def _back(adjoint: Number, h: Number, bands: Number, b: Number, above: int) -> Number:
    return banded(_transposed(bands, above), adjoint, above=bands.shape[0] - 1 - above)


def _bands_share(adjoint: Number, h: Number, bands: Number, b: Number, above: int) -> Number:
    rows, exists = _rows(bands, above)
    terms = chain(moves.take(_back(adjoint, h, bands, b, above), index=(rows,)), h)
    return where(exists, -moves.total(terms, axes=(2,), keepdims=False), 0.0)


def _kernel(bands: Number, b: Number, above: int, out: Number = None) -> Number:
    """SciPy's checks take longer than a small system, so it is asked only where LAPACK fails."""
    below, failed = len(bands) - 1 - above, True
    if b.ndim == 2 and b.size and len(b) == bands.shape[1] > 1:
        if below == above == 1:
            *_, x, failed = lapack.dgtsv(bands[2, :-1], bands[1], bands[0, 1:], b)
        else:
            room = np.zeros((below + len(bands), len(b)), order="F")
            room[below:] = bands
            *_, x, failed = lapack.dgbsv(below, above, room, b, overwrite_ab=True)
    if failed:
        x = linalg.solve_banded((below, above), bands, b, check_finite=False)
    return delivered(x, out)


banded: ArrayOp = ArrayOp(
    "solve_banded", _kernel, _bands_share, _back, fills=True, formula=tridiagonal
)


def _real(x: Any, options: dict[str, Any]) -> Number:
    return operand(checked(x, options))


def _solved(bands: Number, above: int, b: Number) -> Number:
    return on_columns(lambda b: banded(bands, b, above=above), b)


def _solve_banded(l_and_u: Any, ab: Any, b: Any, **options: Any) -> Any:
    bands, b = _real(ab, options), _real(b, options)
    if bands.ndim != 2 or b.ndim > 2 or len(bands) != sum(l_and_u) + 1:
        return NotImplemented
    return _solved(bands, l_and_u[1], b)


def _upper_and_lower(bands: Number, lower: bool) -> tuple[Number, Number]:
    """One triangle's bands and their transpose, the upper first."""
    other = _transposed(bands, 0 if lower else len(bands) - 1)
    return (other, bands) if lower else (bands, other)


def _solveh_banded(ab: Any, b: Any, lower: bool = False, **options: Any) -> Number:
    up, low = _upper_and_lower(_real(ab, options), lower)
    return _solved(np.concatenate([up, low[1:]]), len(up) - 1, _real(b, options))


def _cho_solve_banded(cb_and_lower: Any, b: Any, **options: Any) -> Number:
    up, low = _upper_and_lower(_real(cb_and_lower[0], options), cb_and_lower[1])
    return _solved(up, len(up) - 1, _solved(low, 0, _real(b, options)))


def _cholesky_banded(ab: Any, lower: bool = False, **options: Any) -> Number:
    bands = _real(ab, options)
    low = _upper_and_lower(bands, lower)[1]
    (rows, exists), n = _rows(low, 0), low.shape[1]
    index = rows, np.arange(n)
    matrix = moves.scatter(where(exists, low, 0.0), indices=[index], shape=(n, n))
    low = moves.take(np.linalg.cholesky(matrix), index=index)
    factor = low if lower else _transposed(low, 0)
    return where(_rows(bands, 0 if lower else len(bands) - 1)[1], factor, bands)


RULES: dict[Any, Rule] = {
    linalg.solve_banded: _solve_banded,
    linalg.solveh_banded: _solveh_banded,
    linalg.cho_solve_banded: _cho_solve_banded,
    linalg.cholesky_banded: _cholesky_banded,
}
