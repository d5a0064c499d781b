"""The reverse pass: the chain rule, applied at each node from the youngest to the oldest."""

from collections.abc import Callable, Iterator, Sequence
from heapq import heappop, heappush
from operator import attrgetter

from microbp.engine.node import Node
from microbp.engine.op import Number, Op, quietly

needs_gradient = attrgetter("requires_grad")


def numbers_seen(node: Node, op: Op) -> tuple[Number, Sequence[Number]]:
    """What a node's rules run on: its value h, and its inputs."""
    return node._value, (node._x,) if node._y is None else (node._x, node._y, *op.more_inputs)


def reverse_pass(
    seeds: dict[Node, Number],
    wanted: Callable[[Node], bool] = needs_gradient,
    seen: Callable[[Node, Op], tuple[Number, Sequence[Number]]] = numbers_seen,
) -> Iterator[tuple[Node, Number]]:
    """Yield each wanted node behind the seeded ones, with its adjoint. No node is changed.

    A node's adjoint is the sum of the shares from all its users. They are all younger than it, so
    the youngest node that is waiting has nothing more to wait for.
    """
    adjoints = dict(seeds)
    waiting = {-node._number: node for node in seeds}
    turns = sorted(waiting)  # a heap, with the youngest node's turn on top
    while turns:
        node = waiting.pop(heappop(turns))
        adjoint = adjoints.pop(node)
        yield node, adjoint
        if (op := node._made_by) is None:
            continue
        h, inputs = seen(node, op)
        for i, operand in enumerate((node._left, node._right, *op.more_operands)):
            if operand is not None and wanted(operand):
                share = op.share(i, adjoint, h, inputs)
                if operand in adjoints:
                    adjoints[operand] = adjoints[operand] + share
                else:
                    turn = -operand._number
                    adjoints[operand], waiting[turn] = share, operand
                    heappush(turns, turn)


@quietly
def backward(output: Node, seed: Number) -> None:
    """Run the pass, and only then hand out the adjoints: if a rule raises, nothing has changed."""
    for node, adjoint in dict(reverse_pass({output: seed})).items():
        node._receive(adjoint)
