"""The reverse pass: the chain rule, applied at each node from the youngest to the oldest."""

from collections.abc import Callable, Iterator, Sequence
from heapq import heappop, heappush
from typing import Any, NamedTuple

from microbp.engine.node import Node
from microbp.engine.op import Number, Op, quietly


class Pass(NamedTuple):
    """Where a reverse pass stands, for the few rules that must look beyond their own node."""

    node: Node
    adjoint: Number
    seeds: dict[Node, Number]
    wanted: Callable[[Node], bool] | None
    cache: dict[object, Any]  # lasts as long as the pass


def reverse_pass(
    seeds: dict[Node, Number],
    wanted: Callable[[Node], bool] | None = None,
    seen: Callable[[Node], tuple[Op, Number, Sequence[Number]]] | None = None,
) -> Iterator[tuple[Node, Number]]:
    """Yield each node behind the seeded ones, with its adjoint. No node is changed.

    A node's adjoint is the sum of the shares from all its users. They are all younger than it, so
    the youngest node that is waiting has nothing more to wait for.

    `wanted` may choose the operands in place of `requires_grad`. `seen` may give the rules
    something else to run on than the recorded numbers: on nodes, they can be differentiated again.
    """
    adjoints = dict(seeds)
    cache: dict[object, Any] = {}
    waiting: Any = sorted((-node._number, node) for node in seeds if node._made_by)  # a heap
    while waiting:
        node = heappop(waiting)[1]
        adjoint, op = adjoints.pop(node), node._made_by
        yield node, adjoint
        operands = (node._left, node._right)
        h = node._value
        inputs: Any = (node._x,) if node._y is None else (node._x, node._y)
        if op.more_operands:
            operands, inputs = operands + op.more_operands, inputs + op.more_inputs
        if seen:
            op, h, inputs = seen(node)
        if op.reads_pass:
            op = op.within(Pass(node, adjoint, seeds, wanted, cache))
        i = 0
        for operand in operands:
            if operand is not None and (wanted(operand) if wanted else operand.requires_grad):
                share = adjoint if op.passes_on else op.share(i, adjoint, h, inputs)
                if operand in adjoints:
                    share = adjoints[operand] + share
                elif operand._made_by is not None:
                    heappush(waiting, (-operand._number, operand))
                adjoints[operand] = share
            i += 1  # noqa: SIM113 (`enumerate` would slow the pass by a tenth)
    yield from adjoints.items()  # the leaves


@quietly
def backward(output: Node, seed: Number) -> None:
    """Run the pass, and only then hand out the adjoints: if a rule raises, nothing has changed."""
    nodes, adjoints = [], []
    for node, adjoint in reverse_pass({output: seed}):
        nodes.append(node)
        adjoints.append(adjoint)
    for node, adjoint in zip(nodes, adjoints, strict=True):
        node._receive(adjoint)
