"""Graphs that native code runs in the place of calls to Python."""

import math
from functools import lru_cache

import numpy as np

from microbp.arrays.shape import Shape
from microbp.compiler import moving
from microbp.compiler.foreign import Foreign
from microbp.compiler.graph import Graph, Loop
from microbp.compiler.recorder import Recorder
from microbp.compiler.rolling import rolled
from microbp.compiler.traced import Traced, traced
from microbp.engine import table
from microbp.engine.op import Op


def _inputs(*shapes: Shape) -> tuple[Recorder, list[Traced]]:
    recorder = Recorder()
    places = [recorder.input(np.broadcast_to(0.0, shape)) for shape in shapes]
    return recorder, [Traced(recorder, x, recorder.shape(x)) for x in places]


@lru_cache(maxsize=64)
def by_formula(call: Foreign, *shapes: Shape) -> Graph | None:
    """The formula of an `ArrayOp`, if it has one for these shapes."""
    recorder, inputs = _inputs(*shapes)
    result = call.op.formula(*inputs, **call.options)  # type: ignore[attr-defined]
    if result is NotImplemented:
        return None
    return rolled(recorder.graph(len(inputs), [traced(result, recorder).place]))


def running(combine: Op, shape: Shape, axis: int) -> Graph:
    """Running sums or products, as a loop along the axis inside a loop over the axes before it."""
    recorder, (x,) = _inputs(shape)
    before, after = math.prod(shape[:axis]), math.prod(shape[axis + 1 :])
    entry = (after,) if after > 1 else ()
    line = (shape[axis], *entry)
    if before > 1:
        loop = Loop(running(combine, line, 0), before, 0, 1)
        operands = [moving.reshape(x, (before, *line))]
    else:
        inner, (so_far, term) = _inputs(entry, entry)
        loop = Loop(inner.graph(2, [combine(so_far, term).place] * 2), shape[axis], 1, 1)
        first = traced(np.full(entry, -0.0 if combine is table.add else 1.0), recorder)
        operands = [first, moving.reshape(x, line)]
    rows = moving.looped(loop, operands, recorder)[-1]
    return recorder.graph(1, [moving.reshape(rows, shape).place])
