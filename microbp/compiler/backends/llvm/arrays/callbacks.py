"""Steps that call Python in the middle of native code: for unknown operations, and for BLAS."""

import ctypes
import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from microbp.compiler.backends.llvm.arrays.steps import Buffer, Callback, View
from microbp.compiler.backends.llvm.arrays.values import Array, Block
from microbp.compiler.ir.foreign import Foreign, GuardFailed
from microbp.compiler.ir.graph import Form
from microbp.compiler.ir.strided import Window
from microbp.engine.op import QUIET
from microbp.ops.shape import Shape

Function = Callable[[list[Any], list[Any]], None]  # of the inputs, and the arrays to fill
_matmul: Any = np.matmul


def _called(block: Block, function: Function, inputs: list[View], shapes: list[Shape]) -> list[Any]:
    outputs = [Buffer(math.prod(shape)).whole(shape) for shape in shapes]
    for view in inputs + outputs:
        view.buffer.is_fixed = True
    block.steps.append(Callback(views=inputs, filled=outputs, function=function))
    return outputs


def foreign(block: Block, call: Foreign, operands: Sequence[Array]) -> list[Array]:
    def fill(inputs: list[Any], outputs: list[Any]) -> None:
        QUIET.copy().run(call.op.kernel, *inputs, **call.options, out=outputs[0])

    def function(inputs: list[Any], outputs: list[Any]) -> None:
        # The op gets copies, because it may keep them.
        results = call([x.copy() if x.ndim else float(x) for x in inputs])
        for out, result in zip(outputs, results, strict=True):
            out[...] = result

    fills = getattr(call.op, "fills", False) and len(operands) == call.arity
    return _called(block, fill if fills else function, list(map(block.view, operands)), call.shapes)


def elementwise(block: Block, form: Form, operands: Sequence[Array]) -> Array:
    if isinstance(ufunc := form.op.kernel, np.ufunc):

        def function(inputs: list[Any], outputs: list[Any]) -> None:
            QUIET.copy().run(ufunc, *inputs, *outputs)

        return _called(block, function, list(map(block.view, operands)), [form.shape])[0]
    call = Foreign(form.op, {}, len(operands))
    call.shapes = [form.shape]
    return foreign(block, call, operands)[0]


def product(block: Block, form: Form, operands: Sequence[Array], nan_safe: bool) -> Array:
    def function(inputs: list[Any], outputs: list[Any]) -> None:
        if nan_safe:
            outputs[0][...] = form.op.compute(inputs)
        else:
            QUIET.copy().run(_matmul, *inputs, *outputs)

    def for_blas(x: Array) -> View:
        view = block.view(x)
        low, high = sorted(view.window.strides[-2:])
        return view if low == 1 and high >= min(view.shape[-2:]) else block.copy(view)

    return _called(block, function, list(map(for_blas, operands)), [form.shape])[0]


def _opener(window: Window) -> Callable[[int], Any]:
    """From the address of a buffer to an array that looks at this window of it."""
    offset, shape, strides = window
    if 0 in shape:
        return lambda address: np.empty(shape)
    end = offset + 1 + sum(max(0, (n - 1) * s) for n, s in zip(shape, strides, strict=True))
    memory: Any = (ctypes.c_double * end).from_address
    steps = [8 * stride for stride in strides]
    return lambda address: np.ndarray(shape, float, memory(address), 8 * offset, steps)


def receiver(step: Callback) -> Callable[[bytes], bool]:
    """What native code calls, with the address of each view's buffer. False is a failed guard."""
    openers = [_opener(view.window) for view in step.views + step.filled]
    function, inputs = step.function, len(step.views)

    @lru_cache(maxsize=2)  # most calls find their buffers where they were before
    def arrays_at(addresses: bytes) -> tuple[list[Any], list[Any]]:
        pairs = zip(openers, memoryview(addresses).cast("P"), strict=True)
        arrays = [opened(address) for opened, address in pairs]
        return arrays[:inputs], arrays[inputs:]

    def receive(addresses: bytes) -> bool:
        try:
            function(*arrays_at(addresses))
        except GuardFailed:
            return False
        return True

    return receive
