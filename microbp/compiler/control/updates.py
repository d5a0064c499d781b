"""The ops that read and replace parts of a flat array, at places that a program computes."""

from collections.abc import Callable
from typing import Any

import numpy as np

from microbp.compiler.ir import graph, interpreter, strided
from microbp.compiler.ir.graph import Form
from microbp.compiler.trace.dtypes import PYTHON_INT
from microbp.compiler.trace.instructions import SelfRecording
from microbp.compiler.trace.traced import Traced, traced
from microbp.engine import table
from microbp.engine.op import Number, Op, Rule
from microbp.ops import shape as moves
from microbp.ops.shape import Shape, shape_of


class _Move(SelfRecording):
    """One instruction. `layout` gives its shape and detail, from the op's inputs and options."""

    def __init__(self, op: Op, layout: Callable[..., tuple[Shape, Any]], *rules: Rule) -> None:
        def kernel(*inputs: Number, **params: Any) -> Number:
            return interpreter.step(Form(op, *layout(*inputs, **params)), *inputs)

        super().__init__(op.name, kernel, *rules)
        self._op, self._layout = op, layout

    def record(self, inputs: list[Traced], **params: Any) -> Traced:
        x = inputs[0]
        form = x.recorder.form(self._op, *self._layout(*inputs, **params))
        return x.made(form, tuple(part.place for part in inputs), x.dtype)


def _no_share(*_: object, **__: object) -> float:
    return 0.0


def _zeros(x: Number) -> Number:
    return np.zeros(x.shape) if shape_of(x) else 0.0


def _share_of_entries(adjoint: Number, h: Number, x: Number, places: Number, _: Number) -> Number:
    """Of the entries for one place, only the last is kept."""
    turns = np.arange(float(np.prod(shape_of(places)))).reshape(shape_of(places))
    index = (places if isinstance(places, Traced) else np.asarray(places, int),)
    is_last = moves.take(put(_zeros(x), places, turns), index=index) == turns
    return table.where(is_last, moves.take(adjoint, index=index), 0.0)


window: _Move = _Move(
    graph.WINDOW,
    lambda x, offset, shape, strides: (shape, strides),
    lambda adjoint, h, x, offset, shape, strides: update(
        _zeros(x), offset, adjoint, strides=strides
    ),
    _no_share,
)
update: _Move = _Move(
    graph.UPDATE,
    lambda x, offset, part, strides: (x.shape, strides),
    lambda adjoint, h, x, offset, part, strides: update(
        adjoint, offset, _zeros(part), strides=strides
    ),
    _no_share,
    lambda adjoint, h, x, offset, part, strides: window(
        adjoint, offset, shape=shape_of(part), strides=strides
    ),
)
put: _Move = _Move(
    graph.PUT,
    lambda x, places, entries: (x.shape, None),
    lambda adjoint, h, x, places, entries: put(adjoint, places, _zeros(entries)),
    _no_share,
    _share_of_entries,
)


def checked_index(index: Traced, length: Number) -> Traced:
    """The index counted from 0. The program fails where Python would raise an IndexError."""
    recorder = index.recorder
    length = traced(length, recorder)
    found = index.made(recorder.form(graph.INDEX, ()), (index.place, length.place), PYTHON_INT)
    recorder.bounds[found.place] = length.bound()
    return found


def row(stack: Number, k: Number) -> Number:
    """Row k of an array, where k is known to be inside it."""
    shape = shape_of(stack)[1:]
    offset = k * int(np.prod(shape))
    return window(stack, offset, shape=shape, strides=_strides(shape))


def with_row(stack: Number, k: Number, part: Number) -> Number:
    """The array with row k replaced."""
    shape = shape_of(part)
    return update(stack, k * int(np.prod(shape)), part, strides=_strides(shape))


def _strides(shape: Shape) -> Shape:
    return strided.contiguous(shape).strides
