"""The matrix product, and the chain rule's form of it, in which a zero factor gives zero."""

import math

import numpy as np

from microbp.engine.op import Number
from microbp.ops.array_op import ArrayOp
from microbp.ops.shape import Shape, reshaped, shape_of, transpose, unbroadcast


def has_nan(x: Number) -> bool:
    flat = x.ravel("K")
    return math.isnan(flat.dot(flat))  # one pass, and no temporary array


def transposed(x: Number) -> Number:
    """Each matrix in a stack, transposed."""
    if type(x) is np.ndarray:
        return x.mT
    last = len(x.shape) - 1
    return transpose(x, axes=(*range(last - 1), last, last - 1))


def as_matrices(x: Number, y: Number) -> tuple[Number, Number]:
    """The factors of `x @ y`, with a vector on the left as a row and on the right as a column."""
    left, right = shape_of(x), shape_of(y)
    return (
        reshaped(x, (1, *left)) if len(left) == 1 else x,
        reshaped(y, (*right, 1)) if len(right) == 1 else y,
    )


def _with_lost_axes(adjoint: Number, x: Number, y: Number) -> Number:
    shape: Shape = shape_of(adjoint)
    if len(shape_of(y)) == 1:
        shape = (*shape, 1)
    if len(shape_of(x)) == 1:
        shape = (*shape[:-1], 1, shape[-1])
    return reshaped(adjoint, shape)


def _left_share(adjoint: Number, h: Number, x: Number, y: Number) -> Number:
    if len(x.shape) == 1 or len(y.shape) == 1:
        adjoint, (_, y) = _with_lost_axes(adjoint, x, y), as_matrices(x, y)
    return chain_matmul(adjoint, transposed(y))


def _right_share(adjoint: Number, h: Number, x: Number, y: Number) -> Number:
    if len(x.shape) > 1 and len(y.shape) > 1:
        return chain_matmul(transposed(x), adjoint)
    left, right = as_matrices(x, y)
    share = chain_matmul(transposed(left), _with_lost_axes(adjoint, x, y))
    return reshaped(unbroadcast(share, shape_of(right)), shape_of(y))


def _matmul(x: Number, y: Number) -> Number:
    # `dot` starts sooner, but treats stacks differently, and takes a lone 0 times NaN for 0.
    return x.dot(y) if x.ndim < 3 and y.ndim < 3 and x.size > 1 and y.size > 1 else x @ y


def _chain_matmul(x: Number, y: Number) -> Number:
    # A sum over many examples is quicker in BLAS with the result's longer side across.
    tall = len(y) > 1000 and x.ndim == y.ndim == 2 and y.shape[1] < len(x)
    product = (y.T @ x.T).T if tall else _matmul(x, y)
    if not has_nan(product):
        return product

    def meet(left: Number, right: Number) -> Number:
        """Where some term of the product pairs an entry of `left` with one of `right`."""
        return left.astype(float) @ right.astype(float) > 0

    def infinite(y: Number) -> Number:
        """Where some term of `x @ y` is +∞."""
        terms = meet(x == np.inf, y > 0) | meet(x == -np.inf, y < 0)
        return terms | meet(x > 0, y == np.inf) | meet(x < 0, y == -np.inf)

    # Add the finite terms, and then the others whose factors are both nonzero.
    product = np.where(np.isfinite(x), x, 0.0) @ np.where(np.isfinite(y), y, 0.0)
    product += np.where(infinite(y), np.inf, 0.0) - np.where(infinite(-y), np.inf, 0.0)
    return np.where(meet(np.isnan(x), y != 0) | meet(x != 0, np.isnan(y)), np.nan, product)


matmul = ArrayOp("matmul", _matmul, _left_share, _right_share, symbol="@")
chain_matmul = ArrayOp("chain_matmul", _chain_matmul, _left_share, _right_share, symbol="@")
# By a constant matrix that multiplies for itself, as SciPy's sparse ones do.
sparse_matmul: ArrayOp = ArrayOp(
    "sparse_matmul",
    lambda x, matrix: matrix @ x,
    lambda adjoint, h, x, matrix: sparse_matmul(adjoint, matrix=matrix.T),
)
