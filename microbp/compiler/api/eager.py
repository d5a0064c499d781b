"""Run a function uncompiled, for the calls that no program serves."""

from collections.abc import Callable
from typing import Any

import numpy as np

from microbp import follow
from microbp.arrays import pytree as trees
from microbp.arrays.numpy import reductions, shapes
from microbp.arrays.tensor import Tensor
from microbp.compiler.trace.signature import Call, Kind
from microbp.engine import Value
from microbp.engine.node import Node
from microbp.ops.shape import frozen
from microbp.ops.steps import value_of

Function = Callable[..., Any]


def run_by_rows(function: Function, call: Call, reduce: str | None) -> Any:
    """Call `function(args, kwargs)` once for each row. Gradients flow through it."""
    if not call.count_rows():
        raise ValueError("there are no rows, and a function that runs uncompiled needs one")
    results = []
    for row in range(call.count_rows()):
        values = [x.value[row] if x.kind is Kind.ROWS else x.value for x in call.leaves]
        results.append(trees.flatten(function(*call.with_values(values))))
    columns = zip(*(leaves for leaves, _ in results), strict=True)
    return trees.build(results[0][1], (_combined(column, reduce) for column in columns))


def _combined(column: tuple[Any, ...], reduce: str | None) -> Any:
    if column[0] is None or isinstance(column[0], str):
        return column[0]
    if reduce is None:
        is_plain = not any(isinstance(x, Node) for x in column)
        return np.array(column) if is_plain else shapes.stack(column)
    return (reductions.mean if reduce == "mean" else reductions.sum)(shapes.stack(column), 0)


def run_plainly(function: Function, args: Any, kwargs: Any) -> Any:
    try:
        if follow.active_journal() is not None:
            return follow.run(function, args, kwargs)
        return function(*args, **kwargs)
    except AttributeError as error:  # in a trace, an argument also has a node's methods
        if not hasattr(Tensor, error.name or ""):
            raise
        try:
            return follow.run(function, *trees.map_leaves(_constant, (args, kwargs)))
        except Exception:
            raise error from None


def _constant(x: Any) -> Any:
    if isinstance(x, float) or (type(x) is np.ndarray and x.dtype.kind == "f"):
        return (Tensor if np.ndim(x) else Value)(x, requires_grad=False)
    return x


def as_results(tree: Any) -> Any:
    """What a program would give: floats, and arrays that are the caller's own."""
    if type(tree) is tuple or type(tree) is list:
        return type(tree)(map(as_results, tree))
    if type(tree) is dict:
        return dict(zip(tree, map(as_results, tree.values()), strict=True))
    if type(tree) is np.float64:
        return float(tree)
    if type(tree) is np.ndarray:
        return tree.copy()
    if isinstance(tree, tuple | dict) or trees.is_dataclass(tree):
        has_nodes = any(isinstance(x, Node) for x in trees.flatten(tree)[0])
        return trees.map_leaves(unwrapped, tree) if has_nodes else tree
    return unwrapped(tree)


def unwrapped(x: Any) -> Any:
    if isinstance(x, Node) and not x.requires_grad:
        return frozen(x).copy() if x.shape else float(value_of(x))
    return x
