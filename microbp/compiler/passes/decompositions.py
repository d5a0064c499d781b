"""Graphs that native code runs in the place of calls to Python."""

import math
from functools import lru_cache

import numpy as np

from microbp.compiler.ir.foreign import Foreign
from microbp.compiler.ir.graph import Graph, Loop
from microbp.compiler.passes import elimination
from microbp.compiler.passes.rolling import roll_loops
from microbp.compiler.trace import indexing
from microbp.compiler.trace.instructions import new_trace
from microbp.compiler.trace.traced import Traced, traced
from microbp.engine import table
from microbp.engine.op import Op
from microbp.ops import linalg as factors
from microbp.ops import linalg as triangles
from microbp.ops.loops import loop
from microbp.ops.shape import Shape

_ON_STACKS = {*elimination.WRITTEN_OUT, factors.cholesky, triangles.lower_inverse}
_LONGEST_SIDE = 6  # of the matrices in a stack


def decompose(call: Foreign, shapes: list[Shape]) -> Graph | None:
    """A graph that gives what the call does, wherever its results are finite."""
    if len(shapes) != call.arity or 0 in map(math.prod, shapes):
        return None
    if call.op in _ON_STACKS and max(map(len, shapes)) > 2:
        return _matrix_by_matrix(call, shapes)
    return _by_formula(call, *shapes) if getattr(call.op, "formula", None) else None


def _matrix_by_matrix(call: Foreign, shapes: list[Shape]) -> Graph | None:
    sides = [shape[-2:] for shape in shapes]
    if max(map(max, sides)) > _LONGEST_SIDE:
        return None
    is_written_out = call.op in elimination.WRITTEN_OUT
    body = elimination.expanded(call.op, *sides) if is_written_out else _by_formula(call, *sides)
    if body is None:
        return None
    recorder, inputs = new_trace(*shapes)
    stack = np.broadcast_shapes(*(shape[:-2] for shape in shapes))
    count = math.prod(stack)
    rows = [
        indexing.reshape(indexing.broadcast(x, stack + side), (count, *side))
        for x, side in zip(inputs, sides, strict=True)
    ]
    results = indexing.looped(Loop(body, count, 0, len(rows)), rows, recorder)
    return recorder.graph(
        len(rows), [indexing.reshape(y, stack + y.shape[1:]).place for y in results]
    )


@lru_cache(maxsize=64)
def _by_formula(call: Foreign, *shapes: Shape) -> Graph | None:
    recorder, inputs = new_trace(*shapes)
    result = call.op.formula(*inputs, **call.options)  # type: ignore[attr-defined]
    if result is NotImplemented:
        return None
    return roll_loops(recorder.graph(len(inputs), [traced(result, recorder).place]))


def running(combine: Op, shape: Shape, axis: int) -> Graph:
    """Running sums or products, as a loop along the axis inside a loop over the axes before it."""
    recorder, (x,) = new_trace(shape)
    before, after = math.prod(shape[:axis]), math.prod(shape[axis + 1 :])
    entry = (after,) if after > 1 else ()
    line = (shape[axis], *entry)
    first = np.full(entry, -0.0 if combine is table.add else 1.0)

    def along(x: Traced) -> list[Traced]:
        return list(loop(first, x, step=lambda *pair: [combine(*pair)] * 2, states=1)[1:])

    if before > 1:
        (rows,) = loop(indexing.reshape(x, (before, *line)), step=along, states=0)
    else:
        (rows,) = along(indexing.reshape(x, line))
    return recorder.graph(1, [indexing.reshape(rows, shape).place])
