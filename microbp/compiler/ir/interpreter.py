"""Evaluate a graph with NumPy. This defines what each instruction means.

Tracing uses it for constant folding and to decide branches; the NumPy back end runs on it.
"""

import math
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from functools import partial
from typing import Any

import numpy as np

from microbp.compiler.ir import graph
from microbp.compiler.ir.control import Region, RegionFailed
from microbp.compiler.ir.foreign import GuardFailed
from microbp.compiler.ir.graph import Form, Graph, Loop
from microbp.compiler.ir.strided import Window
from microbp.engine.op import Number

# A region may take millions of rounds, so it is compiled, by the back end that the trace is for.
RegionRunner = Callable[[Region, Sequence[Number]], list[Number]]
region_runner: ContextVar[RegionRunner] = ContextVar("region_runner")


def _number(x: Any) -> Number:
    return x if x.ndim else float(x)


def _window(form: Form, x: Number, offset: float) -> Number:
    flat = np.ascontiguousarray(x)
    if not form.shape:
        return flat.item(int(offset))
    return Window(int(offset), form.shape, form.detail).of(flat)


def _placed(form: Form, *operands: Number) -> Number:
    whole = np.empty(form.shape) if form.op is graph.JOIN else np.zeros(form.shape)
    for part, offset, strides in zip(operands[::2], operands[1::2], form.detail, strict=True):
        target = Window(int(offset), np.shape(part), strides).of(whole)
        if form.op is graph.JOIN:
            target[...] = part
        else:
            target += part
    return _number(whole)


def _spread(form: Form, entries: Number, positions: Number) -> Number:
    sums = np.bincount(np.ravel(positions).astype(int), np.ravel(entries), math.prod(form.shape))
    return _number(sums.reshape(form.shape))


def _reduced(form: Form, x: Number) -> Number:
    combine = graph.REDUCTIONS[form.op][0].kernel
    return _number(combine.reduce(x, form.detail).reshape(form.shape))  # type: ignore[attr-defined]


def _updated(form: Form, x: Number, offset: float, part: Number) -> Number:
    whole = np.array(x, order="C")
    Window(int(offset), np.shape(part), form.detail).of(whole)[...] = part
    return _number(whole)


def _put(form: Form, x: Number, positions: Number, entries: Number) -> Number:
    whole = np.array(x, order="C")
    whole.reshape(-1)[np.asarray(positions).astype(int)] = entries
    return _number(whole)


def _index(form: Form, i: Number, n: float) -> Number:
    if not np.all((i >= -n) & (i < n)):
        raise RegionFailed(form.detail or graph.ASSUMED)
    return i + n * (i < 0)


def _guard(form: Form, x: float, expected: float) -> None:
    if x != expected:
        raise GuardFailed


def _loop(form: Form, *operands: Number) -> list[Number]:
    loop: Loop = form.detail
    body, split = Interpreter(loop.body), loop.states + loop.sequences
    state, invariants = list(operands[: loop.states]), operands[split:]
    sequences = [x if x.ndim > 1 else x.tolist() for x in operands[loop.states : split]]
    stacks = [
        np.empty((loop.rounds, *loop.body.shape(y))) for y in loop.body.outputs[loop.states :]
    ]
    for k in range(loop.rounds):
        results = body([*state, *(x[k] for x in sequences), *invariants])
        state = results[: loop.states]
        for stack, row in zip(stacks, results[loop.states :], strict=True):
            stack[k] = row
    return state + stacks


def _computed(form: Form, *operands: Number) -> Number:
    h = form.op.compute(operands)
    return h.astype(float, copy=False) if form.shape else float(h)


_STEPS: dict[Any, Callable[..., Any]] = {
    graph.WINDOW: _window,
    graph.GATHER: lambda form, x, places: _number(np.take(x, np.asarray(places).astype(int))),
    graph.SPREAD: _spread,
    graph.STACK: lambda form, *parts: np.array(parts),
    graph.JOIN: _placed,
    graph.SCATTER: _placed,
    graph.CALL: lambda form, *inputs: form.detail(inputs),
    graph.LOOP: _loop,
    graph.REGION: lambda form, *operands: region_runner.get()(form.detail, operands),
    graph.UPDATE: _updated,
    graph.PUT: _put,
    graph.INDEX: _index,
    graph.STOP: lambda form, x: x,
    graph.PICK: lambda form, results: results[form.detail],
    graph.GUARD: _guard,
    **dict.fromkeys(graph.REDUCTIONS, _reduced),
}


def step(form: Form, *operands: Any) -> Any:
    """The result of one instruction."""
    return _STEPS.get(form.op, _computed)(form, *operands)


def _direct(form: Form) -> Callable[..., Any]:
    """A function of the operands, for use where NumPy's warnings are off."""
    if form.shape and form.op.partials and isinstance(form.op.kernel, np.ufunc):
        return form.op.kernel
    return partial(_STEPS.get(form.op, _computed), form)


class Interpreter:
    """A graph as a function from its inputs to its outputs. It drops each value after its use."""

    def __init__(self, program: Graph) -> None:
        used = {x for _, operands in program.instructions for x in operands}.union(program.outputs)
        self._constants = {x: program.constants[~x] for x in used if x < 0}
        self._outputs = program.outputs
        self._steps = []
        later = set(program.outputs)
        for place in range(len(program.instructions) - 1, program.inputs - 1, -1):
            form, operands = program.instructions[place]
            self._steps.append((place, _direct(form), operands, set(operands) - later))
            later.update(operands)
        self._steps.reverse()

    def __call__(self, inputs: Sequence[Number]) -> list[Number]:
        values = self._constants | dict(enumerate(inputs))
        for place, function, operands, finished in self._steps:
            values[place] = function(*[values[x] for x in operands])
            for x in finished:
                del values[x]
        return [values[x] for x in self._outputs]
