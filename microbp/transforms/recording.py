"""Linearisation: one call of a function on fresh nodes, and the VJP and JVP that its graph defines.

Nested derivatives need no global mode. A call makes its own input nodes, and never enters a node
older than itself. If its result depends on such a node, someone outside may want to differentiate
the answer, so the answer is built of nodes. Otherwise it is plain numbers.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from operator import attrgetter
from typing import Any, TypeAlias

import numpy as np

from microbp.arrays import pytree as trees
from microbp.arrays.convert import operand
from microbp.arrays.tensor import new_leaf
from microbp.engine import table
from microbp.engine.node import Node, next_number
from microbp.engine.op import Number, Operand
from microbp.engine.reverse import reverse_pass
from microbp.ops.events import noting_poles
from microbp.ops.kinks import nodes_seen
from microbp.ops.shape import shape_of
from microbp.ops.steps import ancestors, copy_of, parents, seen_of, whole

# Numbers, arrays and nodes in nested lists, tuples, dicts and dataclasses, which no type can spell.
Tree: TypeAlias = Any

_OF_POWER = table.power.kink
_needs_gradient = attrgetter("requires_grad")


class Recording:
    """The graph of `function(argument)`. Both argument and result may be nested containers.

    With `has_aux` the function gives a pair, whose second part is kept in `aux`. `as_output`
    may refuse or convert the result. `name` is what errors call the argument.

    Attributes:
        oldest: The number of the first node that belongs to this call.
        nodes: Those behind the result that have a gradient.
        nonsmooth: Those of them whose op has a kink somewhere.
        is_nested: Whether the result depends on an older node, so that derivatives must be nodes.
        is_active: Tells whether a node depends on the inputs.
    """

    def __init__(
        self,
        function: Callable[[Tree], Tree],
        argument: Tree,
        name: str,
        has_aux: bool = False,
        as_output: Callable[[Tree], Tree] | None = None,
    ) -> None:
        leaves, self.argument_structure = trees.flatten(argument)
        numbers = as_numbers(leaves, self.argument_structure, name)
        self.oldest = next_number()
        self.inputs = list(map(_fresh_input, numbers))
        result = function(trees.build(self.argument_structure, self.inputs))
        for x in self.inputs:
            if x._adjoint is not None:
                raise TypeError(
                    "backward() ran on a number that is being differentiated, and .grad would drop "
                    "the outer derivative. Inside a transform, use bp.grad for the inner gradient."
                )
        if has_aux:
            result, self.aux = self._split(result)
        leaves, self.result_structure = trees.flatten(as_output(result) if as_output else result)
        self.outputs = as_numbers(leaves, self.result_structure, "the function's result")
        self.nodes, self.nonsmooth, others = self._walk(self.outputs)
        self.is_nested = bool(others) and any(x._number < self.oldest for x in others)
        # Where the inputs are the only source of a gradient, each node's own flag says enough.
        self.is_active = self._varying.__contains__ if others else _needs_gradient

    def _walk(self, results: Sequence[Number]) -> tuple[list[Node], list[Node], list[Node]]:
        """The nodes to which a gradient of these would flow, with two kinds of them set apart.

        Those are the steps whose op has a kink, and the leaves and older nodes that are no input.
        """
        nodes = [*{y: None for y in results if isinstance(y, Node) and y.requires_grad}]
        found, inputs, oldest = set(nodes), set(self.inputs), self.oldest
        nonsmooth, sources = [], []
        for node in nodes:  # the list grows as we go
            if (op := node._made_by) is None or node._number < oldest:
                if node not in inputs:
                    sources.append(node)
                continue
            # Squares are too common to be asked one by one.
            if op.kink and not (op.kink is _OF_POWER and type(node._y) is float and node._y == 2):
                nonsmooth.append(node)
            operands = node._left, node._right
            for x in (*operands, *op.more_operands) if op.more_operands else operands:
                if x is not None and x.requires_grad and x not in found:
                    found.add(x)
                    nodes.append(x)
        return nodes, nonsmooth, sources

    @cached_property
    def _varying(self) -> set[Node]:
        """The nodes that depend on the inputs."""
        varying = set(self.inputs)
        for node in ancestors((y for y in self.outputs if isinstance(y, Node)), self.oldest):
            if node._number >= self.oldest and not varying.isdisjoint(parents(node)):
                varying.add(node)
        return varying

    def _split(self, pair: object) -> tuple[Tree, Tree]:
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise TypeError(
                "with has_aux=True the function must return a pair (result, extra), "
                f"but it returned {type(pair).__name__}"
            )

        def unwrapped(x: object) -> object:
            if not isinstance(x, Node) or x._number < self.oldest:
                return x
            if any(source._number < self.oldest for source in self._walk([x])[2]):
                return x
            return _fresh(seen_of(x))

        return pair[0], trees.map_leaves(unwrapped, pair[1])

    def result(self) -> Tree:
        """What the function returned, as the caller gets it."""
        values = self.outputs if self.is_nested else map(seen_of, self.outputs)
        return trees.build(self.result_structure, map(self.exported, values))

    def seeds(self, cotangents: Sequence[Number]) -> dict[Node, Number]:
        """The outputs' adjoints, from a cotangent for each, or None for zeros."""
        seeds: dict[Node, Number] = {}
        for y, u in zip(self.outputs, cotangents, strict=True):
            if u is not None and isinstance(y, Node) and self.is_active(y):
                seeds[y] = seeds[y] + u if y in seeds else u
        return seeds

    @noting_poles
    def pull_back(self, cotangents: Sequence[Number]) -> list[Number]:
        """The VJP Jᵀu. u has a part for each output (None for zeros), and Jᵀu for each input."""
        seen = nodes_seen if self.is_nested else None
        adjoints = dict.fromkeys(self.inputs)
        for node, adjoint in reverse_pass(self.seeds(cotangents), self.is_active, seen):
            if node in adjoints:
                adjoints[node] = adjoint if type(adjoint) is np.ndarray else whole(adjoint)
        return [zeros_like(x) if a is None else a for x, a in adjoints.items()]

    def transposed(self) -> "Recording":
        """The graph of `pull_back` itself. That is linear, so pulling v back through it is Jv."""
        return Recording(self.pull_back, [zeros_like(y) for y in self.outputs], "cotangents")

    def as_arguments(self, parts: Sequence[Number]) -> Tree:
        """One number for each input, in the structure of the argument."""
        return trees.build(self.argument_structure, map(self.exported, parts))

    def exported(self, x: Number) -> Number:
        """A result as the caller gets it: a node, a float, or an array that is theirs alone."""
        if type(x) is np.ndarray and x.ndim and not self.is_nested:
            return x.astype(float, "C")
        if isinstance(x, Node):
            return x
        return new_leaf(_fresh(x), False) if self.is_nested else _fresh(x)


def as_numbers(leaves: Sequence[object], structure: trees.Structure, name: str) -> list[Number]:
    numbers: list[Number] = []
    try:
        numbers.extend(map(operand, leaves))
    except TypeError as error:
        raise TypeError(f"{list(trees.paths(structure, name))[len(numbers)]}: {error}") from None
    return numbers


def zeros_like(x: Number) -> Number:
    return np.zeros(x.shape) if shape_of(x) else 0.0


def _fresh(x: Number) -> Number:
    if isinstance(x, np.ndarray) and x.ndim:
        return x.astype(float, "C")
    return x if isinstance(x, Operand) else float(x)


def _fresh_input(x: Number) -> Number:
    if type(x) is np.ndarray:
        return new_leaf(x.astype(float), True)
    if not isinstance(x, Node):
        return new_leaf(seen_of(x), True)
    node = copy_of(x, seen_of(x))
    node.requires_grad = True
    return node
