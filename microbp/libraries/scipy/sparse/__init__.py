"""The rules for `scipy.sparse`: products, sums and solves, and matrices made of tracked numbers."""

from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import expm
from scipy.sparse import linalg

from microbp import follow
from microbp.arrays.convert import operand
from microbp.engine.op import Number, Rule
from microbp.follow.mutable.tracked import mapped, reaches
from microbp.follow.state import IDLE, current
from microbp.libraries.scipy.operands import joined
from microbp.libraries.scipy.refusal import refuse
from microbp.libraries.scipy.sparse.matrix import FORMATS, Sparse, is_sparse
from microbp.libraries.scipy.sparse.places import Places
from microbp.libraries.signatures import ByPosition, arguments_of, by_name
from microbp.ops import shape as moves
from microbp.ops.array_op import ArrayOp
from microbp.ops.errors import Uncompilable
from microbp.ops.shape import shape_of


def _method(name: str, matrix: Any, *args: Any, **options: Any) -> Any:
    return getattr(Sparse.of(matrix), name)(*args, **options)


def _changing(name: str, matrix: Any, *args: Any, **options: Any) -> Any:
    """A plain matrix that receives tracked numbers gets a stand-in."""
    if current() is IDLE or matrix.dtype != float:
        refuse(f"a scipy.sparse matrix of {matrix.dtype}", "cannot hold a tracked number here")
    tracked = Sparse.of(matrix)
    tracked.home = matrix
    current().stand_ins[id(matrix)] = matrix, tracked
    return getattr(tracked, name)(*args, **options)


def _stacked(function: Any, blocks: Any, *args: Any, **options: Any) -> Sparse:
    places = Places()

    def numbered(x: Any) -> Any:
        if isinstance(x, list | tuple):
            return [numbered(part) for part in x]
        return x if x is None else Sparse.of(x).numbered(places) if is_sparse(x) else places.of(x)

    return Sparse.at(places, function(numbered(blocks), *args, **options))


def _from_places(make: Any, parts: list[Number]) -> Sparse:
    """The matrix that `make` builds of these entries, found by building it of their places."""
    places, start = [], 1.0
    for shape in map(shape_of, parts):
        places.append(start + np.arange(np.prod(shape)).reshape(shape))
        start += places[-1].size
    made = Sparse.of(make(*places))
    return made._with(moves.take(joined([0.0, *parts]), index=(made.entries.astype(int),)))


def _with_dtype(function: Any, rule: Rule, /, *args: Any, **kwargs: Any) -> Any:
    """A constructor's `dtype`. Integers have no gradient, and a shorter float would lose digits."""
    options = arguments_of(function, args, kwargs)
    given = options.pop(next(iter(options)))
    dtype = np.dtype(options.pop("dtype", None) or float)
    if dtype.kind in "biu":
        numbers = mapped(lambda x: x.plain() if type(x) is Sparse else x, follow.plain(given))
        if reaches([numbers]):
            raise Uncompilable("it makes a sparse matrix of integers from computed numbers")
        return function(numbers, **options, dtype=dtype)
    if dtype not in (float, complex):
        refuse(f"a scipy.sparse matrix of {dtype}", "cannot hold a tracked number")
    made = rule(function, given, **options)
    return made._with(made.entries + 0j) if dtype.kind == "c" else made


def _constructed(kind: Any, arg1: Any, shape: Any = None, **options: Any) -> Any:
    if type(arg1) is not tuple:
        if issubclass(kind, sparse.sparray) and not is_sparse(arg1) and operand(arg1).ndim != 2:
            refuse(f"scipy.sparse.{kind.__name__}", "has a derivative rule for two axes only")
        made = Sparse.of(arg1)
        if shape is not None and tuple(shape) != made.shape:
            raise ValueError(f"inconsistent shapes: {tuple(shape)} != {made.shape}")
    else:
        # Only the coordinate form keeps entries at one place apart.
        is_coordinates = len(arg1) == 2 and kind not in (sparse.dia_array, sparse.dia_matrix)
        as_given = sparse.coo_array if is_coordinates else kind
        made = _from_places(lambda data: as_given((data, *arg1[1:]), shape), [operand(arg1[0])])
    is_matrix = issubclass(kind, sparse.spmatrix)
    return Sparse(made.entries, made.row, made.col, made.shape, is_matrix, kind.__name__[:3])


def _diags(function: Any, diagonals: Any, *args: Any, **options: Any) -> Sparse:
    if isinstance(diagonals, list | tuple):
        parts = [operand(x) for x in diagonals]
        return _from_places(lambda *places: function(list(places), *args, **options), parts)
    return _from_places(lambda places: function(places, *args, **options), [operand(diagonals)])


def _kron(A: Any, B: Any, format: Any = None) -> Sparse:
    a, b = Sparse.of(A), Sparse.of(B)
    rows = np.add.outer(a.row * b.shape[0], b.row).ravel()
    columns = np.add.outer(a.col * b.shape[1], b.col).ravel()
    shape = a.shape[0] * b.shape[0], a.shape[1] * b.shape[1]
    is_matrix = all(m.is_matrix for m, given in ((a, A), (b, B)) if is_sparse(given))
    values = np.outer(a.entries, b.entries).ravel()
    return Sparse(values, rows, columns, shape, is_matrix, format or "csr")


def _spsolve(A: Any, b: Any, *args: Any, **options: Any) -> Number:
    x = Sparse.of(A).solve(b)
    return x.ravel() if x.shape[1:] == (1,) else Sparse.of(x) if is_sparse(b) else x


def _triangle(is_lower: bool, A: Any, k: int = 0, format: str | None = None) -> Sparse:
    part = Sparse.of(A).triangle(is_lower, k).asformat(format)
    part.is_matrix = not isinstance(A, sparse.sparray)
    return part


def _spsolve_triangular(
    A: Any, b: Any, lower: bool = True, unit_diagonal: bool = False, **options: Any
) -> Number:
    matrix = Sparse.of(A).triangle(lower, (-1 if lower else 1) * unit_diagonal)
    return (matrix + sparse.eye(matrix.shape[0]) if unit_diagonal else matrix).solve(b)


def _norm(x: Any, ord: Any = None, axis: Any = None) -> Number:
    if ord in (None, "fro") and axis is None:
        return np.linalg.norm(x._merged().entries)
    return np.linalg.norm(x.toarray(), ord, axis)


def _expm(A: Any) -> Any:
    """Through the dense matrix, as the exponential of a sparse one is dense too."""
    dense = follow.run(expm, (Sparse.of(A).toarray() if is_sparse(A) else A,), {})
    return _constructed(A.__class__, dense) if is_sparse(A) else dense


def _expm_multiply(A: Any, B: Any, *args: Any, **options: Any) -> Any:
    is_dense = not any(map(is_sparse, (A, B)))
    if args or options or not (is_dense or type(A) is Sparse):
        return NotImplemented
    return _expm(A) @ (B if is_sparse(B) else operand(B))


class _Factors:
    """Stands for SciPy's LU factors of a matrix with tracked entries."""

    def __init__(self, A: Any, *args: Any, **options: Any) -> None:
        self._matrix = Sparse.of(A)
        self.shape = self._matrix.shape

    def solve(self, rhs: Any, trans: str = "N") -> Number:
        return (self._matrix if trans == "N" else self._matrix.T).solve(rhs)


class _IncompleteFactors:
    """Stands for incomplete LU factors. They serve as a preconditioner, which needs no gradient."""

    def __init__(self, A: Any, *args: Any, **options: Any) -> None:
        self._matrix = Sparse.of(A)
        if (numbers := self._matrix.plain()) is self._matrix:
            raise Uncompilable("it calls spilu on computed numbers")
        self._factors, self.shape = linalg.spilu(numbers, *args, **options), self._matrix.shape

    def solve(self, rhs: Any, trans: str = "N") -> Number:
        x = _solve_by_factors(self._factors, rhs, trans)
        return _approximate(x, operand(self._matrix.entries))


_approximate = ArrayOp(
    "spilu_solve",
    lambda x, entries: np.array(x),
    lambda adjoint, *numbers: adjoint,
    lambda *numbers: refuse("scipy.sparse.linalg.spilu", "has a rule only as a preconditioner"),
)
_by_factors: ArrayOp = ArrayOp(
    "splu_solve",
    lambda b, factors, transposed: factors.solve(b, "T" if transposed else "N"),
    lambda adjoint, h, b, factors, transposed: _by_factors(
        adjoint, factors=factors, transposed=not transposed
    ),
)


def _solve_by_factors(factors: Any, rhs: Any, trans: str = "N") -> Number:
    return _by_factors(operand(rhs), factors=factors, transposed=trans != "N")


_STACKING = (sparse.bmat, sparse.block_array, sparse.block_diag, sparse.hstack, sparse.vstack)
RULES: dict[Any, Any] = {
    sparse.kron: _kron,
    linalg.spsolve: _spsolve,
    sparse.tril: partial(_triangle, True),
    sparse.triu: partial(_triangle, False),
    linalg.norm: _norm,
    **by_name({linalg.spsolve_triangular: _spsolve_triangular}, "overwrite_A overwrite_b"),
    linalg.splu: _Factors,
    linalg.spilu: _IncompleteFactors,
    linalg.expm: _expm,
    linalg.expm_multiply: _expm_multiply,
    linalg.factorized: lambda A: _Factors(A).solve,
    linalg.SuperLU.solve: _solve_by_factors,
    sparse.spdiags: ByPosition(sparse.spdiags, partial(_diags, sparse.spdiags)),
    **{f: partial(_with_dtype, f, _diags) for f in (sparse.diags, sparse.diags_array)},
    **{f: partial(_with_dtype, f, _stacked) for f in _STACKING},
}
_METHODS = [
    "__getitem__",
    "__matmul__",
    "__rmatmul__",
    "__mul__",
    "__rmul__",
    "__truediv__",
    "__add__",
    "__radd__",
    "__sub__",
    "__rsub__",
    "dot",
    "multiply",
    "toarray",
    "todense",
    "diagonal",
    "sum",
]
for _format in FORMATS:
    for _kind in (getattr(sparse, f"{_format}_array"), getattr(sparse, f"{_format}_matrix")):
        for _rule, _names in (_method, _METHODS), (_changing, ("__setitem__", "setdiag")):
            RULES |= {getattr(_kind, n): partial(_rule, n) for n in _names if hasattr(_kind, n)}
        RULES[_kind] = partial(_with_dtype, _kind, _constructed)
