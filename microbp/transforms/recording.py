"""One call of a function on fresh nodes, and the linear maps that its graph defines.

Nested derivatives need no global mode. A call makes its own input nodes, and never enters a node
older than itself. If its result depends on such a node, someone outside may want to differentiate
the answer, so the answer is built of nodes. Otherwise it is plain numbers.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from microbp.arrays import trees
from microbp.arrays.functions.convert import operand
from microbp.arrays.shape import shape_of
from microbp.arrays.steps import ancestors, copy_of, new_leaf, nodes_seen, parents, seen_of, whole
from microbp.engine.node import Node, next_number
from microbp.engine.op import Number, Operand, quietly
from microbp.engine.reverse import numbers_seen, reverse_pass


class Recording:
    """The graph of `function(argument)`. Both argument and result may be nested containers."""

    def __init__(self, function: Callable[[Any], Any], argument: Any, name: str) -> None:
        leaves, self.argument_structure = trees.flatten(argument)
        numbers = as_numbers(leaves, self.argument_structure, name)
        oldest = next_number()
        self.inputs = [_fresh_input(x) for x in numbers]
        result = function(trees.build(self.argument_structure, self.inputs))
        leaves, self.result_structure = trees.flatten(result)
        self.outputs = as_numbers(leaves, self.result_structure, "the function's result")

        self._nested = False
        self._varying = set(self.inputs)  # the nodes that depend on the inputs
        for node in ancestors((y for y in self.outputs if isinstance(y, Node)), oldest):
            if node._number < oldest:
                self._nested |= node.requires_grad
            elif not self._varying.isdisjoint(parents(node)):
                self._varying.add(node)

    def result(self) -> Any:
        values = (y if self._nested else seen_of(y) for y in self.outputs)
        return trees.build(self.result_structure, map(self.handed_out, values))

    @quietly
    def pull_back(self, cotangents: Sequence[Number]) -> list[Number]:
        """Jᵀu, with one part of u for each output (None for zeros) and one result per input."""
        seeds: dict[Node, Number] = {}
        for y, u in zip(self.outputs, cotangents, strict=True):
            if u is not None and isinstance(y, Node) and y in self._varying:
                seeds[y] = seeds[y] + u if y in seeds else u
        seen = nodes_seen if self._nested else numbers_seen
        adjoints = dict.fromkeys(self.inputs)
        for node, adjoint in reverse_pass(seeds, self._varying.__contains__, seen):
            if node in adjoints:
                adjoints[node] = whole(adjoint)
        return [zeros_like(x) if a is None else a for x, a in adjoints.items()]

    def transposed(self) -> "Recording":
        """The graph of `pull_back` itself. That is linear, so pulling v back through it is Jv."""
        return Recording(self.pull_back, [zeros_like(y) for y in self.outputs], "cotangents")

    def as_arguments(self, parts: Sequence[Number]) -> Any:
        """One number for each input, in the structure of the argument."""
        return trees.build(self.argument_structure, map(self.handed_out, parts))

    def handed_out(self, x: Number) -> Any:
        """A result as the caller gets it: a node, a float, or an array that is theirs alone."""
        if isinstance(x, Node):
            return x
        if not isinstance(x, Operand):
            x = np.array(x, float, order="C") if shape_of(x) else float(x)
        return new_leaf(x, False) if self._nested else x


def as_numbers(leaves: Sequence[Any], structure: trees.Structure, name: str) -> list[Number]:
    numbers = []
    for i, leaf in enumerate(leaves):
        try:
            numbers.append(operand(leaf))
        except TypeError as error:
            raise TypeError(f"{list(trees.paths(structure, name))[i]}: {error}") from None
    return numbers


def zeros_like(x: Number) -> Number:
    return np.zeros(x.shape) if shape_of(x) else 0.0


def _fresh_input(x: Number) -> Node:
    node: Node = copy_of(x, seen_of(x)) if isinstance(x, Node) else new_leaf(seen_of(x), True)
    node.requires_grad = True
    return node
