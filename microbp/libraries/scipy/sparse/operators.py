"""Dense matrices, sparse ones and `LinearOperator`s in one form: a linear map with parameters."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, aslinearoperator

from microbp import follow
from microbp.arrays.convert import operand
from microbp.engine.op import Number, Rule
from microbp.libraries.scipy.linearization import Linearization
from microbp.libraries.scipy.operands import flat, joined
from microbp.libraries.scipy.solvers.callback import at_point
from microbp.libraries.scipy.sparse.matrix import Sparse, is_sparse


@dataclass(frozen=True)
class LinearMap:
    """`apply(x, *parameters)` is linear in the vector x, and runs on any kind of number.

    It holds no parameter. `matrix(*parameters)` is SciPy's own matrix, where there is one.
    """

    shape: tuple[int, int]
    count: int  # of parameters
    apply: Rule
    matrix: Callable[..., Any] | None = None

    def _linearized(self, *parameters: Number) -> Linearization:
        return Linearization(self.apply, [np.zeros(self.shape[1]), *parameters], [0])

    @property
    def T(self) -> "LinearMap":
        matrix = self.matrix
        return LinearMap(
            (self.shape[1], self.shape[0]),
            self.count,
            lambda y, *parameters: self._linearized(*parameters).vjp(y)[0],
            None if matrix is None else lambda *parameters: matrix(*parameters).T,
        )

    def on_plain(self, *parameters: Number) -> Any:
        """What SciPy's solvers take."""
        if self.matrix is not None:
            return self.matrix(*parameters)
        transposed = self._linearized(*parameters)
        return LinearOperator(
            self.shape,
            lambda x: np.array(self.apply(np.ravel(x), *parameters)),
            lambda y: np.array(transposed.vjp(np.ravel(y))[0]),
            dtype=float,
        )

    def shifted(self) -> "LinearMap":
        """A − shift · I, with the shift as the last parameter."""
        return LinearMap(
            self.shape, self.count + 1, lambda x, *more: self.apply(x, *more[:-1]) - more[-1] * x
        )

    def damped(self) -> "LinearMap":
        """A stacked on damp · I, with damp as the last parameter."""
        return LinearMap(
            (sum(self.shape), self.shape[1]),
            self.count + 1,
            lambda x, *more: joined([self.apply(x, *more[:-1]), more[-1] * x]),
        )


def is_explicit(A: object) -> bool:
    """Whether A is a matrix, and not code that multiplies by one."""
    return is_sparse(A) or not hasattr(A, "matvec")


def product(A: Any, x: Number) -> Number:
    """A @ x for a vector, through the user's own code if A is a `LinearOperator`."""
    if not is_explicit(A):
        return follow.run(aslinearoperator(A).matvec, (x,), {})
    return Sparse.of(A).dot(x) if is_sparse(A) else np.atleast_2d(A) @ x


def from_function(matvec: Rule, shape: tuple[int, int]) -> tuple[LinearMap, list[Number]]:
    """The map of a linear function, and its parameters: what the function reads from outside."""
    program, *parameters = at_point(lambda x: flat(operand(matvec(x))), np.ones(shape[1]))
    return LinearMap(shape, 2, program), parameters


def linear_map(A: Any) -> tuple[LinearMap, list[Number]]:
    """The map of a real matrix or operator, and its parameters."""
    if not is_explicit(A):
        return from_function(partial(product, A), A.shape)
    if not is_sparse(A):
        dense = np.atleast_2d(operand(A))
        return LinearMap(dense.shape, 1, lambda x, matrix: matrix @ x, np.asarray), [dense]
    stored = Sparse.of(A)
    rows, columns, shape = stored.row, stored.col, stored.shape
    return LinearMap(
        shape,
        1,
        lambda x, entries: Sparse(entries, rows, columns, shape).dot(x),
        lambda entries: sparse.csr_array((entries, (rows, columns)), shape),
    ), [operand(stored.entries)]
