"""Both passes over a graph once more, without the rounding noise that the engine's passes have."""

from collections.abc import Iterable
from contextlib import suppress
from operator import add
from typing import NamedTuple

import numpy as np

from microbp.engine.node import Node
from microbp.engine.op import Number
from microbp.ops.steps import Step, step_of
from microbp.viz.noise import Noisy, as_typed, computed
from microbp.viz.slopes import share, slope


class Edge(NamedTuple):
    """What input `slot` of a node receives, and that input's adjoint before and afterwards."""

    node: Node
    slot: int
    source: Node
    passed: Number
    before: Number | None
    after: Number


class Replay:
    """The steps, adjoints and edges of the nodes behind an output, which come oldest first."""

    def __init__(self, nodes: Iterable[Node], output: Node) -> None:
        self.steps: dict[Node, Step] = {}
        self._noisy: dict[Node, list[Noisy]] = {}  # a step's result, and then its inputs
        for node in nodes:
            if step := step_of(node):
                self._forward(node, step)
        self.edges: list[Edge] = []  # in the engine's order
        self._adjoints = {output: Noisy(1.0)} if output.requires_grad else {}
        for node in reversed(self.steps):
            for slot, source in enumerate(self.steps[node].operands):
                if node in self._adjoints and isinstance(source, Node) and source.requires_grad:
                    self._reverse(node, slot, source)
        self.adjoints = {node: adjoint.value for node, adjoint in self._adjoints.items()}

    def slope(self, node: Node, slot: int) -> Number:
        """The local derivative of an elementwise step."""
        step = self.steps[node]
        return computed(lambda *x: slope(_with(step, *x), slot), *self._noisy[node]).value

    def _forward(self, node: Node, step: Step) -> None:
        def compute(*seen: Number) -> Number:
            return step.op.compute(seen, **step.params)

        inputs, result = list(map(self._input, step.operands, step.seen)), as_typed(step.result)
        # A step that cannot be repeated, such as a primitive that draws numbers, stands as it is.
        with suppress(Exception):
            if _same(compute(*step.seen), step.result):
                result = computed(compute, *inputs)
        self._noisy[node] = [result, *inputs]
        self.steps[node] = _with(step, *(x.value for x in self._noisy[node]))

    def _input(self, operand: object, seen: Number) -> Noisy:
        made = step_of(operand) if isinstance(operand, Node) else None
        if isinstance(operand, Node) and made and _same(made.result, seen):
            return self._noisy[operand][0]
        return as_typed(seen)

    def _reverse(self, node: Node, slot: int, source: Node) -> None:
        step, before = self.steps[node], self._adjoints.get(source)
        passed = computed(
            lambda adjoint, *x: share(_with(step, *x), slot, adjoint),
            self._adjoints[node],
            *self._noisy[node],
        )
        after = self._adjoints[source] = passed if before is None else computed(add, before, passed)
        earlier = None if before is None else before.value
        self.edges.append(Edge(node, slot, source, passed.value, earlier, after.value))


def _with(step: Step, result: Number, *seen: Number) -> Step:
    return step._replace(result=result, seen=seen)


def _same(x: Number, y: Number) -> bool:
    return x is y or np.array_equal(x, y, equal_nan=True)
