"""A solve with a sparse matrix."""

from typing import Any

from scipy import sparse
from scipy.sparse.linalg import splu

from microbp.engine.op import Number, chain
from microbp.ops import shape as moves
from microbp.ops.array_op import ArrayOp


def _solve(values: Number, b: Number, rows: Any, columns: Any) -> Number:
    return splu(sparse.csc_matrix((values, (rows, columns)), (len(b), len(b)))).solve(b)


def _back(adjoint: Number, h: Number, values: Number, b: Number, rows: Any, columns: Any) -> Number:
    return solved(values, adjoint, rows=columns, columns=rows)


def _values_share(adjoint: Number, h: Number, *inputs: Number, rows: Any, columns: Any) -> Number:
    back = moves.take(solved(inputs[0], adjoint, rows=columns, columns=rows), index=(rows,))
    return -moves.total(chain(back, moves.take(h, index=(columns,))), axes=(1,), keepdims=False)


solved: ArrayOp = ArrayOp("spsolve", _solve, _values_share, _back)
