"""The NumPy back end: a kernel that interprets a graph of whole arrays."""

from typing import Any

import numpy as np

from microbp.compiler.backends.kernel import Run
from microbp.compiler.ir.foreign import GuardFailed
from microbp.compiler.ir.graph import Graph
from microbp.compiler.ir.interpreter import Interpreter
from microbp.compiler.ir.status import DONE, GUARD_FAILED, SAW_NAN


def build(program: Graph, nan_safe: bool = True) -> Run:
    """It always keeps the zero rule. Unless `nan_safe`, it reports a pole as others would."""
    interpreter = Interpreter(program)
    shapes = [program.shape(x) for x in range(1, program.inputs)]

    def run(numbers: bytes, *buffers: Any) -> int:
        arrays = [
            x.reshape(shape) if shape else x.item()
            for x, shape in zip(buffers, shapes, strict=False)
        ]
        poles: list[object] = []
        try:
            with np.errstate(all="ignore", divide="call", call=lambda *x: poles.append(x)):
                results = interpreter([np.frombuffer(numbers), *arrays])
        except GuardFailed:
            return GUARD_FAILED
        for out, result in zip(buffers[len(shapes) : -2], results, strict=True):
            out[...] = result
        return SAW_NAN if poles and not nan_safe else DONE

    return run
