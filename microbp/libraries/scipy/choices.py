"""Routines that choose: the choice is made on plain numbers, and the answer follows from it."""

from typing import Any

import numpy as np
from scipy import optimize, spatial

from microbp import follow
from microbp.arrays.convert import operand
from microbp.arrays.numpy.reductions import norm
from microbp.arrays.pytree import flatten
from microbp.engine.table import where
from microbp.follow.registry import without_gradient
from microbp.libraries.scipy.operands import is_traced
from microbp.libraries.scipy.refusal import refuse
from microbp.ops import shape as moves
from microbp.ops.errors import Uncompilable


def _on_numbers(function: Any, /, *args: Any, **options: Any) -> Any:
    if any(map(is_traced, flatten((args, options))[0])):
        raise Uncompilable(f"it calls SciPy's {function.__qualname__}")
    return function(*follow.plain(args), **follow.plain(options))


def _assignment(cost_matrix: Any, maximize: bool = False) -> Any:
    def linear_sum_assignment(costs: Any) -> Any:
        return np.array(optimize.linear_sum_assignment(costs, maximize))

    return tuple(without_gradient(linear_sum_assignment)(operand(cost_matrix)))


def _nnls(A: Any, b: Any, *args: Any, **options: Any) -> Any:
    """The entries that are above 0 solve an ordinary least-squares problem."""
    A, b = operand(A), operand(b).ravel()
    found, _ = _on_numbers(optimize.nnls, A, b, *args, **options)
    (free,) = np.nonzero(found)
    if len(free):
        solved = follow.run(np.linalg.lstsq, (A[:, free], b), {})[0]
        found = moves.scatter(solved, indices=[(free,)], shape=found.shape)
    return found, norm(A @ found - b)


def _query(
    tree: Any, x: Any, k: Any = 1, eps: float = 0, p: float = 2, *args: Any, **options: Any
) -> Any:
    points, x = operand(tree.data), operand(x)
    plain = tree.plain if isinstance(tree, _Tree) else tree
    _, nearest = _on_numbers(plain.query, x, k, eps, p, *args, **options)
    is_found = nearest < plain.n
    has_ranks = np.ndim(nearest) == x.ndim
    gaps = (x[..., None, :] if has_ranks else x) - points[np.where(is_found, nearest, 0)]
    if plain.boxsize is not None:
        turns = np.round(follow.plain(gaps) / np.where(plain.boxsize > 0, plain.boxsize, np.inf))
        gaps = gaps - turns * plain.boxsize
    return where(is_found, norm(gaps, p, -1), np.inf), nearest


class _Tree:
    """Stands for a k-d tree of tracked points."""

    def __init__(self, data: Any, *args: Any, **options: Any) -> None:
        self.data = follow.thawed(operand(data))
        self.plain = _on_numbers(spatial.KDTree, data, *args, **options)
        self.n, self.m = self.plain.n, self.plain.m

    query = _query

    def query_pairs(self, *args: Any, **options: Any) -> Any:
        return _on_numbers(self.plain.query_pairs, *args, **options)

    def query_ball_point(self, *args: Any, **options: Any) -> Any:
        return _within(self.plain, *args, **options)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(spatial.KDTree, name):
            raise AttributeError(name)
        refuse(f"scipy.spatial.KDTree.{name}", "has no derivative rule")


def _within(tree: Any, *args: Any, **options: Any) -> Any:
    return _on_numbers(tree.query_ball_point, *args, **options)


RULES: dict[Any, Any] = {optimize.linear_sum_assignment: _assignment, optimize.nnls: _nnls}
for _kind in (spatial.KDTree, spatial.cKDTree):
    RULES |= {_kind: _Tree, _kind.query: _query, _kind.query_ball_point: _within}
