"""Run a function on nodes, for the calls that no program can serve."""

from collections.abc import Callable
from typing import Any

import numpy as np

from microbp.arrays import trees
from microbp.arrays.functions import reductions, shapes
from microbp.arrays.ops.moves import frozen
from microbp.arrays.tensor import Tensor
from microbp.compiler.signature import Call, Kind
from microbp.engine import Value
from microbp.engine.node import Node


def run_as_given(function: Callable[..., Any], call: Call, reduce: str | None) -> Any:
    """Call the function, once for each row if there are rows. Gradients flow through it."""

    def run(row: int) -> Any:
        args, kwargs = call.with_values(
            [leaf.value[row] if leaf.kind is Kind.ROWS else leaf.value for leaf in call.leaves]
        )
        return function(*args, **kwargs)

    if not any(leaf.kind is Kind.ROWS for leaf in call.leaves):
        return run(0)
    if not call.count_rows():
        raise ValueError("there are no rows")
    results = [trees.flatten(run(row)) for row in range(call.count_rows())]
    columns = zip(*(leaves for leaves, _ in results), strict=True)
    return trees.build(results[0][1], (_combined(column, reduce) for column in columns))


def _combined(column: tuple[Any, ...], reduce: str | None) -> Any:
    if column[0] is None or isinstance(column[0], str):
        return column[0]
    if reduce is None:
        return shapes.stack(column)
    return (reductions.mean if reduce == "mean" else reductions.sum)(shapes.stack(column), 0)


def run_on_constants(function: Callable[..., Any], call: Call, reduce: str | None) -> Any:
    """What a program would give: the arithmetic is the engine's, and the results are plain."""
    leaves = [
        leaf
        if leaf.kind is Kind.FIXED or leaf.is_mask
        else leaf._replace(value=_constant(leaf.value))
        for leaf in call.leaves
    ]
    return trees.map_leaves(unwrapped, run_as_given(function, call._replace(leaves=leaves), reduce))


def _constant(x: Any) -> Node:
    return (Tensor if np.ndim(x) else Value)(x, requires_grad=False)


def unwrapped(x: Any) -> Any:
    if isinstance(x, Node):
        return x if x.requires_grad else frozen(x).copy() if x.shape else x.item()
    return x.copy() if isinstance(x, np.ndarray) else x
