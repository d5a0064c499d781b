"""A sparse matrix whose pattern is constant, and whose entries may be tracked."""

import copy
from typing import Any, NoReturn

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from microbp import follow
from microbp.arrays.functions.convert import numeric, operand
from microbp.arrays.ops import moves
from microbp.arrays.ops.op import ArrayOp
from microbp.arrays.shape import shape_of
from microbp.engine.op import Number, Operand, chain
from microbp.follow.rules.scipy.linalg.solving import on_columns
from microbp.follow.rules.scipy.refusal import refuse

# Up to this many terms, a product is a gather and a scatter, which the compiler can see into.
_MOST_TERMS = 200_000

_product: ArrayOp = ArrayOp(
    "sparse_matmul",
    lambda x, matrix: matrix @ x,
    lambda adjoint, h, x, matrix: _product(adjoint, matrix=matrix.T),
)


def _solve(values: Number, b: Number, rows: Any, columns: Any) -> Number:
    return splu(sparse.csc_matrix((values, (rows, columns)), (len(b), len(b)))).solve(b)


def _back(adjoint: Number, h: Number, values: Number, b: Number, rows: Any, columns: Any) -> Number:
    return _solved(values, adjoint, rows=columns, columns=rows)


def _values_share(adjoint: Number, h: Number, *inputs: Number, rows: Any, columns: Any) -> Number:
    back = moves.take(_solved(inputs[0], adjoint, rows=columns, columns=rows), index=(rows,))
    return -moves.total(chain(back, moves.take(h, index=(columns,))), axes=(1,), keepdims=False)


_solved: ArrayOp = ArrayOp("spsolve", _solve, _values_share, _back)


class Sparse:
    """Entry k is `values[k]`, at `rows[k]` and `columns[k]`. Entries at one place add up.

    With `is_matrix`, `*` is the matrix product, as in SciPy's older classes.
    """

    __array_ufunc__ = None
    ndim, dtype = 2, np.dtype(float)

    def __init__(
        self, values: Number, rows: Any, columns: Any, shape: Any, is_matrix: bool = False
    ) -> None:
        self.values, self.rows, self.columns = values, rows, columns
        self.shape, self.is_matrix = tuple(shape), is_matrix

    @staticmethod
    def of(matrix: Any) -> "Sparse":
        if isinstance(matrix, Sparse):
            return matrix
        if not sparse.issparse(matrix):
            dense = np.atleast_2d(operand(follow.frozen(matrix)))
            rows, columns = np.indices(dense.shape).reshape(2, -1)
            return Sparse(dense.ravel(), rows, columns, dense.shape)
        if isinstance(follow.frozen(getattr(matrix, "data", None)), Operand) or matrix.ndim != 2:
            if matrix.format not in ("coo", "csr", "csc") or matrix.ndim != 2:
                refuse(f"scipy.sparse.{type(matrix).__name__}", "has no derivative rule here")
            pattern = copy.copy(matrix)
            pattern.data = np.ones(len(matrix.data))
            values, entries = follow.frozen(matrix.data), pattern.tocoo()
        else:
            entries = matrix.tocoo(copy=True)
            values = numeric(entries.data)
        is_matrix = isinstance(matrix, sparse.spmatrix)
        return Sparse(
            values, entries.row.astype(int), entries.col.astype(int), matrix.shape, is_matrix
        )

    def _with(self, values: Number) -> "Sparse":
        return Sparse(values, self.rows, self.columns, self.shape, self.is_matrix)

    @property
    def T(self) -> "Sparse":
        return Sparse(self.values, self.columns, self.rows, self.shape[::-1], self.is_matrix)

    def transpose(self) -> "Sparse":
        return self.T

    def copy(self, *args: Any, **options: Any) -> "Sparse":
        return self

    tocsr = tocsc = tocoo = todia = asformat = copy

    def toarray(self) -> Number:
        return moves.scatter(self.values, indices=[(self.rows, self.columns)], shape=self.shape)

    def diagonal(self) -> Number:
        on = np.nonzero(self.rows == self.columns)
        return moves.scatter(self.values[on], indices=[(self.rows[on],)], shape=(min(self.shape),))

    def sum(self, axis: int | None = None) -> Number:
        if axis is None:
            return self.values.sum()
        if self.is_matrix:
            refuse("scipy.sparse.spmatrix.sum", "gives an np.matrix; use a sparse array instead")
        return (self if axis % 2 else self.T).dot(np.ones(self.shape[axis]))

    def solve(self, b: Any) -> Number:
        places = {"rows": self.rows, "columns": self.columns}
        b = operand(b.toarray() if is_sparse(b) else b)
        if self.shape != (len(b), len(b)):
            raise ValueError(f"a matrix of shape {self.shape} cannot solve for shape {b.shape}")
        return on_columns(lambda b: _solved(operand(self.values), b, **places), b)

    def dot(self, other: Any) -> Any:
        if is_sparse(other):
            return self._times_sparse(Sparse.of(other))
        x = numeric(follow.frozen(other))
        if len(shape_of(x)) not in (1, 2) or len(x) != self.shape[1]:
            raise ValueError(f"cannot multiply shapes {self.shape} and {shape_of(x)}")
        is_large = len(self.rows) * (x.size // max(len(x), 1)) > _MOST_TERMS
        if is_large and not isinstance(self.values, Operand) and x.dtype.kind != "c":
            matrix = sparse.csr_array((self.values, (self.rows, self.columns)), self.shape)
            return _product(x, matrix=matrix)
        terms = moves.take(x, index=(self.columns,)) * self.values.reshape(-1, *[1] * (x.ndim - 1))
        return moves.scatter(terms, indices=[(self.rows,)], shape=(self.shape[0], *x.shape[1:]))

    def _times_sparse(self, other: "Sparse") -> "Sparse":
        if self.shape[1] != other.shape[0]:
            raise ValueError(f"cannot multiply shapes {self.shape} and {other.shape}")
        left, right = _pairs(self.columns, other.rows, self.shape[1])
        shape, values = (self.shape[0], other.shape[1]), self.values[left] * other.values[right]
        return Sparse(values, self.rows[left], other.columns[right], shape, self.is_matrix)

    def multiply(self, other: Any) -> "Sparse":
        factor = other.toarray() if is_sparse(other) else numeric(follow.frozen(other))
        if shape_of(factor):
            factor = np.broadcast_to(factor, self.shape)[self.rows, self.columns]
        return self._with(self.values * factor)

    def __matmul__(self, other: Any) -> Any:
        return follow.thawed(self.dot(other))

    def __rmatmul__(self, other: Any) -> Any:
        return follow.thawed(self.T.dot(_as_factor(other).T).T)

    def __mul__(self, other: Any) -> Any:
        return self @ other if self.is_matrix and np.shape(other) else self.multiply(other)

    def __rmul__(self, other: Any) -> Any:
        return (
            self.__rmatmul__(other) if self.is_matrix and np.shape(other) else self.multiply(other)
        )

    def __truediv__(self, other: Any) -> "Sparse":
        return self.multiply(1 / numeric(follow.frozen(other)))

    def __neg__(self) -> "Sparse":
        return self._with(-self.values)

    def __add__(self, other: Any) -> Any:
        if not is_sparse(other):
            if type(other) is int and other == 0:  # the start of Python's `sum`
                return self
            if self.is_matrix:
                refuse("scipy.sparse.spmatrix", "plus an array is an np.matrix; call toarray first")
            return follow.thawed(self.toarray() + numeric(follow.frozen(other)))
        other = Sparse.of(other)
        if other.shape != self.shape:
            raise ValueError(f"cannot add shapes {self.shape} and {other.shape}")
        pairs = (self.values, other.values), (self.rows, other.rows), (self.columns, other.columns)
        values, rows, columns = map(np.concatenate, pairs)
        return Sparse(values, rows, columns, self.shape, self.is_matrix)

    __radd__ = __add__

    def __sub__(self, other: Any) -> Any:
        return self + -_as_factor(other)

    def __rsub__(self, other: Any) -> Any:
        return -self + other

    def __array__(self, dtype: Any = None, copy: Any = None) -> NoReturn:
        self._refuse("this call")

    def __getitem__(self, index: Any) -> NoReturn:
        self._refuse("indexing")

    def __setitem__(self, index: Any, value: Any) -> NoReturn:
        self._refuse("assignment")

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_") or not hasattr(sparse.csr_matrix((1, 1)), name):
            raise AttributeError(name)
        self._refuse(f".{name}")

    def _refuse(self, what: str) -> NoReturn:
        refuse("a scipy.sparse matrix", f"with tracked entries has no derivative rule for {what}")


def is_sparse(x: Any) -> bool:
    return isinstance(x, Sparse) or sparse.issparse(x)


def _as_factor(x: Any) -> Any:
    return Sparse.of(x) if is_sparse(x) else numeric(follow.frozen(x))


def _pairs(left: Any, right: Any, count: int) -> tuple[Any, Any]:
    """Every i and j for which `left[i] == right[j]`."""

    def marks(places: Any) -> Any:
        shape = len(places), count
        return sparse.csr_array((np.ones(shape[0]), (np.arange(shape[0]), places)), shape)

    meetings = (marks(left) @ marks(right).T).tocoo()
    return meetings.row.astype(int), meetings.col.astype(int)
