"""Record a call to Python, for an op that has no instruction of its own."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from microbp.arrays import pytree as trees
from microbp.compiler.ir import graph
from microbp.compiler.ir.foreign import Foreign, Slot, key_of, replaced
from microbp.compiler.trace.dtypes import FLOAT, DType, dtype_of
from microbp.compiler.trace.recorder import Recorder, evaluating
from microbp.compiler.trace.traced import Traced, traced
from microbp.engine.op import Op
from microbp.ops.shape import Shape, shape_of


def record_call(
    op: Op, inputs: Sequence[Traced], params: dict[str, Any], shapes: Sequence[Shape] = ()
) -> Any:
    """Record a call to Python. Without its results' shapes, it is run now to find them.

    Such a call may raise or change its shapes, so it runs even if its results are unused.
    """
    recorder, places = inputs[0].recorder, [x.place for x in inputs]

    def lifted(x: Any) -> Any:
        if not isinstance(x, Traced):
            return x.copy() if isinstance(x, np.ndarray) else x
        places.append(traced(x, recorder).place)
        return Slot(len(places) - 1, x.dtype)

    call = Foreign(op, replaced(params, lifted), len(inputs))
    if shapes:
        call.shapes = list(shapes)
        return _picks(recorder, call, places, [FLOAT] * len(shapes))[1]
    values = [recorder.value(x) for x in places]
    with evaluating():
        leaves, structure = trees.flatten(call.compute(values))
    results = list(map(call.real, leaves))
    call.shapes = list(map(shape_of, results))
    call.kept, call.sample = True, (values, results)
    place, picks = _picks(recorder, call, places, list(map(dtype_of, leaves)))
    recorder.remember(place, results)
    return trees.build(structure, picks)


def _picks(
    recorder: Recorder, call: Foreign, places: list[int], dtypes: list[DType]
) -> tuple[int, list[Traced]]:
    key = call.op, key_of(call.options), call.arity, *call.shapes
    place = recorder.record(recorder.form(graph.CALL, (), call, key), tuple(places))
    return place, [
        Traced(
            recorder, recorder.record(recorder.form(graph.PICK, shape, i), (place,)), shape, kind
        )
        for i, (shape, kind) in enumerate(zip(call.shapes, dtypes, strict=True))
    ]
