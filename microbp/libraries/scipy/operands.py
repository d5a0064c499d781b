"""Derivatives of a formula written with ops, for use inside a rule.

Like a rule, they run on plain numbers, on nodes and on traced numbers.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from microbp.arrays.shape import shape_of
from microbp.arrays.steps import ancestors, copy_of, new_leaf, nodes_seen, parents, seen_of, whole
from microbp.engine.node import Node, next_number
from microbp.engine.op import Number, Operand, quietly
from microbp.engine.reverse import reverse_pass
from microbp.ops import shape as moves


class Linearised:
    """`formula(*inputs)`, with its derivatives there by the inputs whose places are `by`."""

    def __init__(
        self, formula: Callable[..., Number], inputs: Sequence[Number], by: Sequence[int]
    ) -> None:
        oldest, arguments = next_number(), list(inputs)
        for i in by:
            x = arguments[i]
            fresh = copy_of(x, seen_of(x)) if isinstance(x, Node) else new_leaf(seen_of(x), True)
            fresh.requires_grad = True
            arguments[i] = fresh
        self._inputs = [arguments[i] for i in by]
        self._output = formula(*arguments)
        self._varying, self._nested = set(self._inputs), False
        for node in ancestors([self._output] if isinstance(self._output, Node) else [], oldest):
            if node._number < oldest:
                self._nested = True
            elif not self._varying.isdisjoint(parents(node)):
                self._varying.add(node)
        self.value = self._output if self._nested else seen_of(self._output)

    @quietly
    def pull(self, adjoint: Number) -> list[Number]:
        """Each chosen input's share of the result's adjoint."""
        shares: dict[Any, Number] = {x: np.zeros(x.shape) if x.shape else 0.0 for x in self._inputs}
        if isinstance(self._output, Node) and self._output in self._varying:
            seen = nodes_seen if self._nested else None
            for node, share in reverse_pass(
                {self._output: adjoint}, self._varying.__contains__, seen
            ):
                if node in shares:
                    shares[node] = whole(share)
        return list(shares.values())

    def jacobians(self) -> list[Number]:
        """For a vector of results, one matrix for each chosen input, with a row for each result."""
        rows = [self.pull(unit) for unit in np.eye(self.value.shape[0])]
        return [moves.stack(*parts, axis=0) for parts in zip(*rows, strict=True)]

    def pusher(self) -> Callable[..., Number]:
        """The map from the inputs' tangents to the result's: the transpose of `pull`."""

        def pulled(adjoint: Number) -> Number:
            return joined(self.pull(adjoint))

        shape = shape_of(self.value)
        transposed = Linearised(pulled, [np.zeros(shape) if shape else 0.0], [0])
        return lambda *tangents: transposed.pull(joined(tangents))[0]


def flat(x: Number) -> Number:
    return x if len(shape_of(x)) == 1 else moves.reshape(x, shape=(int(np.prod(shape_of(x))),))


def joined(parts: Sequence[Number]) -> Number:
    """All the entries of the parts, in one vector."""
    if not any(map(shape_of, parts)):
        return moves.stack(*parts, axis=0) if parts else np.zeros(0)
    vectors = [flat(part) for part in parts]
    if len(vectors) == 1:
        return vectors[0]
    bounds = (0, *np.cumsum([x.shape[0] for x in vectors]).tolist())
    return moves.concatenate(*vectors, axis=0, bounds=bounds)


def is_tracked(x: Any) -> bool:
    """Whether someone may ask for a derivative by `x`."""
    return isinstance(x, Node) and x.requires_grad


def is_traced(x: Any) -> bool:
    """Whether `x` stands for numbers that are not known yet."""
    return isinstance(x._value if isinstance(x, Node) else x, Operand)
