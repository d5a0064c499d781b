"""Run the passes in their order, from a whole program's graph to its steps."""

import math
from collections.abc import Callable
from typing import NamedTuple

from microbp.compiler.ir import graph
from microbp.compiler.ir import structured as ir
from microbp.compiler.ir.graph import Graph
from microbp.compiler.ir.imperative import Argument, Step
from microbp.compiler.ir.strided import contiguous
from microbp.compiler.ir.structured import Node, Value
from microbp.compiler.passes.structured.buffers import place_arrays
from microbp.compiler.passes.structured.checkpoints import keep_checkpoints
from microbp.compiler.passes.structured.importing import Importer
from microbp.compiler.passes.structured.pruning import prune, use_plain_products
from microbp.compiler.passes.structured.stencils import carry_stencils, loosen_sums
from microbp.engine import table
from microbp.engine.op import Op

_MOST_ROWS = 2**31  # in one run of a kernel


class Lowered(NamedTuple):
    steps: list[Step]
    arrays: int  # how many of a kernel's arguments are inputs or outputs
    integers: list[Value]  # the two after them: the number of rows, and what to divide sums by


def lower(program: Graph, nan_safe: bool, is_inline: Callable[[Op], bool]) -> Lowered:
    kernel = _Kernel(program)
    top = kernel.importer.builder.top
    prune(top)
    keep_checkpoints(top, kernel.importer.reversals)
    prune(top)
    if not nan_safe:
        use_plain_products(top)
    nodes = set(ir.walk(top.nodes))
    loosen_sums(backward for _, backward in kernel.importer.reversals if backward in nodes)
    carry_stencils(top)
    arrays = program.inputs + len(program.outputs)
    return Lowered(place_arrays(top, kernel.arguments, is_inline), arrays, kernel.integers)


class _Kernel:
    """Reads the inputs, runs the graph once or for each row, and writes the outputs."""

    def __init__(self, program: Graph) -> None:
        self._program, self.importer = program, Importer()
        self._build = build = self.importer.builder
        self._shared = program.inputs - len(program.buffers.per_row)
        self.arguments: dict[Value, Argument] = {}
        for k in range(program.inputs):
            size = math.prod(program.shape(k)) * (1 if k < self._shared else _MOST_ROWS)
            self.arguments[Value((size,))] = Argument(k, size)
        self.integers = rows, divisor = [Value(is_integer=True), Value(is_integer=True)]
        rows.low, rows.high = 0, _MOST_ROWS
        build.top.parameters = [*self.arguments, *self.integers]
        if not program.buffers.per_row:
            self._write(self._run(build.constant(0)), build.constant(0))
        elif program.buffers.stacked:
            build.loop(rows, [], lambda row, _: [self._write(self._run(row), row)])
        else:
            zeros = [build.zeros(program.shape(y)) for y in program.outputs]
            sums = build.loop(rows, zeros, self._add_row).results[1:]
            self._write(
                [build.elementwise(table.divide, x, divisor) for x in sums], build.constant(0)
            )

    def _run(self, row: Value) -> list[Value]:
        build, inputs = self._build, []
        for k, flat in enumerate(self.arguments):
            shape = self._program.shape(k)
            offset = build.integer_op(table.multiply, row, math.prod(shape) * (k >= self._shared))
            inputs.append(build.window(flat, offset, shape, contiguous(shape).strides))
        outputs = self.importer.run(self._program, inputs)
        for y in outputs:
            for x in stack.operands if (stack := y.made_by(graph.STACK)) else [y]:
                self.importer.keep_exact(x)
        return outputs

    def _add_row(self, row: Value, sums: list[Value]) -> list[Value]:
        build = self._build
        return [
            build.constant(1),
            *(
                build.write(ir.ADD_AT, total, 0, y, contiguous(y.shape).strides)
                for total, y in zip(sums, self._run(row), strict=True)
            ),
        ]

    def _write(self, outputs: list[Value], row: Value) -> Value:
        """Return that a loop over the rows goes on."""
        build = self._build
        for k, y in enumerate(outputs, start=self._program.inputs):
            offset = build.integer_op(table.multiply, row, y.size)
            build.append(Node(ir.OUTPUT, [y, offset], [], Argument(k, y.size)))
        return build.constant(1)
