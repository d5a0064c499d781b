"""A graph's instructions, as operations on single numbers.

An array is here an integer array of `places`, each a value of a scalars.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np

from microbp.compiler.ir import graph
from microbp.compiler.ir.graph import Form, Graph, Loop
from microbp.compiler.ir.program import Program
from microbp.compiler.ir.scalar import ADD_TERM, NOTHING, ScalarBuilder
from microbp.compiler.ir.strided import Window
from microbp.compiler.passes import elimination
from microbp.engine import table
from microbp.engine.op import Op
from microbp.ops import matmul as products
from microbp.ops import shape as moves
from microbp.ops.shape import Shape

Places = Any  # an integer array, or one integer
_ABREAST = 4  # entries of a matrix product that are summed side by side, to overlap their steps
_MOST_CHOICES = 256  # entries among which a computed index may pick, by comparing with each


def _array(places: Sequence[int], shape: Shape) -> Places:
    return np.array(places, np.int64).reshape(shape) if shape else places[0]


def _flat(x: Places) -> list[int]:
    return [x] if type(x) is int else x.ravel().tolist()


def constant(scalars: ScalarBuilder, x: Any) -> Places:
    if type(x) is float:
        return scalars.constant(x)
    return _array(list(map(scalars.constant, x.ravel().tolist())), x.shape)


def _elementwise(scalars: ScalarBuilder, op: Op, shape: Shape, *inputs: Places) -> Places:
    if not shape:
        return scalars.record(op, inputs)
    columns = (_flat(x if np.shape(x) == shape else np.broadcast_to(x, shape)) for x in inputs)
    return _array([scalars.record(op, entry) for entry in zip(*columns, strict=True)], shape)


def _window(scalars: ScalarBuilder, form: Form, x: Places, offset: int) -> Places:
    picked = Window(int(scalars.constants[~offset]), form.shape, form.detail)
    entries = picked.of(np.ascontiguousarray(x))
    return entries if form.shape else int(entries)


def _is_at(scalars: ScalarBuilder, position: int, k: int) -> int:
    return scalars.record(table.equal, (position, scalars.constant(k)))


def _gather(scalars: ScalarBuilder, form: Form, x: Places, positions: Places) -> Places:
    entries = _flat(x)

    def entry(position: int) -> int:
        if position < 0:
            return entries[int(scalars.constants[~position])]
        found = entries[0]
        for k, other in enumerate(entries[1:], start=1):
            found = scalars.record(table.where, (_is_at(scalars, position, k), other, found))
        return found

    return _array(list(map(entry, _flat(positions))), form.shape)


def _spread(scalars: ScalarBuilder, form: Form, entries: Places, positions: Places) -> Places:
    whole = [NOTHING] * math.prod(form.shape)
    for x, position in zip(_flat(entries), _flat(positions), strict=True):
        if position < 0:
            k = int(scalars.constants[~position])
            whole[k] = scalars.record(table.add, (whole[k], x))
            continue
        for k, so_far in enumerate(whole):
            term = scalars.record(table.where, (_is_at(scalars, position, k), x, NOTHING))
            whole[k] = scalars.record(table.add, (so_far, term))
    return _array(whole, form.shape)


def _placed(scalars: ScalarBuilder, form: Form, *operands: Places) -> Places:
    whole = [NOTHING] * math.prod(form.shape)
    for part, offset, strides in zip(operands[::2], operands[1::2], form.detail, strict=True):
        target = Window(int(scalars.constants[~offset]), np.shape(part), strides)
        for k, x in zip(_flat(target.positions()), _flat(part), strict=True):
            whole[k] = scalars.record(table.add, (whole[k], x))
    return _array(whole, form.shape)


def _reduced(scalars: ScalarBuilder, form: Form, x: Places) -> Places:
    op, axes = graph.REDUCTIONS[form.op][0], form.detail
    rows = np.moveaxis(x, axes, range(len(axes))).reshape(-1, math.prod(form.shape))
    if op is table.multiply:  # in NumPy's order, so that the same products overflow
        rows = _running(scalars, op, rows, 0)[-1:]
    while len(rows) > 1:  # in pairs, which is more accurate and lets the processor overlap them
        left, right = rows[: len(rows) // 2 * 2 : 2], rows[1::2]
        pairs = _elementwise(scalars, op, left.shape, left, right)
        rows = np.concatenate([pairs, rows[2 * len(pairs) :]])
    return _array(_flat(rows), form.shape)


def _running(scalars: ScalarBuilder, op: Op, x: Places, axis: int) -> Places:
    moved = np.moveaxis(x, axis, -1)
    places = [
        place
        for line in moved.reshape(math.prod(moved.shape[:-1]), x.shape[axis]).tolist()
        for place in accumulate(line, lambda so_far, entry: scalars.record(op, (so_far, entry)))
    ]
    return np.moveaxis(_array(places, moved.shape), -1, axis)


def _matmul(scalars: ScalarBuilder, form: Form, x: Places, y: Places) -> Places:
    times, (left, right) = graph.PRODUCTS[form.op], products.as_matrices(x, y)
    batch = np.broadcast_shapes(left.shape[:-2], right.shape[:-2])
    if batch:
        left, right = (np.broadcast_to(side, batch + side.shape[-2:]) for side in (left, right))
    places = []
    for k in np.ndindex(batch):
        columns = right[k].T.tolist()
        for row in left[k].tolist():
            for first in range(0, len(columns), _ABREAST):
                group = columns[first : first + _ABREAST]
                totals = [NOTHING] * len(group)
                for entry, *others in zip(row, *group, strict=True):
                    for j, other in enumerate(others):
                        term = scalars.record(times, (entry, other))
                        totals[j] = scalars.record(ADD_TERM, (totals[j], term))
                places += totals
    return _array(places, form.shape)


def _call(scalars: ScalarBuilder, form: Form, *inputs: Places) -> list[Places]:
    if form.detail.op is moves.cumsum:
        return [_running(scalars, table.add, inputs[0], **form.detail.options)]
    return run(scalars, elimination.expanded(form.detail.op, *map(np.shape, inputs)), inputs)


def _loop(scalars: ScalarBuilder, form: Form, *operands: Places) -> list[Places]:
    loop: Loop = form.detail
    split = loop.states + loop.sequences
    state, rounds = list(operands[: loop.states]), []
    sequences = [x if x.ndim > 1 else x.tolist() for x in operands[loop.states : split]]
    for k in range(loop.rounds):
        results = run(scalars, loop.body, [*state, *(x[k] for x in sequences), *operands[split:]])
        state = results[: loop.states]
        rounds.append(results[loop.states :])
    return state + [np.array(rows) for rows in zip(*rounds, strict=True)]


def holds(scalars: ScalarBuilder, x: int, expected: int) -> tuple[int, bool]:
    """A guard, as a condition and the truth that it must have."""
    if scalars.is_condition(x) and expected < 0:
        return x, bool(scalars.constants[~expected])
    return scalars.record(table.equal, (x, expected)), True


def _guard(scalars: ScalarBuilder, form: Form, x: int, expected: int) -> None:
    condition, truth = holds(scalars, x, expected)
    if condition >= 0:
        scalars.guards[condition] = truth


_STEPS: dict[Op, Callable[..., Any]] = {
    graph.WINDOW: _window,
    graph.GATHER: _gather,
    graph.SPREAD: _spread,
    graph.STACK: lambda scalars, form, *parts: np.array(parts),
    graph.JOIN: _placed,
    graph.SCATTER: _placed,
    graph.CALL: _call,
    graph.LOOP: _loop,
    graph.PICK: lambda scalars, form, results: results[form.detail],
    graph.GUARD: _guard,
    **dict.fromkeys(graph.REDUCTIONS, _reduced),
    **dict.fromkeys(graph.PRODUCTS, _matmul),
}


def step(scalars: ScalarBuilder, form: Form, *operands: Places) -> Any:
    if form.op.elementwise:
        return _elementwise(scalars, form.op, form.shape, *operands)
    return _STEPS[form.op](scalars, form, *operands)


def run(scalars: ScalarBuilder, program: Graph, inputs: Sequence[Places]) -> list[Places]:
    return program.run(inputs, partial(constant, scalars), partial(step, scalars))


def lower(program: Graph) -> Program:
    """The whole program in single numbers. Its `count` must be finite."""
    scalars, start, inputs = ScalarBuilder(program.buffers.inputs), 0, []
    for shape in map(program.shape, range(program.inputs)):
        inputs.append(_array(range(start, start := start + math.prod(shape)), shape))
    outputs = [x for places in run(scalars, program, inputs) for x in _flat(places)]
    return Program.from_builder(scalars, outputs, program.buffers)


def count(program: Graph, most: float) -> float:
    """About how many operations `lower` writes: ∞ if it cannot, or if there are over `most`."""
    total = 0.0
    for form, operands in program.instructions:
        size: float = math.prod(form.shape)
        if form.op in graph.REDUCTIONS:
            size = math.prod(program.shape(operands[0]))
        elif form.op in graph.PRODUCTS:
            size *= 2 * program.shape(operands[0])[-1]
        elif form.op in (graph.GATHER, graph.SPREAD):
            sizes = [math.prod(program.shape(x)) for x in operands]
            choices = sizes[0] if form.op is graph.GATHER else size
            size += sizes[1]
            if operands[1] >= 0:
                size = 2 * choices * sizes[1] if choices <= _MOST_CHOICES else math.inf
        elif form.op is graph.LOOP:
            size = form.detail.rounds * count(form.detail.body, most)
        elif form.op is graph.CALL:
            shape, op = program.shape(operands[0]), form.detail.op
            size = math.prod(shape) if op is moves.cumsum else math.inf
            if op in elimination.WRITTEN_OUT:
                size = 3 * shape[-1] * sum(math.prod(program.shape(x)) for x in operands)
        total += size
        if total > most:
            return math.inf
    return total
