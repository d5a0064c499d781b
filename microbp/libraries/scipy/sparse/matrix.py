"""A sparse matrix whose pattern is constant, and whose entries may be tracked."""

import copy
import math
import operator
from functools import partial, partialmethod, reduce
from typing import Any, NoReturn

import numpy as np
from scipy import sparse

from microbp import follow
from microbp.arrays.convert import numeric, operand
from microbp.engine.op import Number, Operand
from microbp.engine.table import where
from microbp.follow.rules.numpy_matrix import Matrix
from microbp.follow.state import journal
from microbp.libraries.scipy.linalg.solving import on_columns
from microbp.libraries.scipy.refusal import refuse
from microbp.libraries.scipy.sparse.ops import solved
from microbp.libraries.scipy.sparse.places import Places
from microbp.ops import shape as moves
from microbp.ops.matmul import sparse_matmul as product
from microbp.ops.shape import shape_of

FORMATS = ("csr", "csc", "coo", "dia", "lil", "dok", "bsr")

# Up to this many terms, a product is a gather and a scatter, which the compiler can see into.
_MOST_TERMS = 200_000


class Sparse:
    """Entry k is `entries[k]`, at `row[k]` and `col[k]`. Entries at one place add up.

    It passes for SciPy's class of that `format`. With `is_matrix`, `*` is the matrix product, as
    in the older classes.
    """

    __array_ufunc__ = None
    ndim, dtype = 2, np.dtype(float)

    def __init__(
        self,
        values: Number,
        rows: Any,
        columns: Any,
        shape: Any,
        is_matrix: bool = False,
        format: str = "csr",
    ) -> None:
        self._triplets: Any = values, rows, columns  # None after a write
        if (active := journal()) is not None:
            active.made(self)
        self._indexed: tuple[Places, Any] | None = None
        self.shape, self.is_matrix, self.format = tuple(shape), is_matrix, format
        self.home: Any = None  # the plain matrix that this stands in for

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        format = self.format.replace("dok", "lil")  # which would also pass for a dict
        return getattr(sparse, f"{format}_{'matrix' if self.is_matrix else 'array'}")

    def _part(self, k: int) -> Any:
        if self._triplets is None:
            self._triplets = Sparse.at(*self._by_places())._triplets
        return self._triplets[k]

    entries = property(lambda self: self._part(0))
    row = property(lambda self: self._part(1))
    col = property(lambda self: self._part(2))

    @staticmethod
    def at(places: Places, numbered: Any) -> "Sparse":
        """The matrix that a SciPy matrix of place numbers stands for."""
        made = Sparse.of(numbered)
        return made._with(places.entries(made.entries))

    def numbered(self, places: Places) -> Any:
        """SciPy's matrix of the place numbers of the entries."""
        merged = self._merged()
        numbered = places.of(merged.entries), (merged.row, merged.col)
        return self.__class__(sparse.csr_array(numbered, self.shape))

    def _merged(self) -> "Sparse":
        """The same matrix, with one entry at each place."""
        spots, places = np.unique(self.row * self.shape[1] + self.col, return_inverse=True)
        totals = moves.scatter(self.entries, indices=[(places,)], shape=spots.shape)
        rows, columns = divmod(spots, self.shape[1])
        return Sparse(totals, rows, columns, self.shape, self.is_matrix, self.format)

    def power(self, n: Any) -> "Sparse":
        merged = self._merged()
        if np.any(n < 0):  # SciPy would not have stored the zeros of a dense matrix, or of a sum
            is_zero = merged.entries == 0
            return merged._with(where(is_zero, 0.0, where(is_zero, 1.0, merged.entries) ** n))
        return merged._with(merged.entries**n)

    def __pow__(self, n: Any) -> "Sparse":
        if not self.is_matrix:
            return self.power(n)
        if self.shape[0] != self.shape[1] or n < 0 or n != int(n):
            raise ValueError("a matrix power needs a square matrix and a whole exponent from 0 up")
        identity = Sparse.of(sparse.identity(self.shape[0], format="csr"))
        return reduce(lambda a, b: a.dot(b)._merged(), [self] * int(n), identity)

    def triangle(self, is_lower: bool, k: int) -> "Sparse":
        on = np.nonzero(self.row + k >= self.col if is_lower else self.row + k <= self.col)
        parts = self.entries[on], self.row[on], self.col[on]
        return Sparse(*parts, self.shape, self.is_matrix, "coo")

    def __abs__(self) -> "Sparse":
        merged = self._merged()
        return merged._with(abs(merged.entries))

    def _by_places(self) -> tuple[Places, Any]:
        if self._indexed is None:
            self._indexed = (places := Places()), self.numbered(places)
            if (active := journal()) is not None:
                active.made_whole(self._indexed)
        return self._indexed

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
        rows, columns = entries.row.astype(int), entries.col.astype(int)
        return Sparse(values, rows, columns, matrix.shape, is_matrix, matrix.format)

    def _with(self, values: Number) -> "Sparse":
        return Sparse(values, self.row, self.col, self.shape, self.is_matrix, self.format)

    def _dense(self, x: Number) -> Any:
        """An array, as the older classes give it."""
        if not self.is_matrix:
            return follow.thawed(x)
        return Matrix(follow.thawed(x)) if isinstance(x, Operand) else np.asmatrix(x)

    @property
    def T(self) -> "Sparse":
        format = {"csr": "csc", "csc": "csr"}.get(self.format, self.format)
        shape = self.shape[::-1]
        return Sparse(self.entries, self.col, self.row, shape, self.is_matrix, format)

    def transpose(self, axes: Any = None, copy: bool = False) -> "Sparse":
        if axes is not None and tuple(axes) != (1, 0):
            raise ValueError("a sparse matrix can be transposed only by the axes (1, 0)")
        return self.T

    def copy(self) -> "Sparse":
        return self._with(self.entries)

    __copy__ = copy

    def __deepcopy__(self, memo: Any) -> "Sparse":
        return self.copy()

    def asformat(self, format: str | None, copy: bool = False) -> "Sparse":
        if format in (None, self.format) and not copy:
            return self
        converted = self.copy()
        converted.format = format or self.format
        return converted

    def eliminate_zeros(self) -> None:
        """A tracked entry that is 0 stays, since it has a derivative."""

    sum_duplicates = sort_indices = eliminate_zeros

    def todense(self, order: str | None = None, out: None = None) -> Any:
        return self._dense(self.toarray(order, out))

    def toarray(self, order: str | None = None, out: None = None) -> Number:
        self._require_defaults(None, out)
        if (order or ("F" if self.format == "csc" else "C")) == "F":
            return self.T.toarray("C").T
        return moves.scatter(self.entries, indices=[(self.row, self.col)], shape=self.shape)

    def _require_defaults(self, dtype: Any, out: object) -> None:
        if out is not None or np.dtype(dtype) != float:
            self._refuse("`out`, or a `dtype` other than float")

    def diagonal(self, k: int = 0) -> Number:
        on = np.nonzero(self.row + k == self.col)
        size = max(min(self.shape[0] + min(k, 0), self.shape[1] - max(k, 0)), 0)
        return moves.scatter(self.entries[on], indices=[(self.row[on] + min(k, 0),)], shape=(size,))

    def trace(self, offset: int = 0) -> Number:
        return self.diagonal(offset).sum()

    def mean(self, axis: int | None = None, dtype: Any = None, out: None = None) -> Number:
        return self.sum(axis, dtype, out) / (
            math.prod(self.shape) if axis is None else self.shape[axis]
        )

    def astype(self, dtype: Any, casting: str = "unsafe", copy: bool = True) -> "Sparse":
        if np.dtype(dtype) != float:
            self._refuse(f"the type {np.dtype(dtype)}")
        return self.copy() if copy else self

    def conjugate(self, copy: bool = True) -> "Sparse":
        return self._with(np.conj(self.entries))

    conj = conjugate

    def sum(self, axis: int | None = None, dtype: Any = None, out: None = None) -> Number:
        self._require_defaults(dtype, out)
        if axis is None:
            return self.entries.sum()
        totals = (self if axis % 2 else self.T).dot(np.ones(self.shape[axis]))
        return self._dense(np.expand_dims(totals, axis) if self.is_matrix else totals)

    def solve(self, b: Any) -> Number:
        places = {"rows": self.row, "columns": self.col}
        b = operand(b.toarray() if is_sparse(b) else b)
        if self.shape != (len(b), len(b)):
            raise ValueError(f"a matrix of shape {self.shape} cannot solve for shape {b.shape}")
        return on_columns(lambda b: solved(operand(self.entries), b, **places), b)

    def dot(self, other: Any) -> Any:
        if is_sparse(other):
            return self._times_sparse(Sparse.of(other))
        x = numeric(follow.frozen(other))
        if len(shape_of(x)) not in (1, 2) or len(x) != self.shape[1]:
            raise ValueError(f"cannot multiply shapes {self.shape} and {shape_of(x)}")
        is_large = len(self.row) * (x.size // max(len(x), 1)) > _MOST_TERMS
        if is_large and not isinstance(self.entries, Operand) and x.dtype.kind != "c":
            matrix = sparse.csr_array((self.entries, (self.row, self.col)), self.shape)
            return product(x, matrix=matrix)
        terms = moves.take(x, index=(self.col,)) * self.entries.reshape(-1, *[1] * (x.ndim - 1))
        return moves.scatter(terms, indices=[(self.row,)], shape=(self.shape[0], *x.shape[1:]))

    def _times_sparse(self, other: "Sparse") -> "Sparse":
        if self.shape[1] != other.shape[0]:
            raise ValueError(f"cannot multiply shapes {self.shape} and {other.shape}")
        left, right = _pairs(self.col, other.row, self.shape[1])
        shape, values = (self.shape[0], other.shape[1]), self.entries[left] * other.entries[right]
        return Sparse(values, self.row[left], other.col[right], shape, self.is_matrix)

    def multiply(self, other: Any) -> "Sparse":
        factor = other.toarray() if is_sparse(other) else numeric(follow.frozen(other))
        if (shape := np.broadcast_shapes(shape_of(factor), self.shape)) != self.shape:
            sizes = zip(shape, self.shape, strict=True)
            rows, columns = (
                Sparse.of(np.ones((n, 1)) if n > k else sparse.eye(n)) for n, k in sizes
            )
            spread = rows.dot(self).dot(columns.T)
            spread.is_matrix = self.is_matrix
            return spread.multiply(factor)  # type: ignore[no-any-return]
        if shape_of(factor):
            factor = np.broadcast_to(factor, self.shape)[self.row, self.col]
        return self._with(self.entries * factor)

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
        return self._with(-self.entries)

    def __add__(self, other: Any) -> Any:
        if not is_sparse(other):
            if type(other) is int and other == 0:  # the start of Python's `sum`
                return self
            return self._dense(self.toarray() + numeric(follow.frozen(other)))
        other = Sparse.of(other)
        if other.shape != self.shape:
            raise ValueError(f"cannot add shapes {self.shape} and {other.shape}")
        pairs = (self.entries, other.entries), (self.row, other.row), (self.col, other.col)
        values, rows, columns = map(np.concatenate, pairs)
        return Sparse(values, rows, columns, self.shape, self.is_matrix)

    __radd__ = __add__

    def __sub__(self, other: Any) -> Any:
        return self + -_as_factor(other)

    def __rsub__(self, other: Any) -> Any:
        return -self + other

    def __array__(self, dtype: Any = None, copy: Any = None) -> NoReturn:
        self._refuse("this call")

    def __getitem__(self, index: Any) -> Any:
        places, numbered = self._by_places()
        picked = numbered[index]
        if not sparse.issparse(picked):
            x = places.entries(picked)
            return self._dense(x) if shape_of(x) else x
        part = Sparse.at(places, picked)
        return part if isinstance(part.entries, Operand) else part.plain()

    def __setitem__(self, index: Any, x: Any) -> None:
        self._write(lambda matrix, x: operator.setitem(matrix, index, x), x)

    def setdiag(self, values: Any, k: int = 0) -> None:
        self._write(lambda matrix, x: matrix.setdiag(x, k), values)

    def _write(self, change: Any, x: Any) -> None:
        places, numbered = self._by_places()
        x = _as_factor(x)
        change(numbered, x.numbered(places) if is_sparse(x) else places.of(x))
        self._triplets = None
        if self.home is not None:
            numbers = x.plain() if is_sparse(x) else follow.plain(x)
            if not isinstance(numbers, Operand | Sparse):
                change(self.home, numbers)

    def plain(self) -> Any:
        """SciPy's matrix of the plain numbers, unless they are only traced."""
        if isinstance(numbers := follow.plain(self.entries), Operand):
            return self
        return self.__class__(sparse.coo_array((numbers, (self.row, self.col)), self.shape))

    def _in_place(self, name: str, other: Any) -> Any:
        """Lists and dictionaries are updated in place; the other formats only when scaled."""
        result = getattr(self, f"__{name}__")(other)
        is_scaled = name in ("mul", "truediv") and not np.shape(other)
        if not is_scaled and (self.format not in ("lil", "dok") or name not in ("add", "sub")):
            return result
        self._triplets, self._indexed = Sparse.of(result)._triplets, None
        if self.home is not None and (numbers := self.plain()) is not self:
            self.home[:, :] = numbers
        return self

    __iadd__ = partialmethod(_in_place, "add")
    __isub__ = partialmethod(_in_place, "sub")
    __imul__ = partialmethod(_in_place, "mul")
    __itruediv__ = partialmethod(_in_place, "truediv")

    def __getattr__(self, name: str) -> Any:
        if name.startswith("to") and name[2:] in FORMATS:
            return partial(self.asformat, name[2:])
        if name.startswith("__") or not hasattr(
            getattr(sparse, f"{self.format}_matrix")((1, 1)), name
        ):
            raise AttributeError(name)
        self._refuse(f".{name}")

    def __setattr__(self, name: str, x: Any) -> None:
        if name in ("data", "indices", "indptr", "rows", "row", "col", "coords", "offsets"):
            self._refuse(f"setting .{name}")
        object.__setattr__(self, name, x)

    def _compare(self, other: Any) -> NoReturn:
        self._refuse("comparisons")

    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = _compare
    __hash__ = object.__hash__

    def _refuse(self, what: str) -> NoReturn:
        refuse("a scipy.sparse matrix", f"with tracked entries has no derivative rule for {what}")


def is_sparse(x: Any) -> bool:
    return bool(sparse.issparse(x))


def _as_factor(x: Any) -> Any:
    return Sparse.of(x) if is_sparse(x) else numeric(follow.frozen(x))


def _pairs(left: Any, right: Any, count: int) -> tuple[Any, Any]:
    """Every i and j for which `left[i] == right[j]`."""

    def marks(places: Any) -> Any:
        shape = len(places), count
        return sparse.csr_array((np.ones(shape[0]), (np.arange(shape[0]), places)), shape)

    meetings = (marks(left) @ marks(right).T).tocoo()
    return meetings.row.astype(int), meetings.col.astype(int)
