"""Run one region by itself, for a trace that needs its value."""

import math
from collections.abc import Sequence
from itertools import count
from typing import Any

import numpy as np

from microbp.compiler.backends import python_loops
from microbp.compiler.backends.kernel import Kernel
from microbp.compiler.ir import graph
from microbp.compiler.ir.control import Region, result_shapes
from microbp.compiler.ir.foreign import GuardFailed
from microbp.compiler.ir.graph import Form, Graph
from microbp.engine.op import Number
from microbp.ops.shape import Shape, shape_of

_MOST_POLLS = 30  # of Python's code, by which time native code could have been built


class _TooLong(Exception):
    pass


class Regions:
    """An `interpreter.RegionRunner`. Only a region that proves long is compiled natively."""

    def __init__(self, backend: str) -> None:
        self._is_native = backend == "native"
        self._kernels: dict[tuple[Region, tuple[Shape, ...]], Kernel] = {}

    def __call__(self, region: Region, operands: Sequence[Number]) -> list[Number]:
        shapes = tuple(map(shape_of, operands))
        outputs = list(map(np.empty, result_shapes(region, shapes)))
        buffers = b"", *(np.ascontiguousarray(x, float) for x in operands), *outputs, 1, 1
        if (region, shapes) not in self._kernels:
            self._kernels[region, shapes] = self._in_python(_alone(region, shapes))
        try:
            holds = self._kernels[region, shapes].fill(*buffers)
        except _TooLong:
            from microbp.compiler.backends.llvm.structured import driver

            program = _alone(region, shapes)
            kernel = Kernel(lambda nan_safe: driver.build(program, nan_safe, threads=1))
            self._kernels[region, shapes] = kernel
            holds = kernel.fill(*buffers)
        if not holds:
            raise GuardFailed
        return [y if y.ndim else float(y) for y in outputs]

    def _in_python(self, program: Graph) -> Kernel:
        polls, most = count(), _MOST_POLLS if self._is_native else math.inf

        def poll() -> None:
            if next(polls) >= most:
                raise _TooLong

        return Kernel(lambda nan_safe: python_loops.build(program, nan_safe, poll))


def _alone(region: Region, shapes: Sequence[Shape]) -> Graph:
    """A program of this one region. Its first input, of packed single numbers, is empty."""
    instructions: list[Any] = [(Form(graph.INPUT, shape), ()) for shape in ((0,), *shapes)]
    inputs = len(instructions)
    instructions.append((Form(graph.REGION, (), region), tuple(range(1, inputs))))
    for k, shape in enumerate(result_shapes(region, shapes)):
        instructions.append((Form(graph.PICK, shape, k), (inputs,)))
    return Graph(instructions, [], inputs, list(range(inputs + 1, len(instructions))))
