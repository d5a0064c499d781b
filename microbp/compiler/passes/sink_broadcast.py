"""Apply an elementwise op before its operands are broadcast, so that no entry is computed twice.

`scipy.stats`, for one, stretches a distribution's parameters to the shape of the data, and only
then takes their gamma functions.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from microbp.compiler.ir import graph, strided
from microbp.compiler.ir.graph import Form, Graph
from microbp.compiler.ir.strided import Window
from microbp.compiler.trace import indexing
from microbp.compiler.trace.instructions import new_trace
from microbp.compiler.trace.traced import Traced, traced
from microbp.ops.shape import Shape

_FEWEST = 37  # entries; fewer become single numbers, and equal ones among those are merged


class _Stretched(NamedTuple):
    """An array whose entries, in order, are those of `core` broadcast to `wide`."""

    core: Traced
    wide: Shape


def sink_broadcast(program: Graph) -> Graph:
    if not any(map(_stretches, program.forms())):
        return program
    recorder, _ = new_trace(*map(program.shape, range(program.inputs)))
    new = {x: x for x in range(program.inputs)}
    known: dict[int, _Stretched] = {}

    def value(x: int) -> Traced:
        if x < 0:
            return traced(program.constants[~x], recorder)
        return Traced(recorder, new[x], program.shape(x))

    for place, (form, operands) in enumerate(program.instructions):
        if place < program.inputs:
            continue
        if form.op is graph.LOOP:
            form = Form(graph.LOOP, (), form.detail._replace(body=sink_broadcast(form.detail.body)))
        inputs, found = list(map(value, operands)), None
        if form.op is graph.WINDOW and operands[1] < 0:
            picked = Window(int(program.constants[~operands[1]]), form.shape, form.detail)
            found = _window(form, inputs[0], known.get(operands[0]), picked)
        elif form.op.elementwise and any(x in known for x in operands):
            found = _elementwise(form, inputs, [known.get(x) for x in operands])
        if found is None:
            new[place] = recorder.record(form, tuple(x.place for x in inputs))
        else:
            known[place] = found
            new[place] = indexing.reshape(indexing.broadcast(*found), form.shape).place
    outputs = [value(x).place for x in program.outputs]
    return replace(recorder.graph(program.inputs, outputs), buffers=program.buffers)


def _stretches(form: Form) -> bool:
    if form.op is not graph.WINDOW:
        return False
    size = math.prod(form.shape)
    return size >= _FEWEST and size > Window(0, form.shape, form.detail).distinct()


def _window(form: Form, x: Traced, source: _Stretched | None, picked: Window) -> _Stretched | None:
    if source and source.core.size == 1:
        return _Stretched(indexing.reshape(source.core, ()), form.shape)
    if source and picked == strided.contiguous(form.shape) and math.prod(form.shape) == x.size:
        return source
    if not _stretches(form):
        return None
    shape = tuple(n if stride else 1 for n, stride in zip(form.shape, form.detail, strict=True))
    return _Stretched(indexing.window(x, picked._replace(shape=shape)), form.shape)


def _elementwise(
    form: Form, inputs: list[Traced], sources: list[_Stretched | None]
) -> _Stretched | None:
    recorder, cores = inputs[0].recorder, []
    wide = next((s.wide for s in sources if s and s.core.size > 1), form.shape)
    if math.prod(wide) != math.prod(form.shape):
        wide = form.shape
    for x, source in zip(inputs, sources, strict=True):
        core, own = source or (x, x.shape)
        if (number := recorder.uniform(core.place)) is not None:
            core = traced(number, recorder)
        elif core.size == 1:
            core = indexing.reshape(core, ())
        elif (own, x.shape) != (wide, form.shape) and (own, wide) != (x.shape, form.shape):
            return None
        cores.append(core)
    shape = np.broadcast_shapes(*(core.shape for core in cores))
    if math.prod(shape) == math.prod(form.shape):
        return None
    places = tuple(core.place for core in cores)
    return _Stretched(cores[0].made(recorder.form(form.op, shape), places), wide)
