"""The reverse pass: the chain rule, applied at each node from the youngest to the oldest."""

from collections.abc import Iterable, Iterator
from heapq import heappop, heappush
from operator import attrgetter

from microbp.engine.node import Node, Wanted, note_read
from microbp.ops.moves import Scattered
from microbp.ops.op import Number, quietly


def reverse_pass(
    seeds: dict[Node, Number], wanted: Wanted, as_graph: bool = False
) -> Iterator[tuple[Node, Number]]:
    """Yield each node behind the seeded ones, with its adjoint. No node is changed.

    A node's adjoint is the sum of the shares from all its users. They are all younger than it, so
    the youngest node that is waiting has nothing more to wait for.
    """
    adjoints = dict(seeds)
    waiting = {-node._number: node for node in seeds}
    turns = sorted(waiting)  # a heap, with the youngest node's turn on top
    while turns:
        node = waiting.pop(heappop(turns))
        adjoint = adjoints.pop(node)
        if type(adjoint) is Scattered:
            adjoint = adjoint.whole()
        yield node, adjoint
        for operand, share in node._shares(adjoint, wanted, as_graph):
            so_far = adjoints.get(operand)
            if so_far is None:
                turn = -operand._number
                adjoints[operand], waiting[turn] = share, operand
                heappush(turns, turn)
            elif type(so_far) is Scattered:
                so_far.absorb(share)
            elif type(share) is Scattered:
                adjoints[operand] = share.absorb(so_far)
            else:
                adjoints[operand] = so_far + share


@quietly
def backward(output: Node, seed: Number) -> None:
    """Run the pass, and only then hand out the adjoints: if a rule raises, nothing has changed."""
    note_read(output)
    nodes, adjoints = [], []
    for node, adjoint in reverse_pass({output: seed}, attrgetter("requires_grad")):
        nodes.append(node)
        adjoints.append(adjoint)
    for node, adjoint in zip(nodes, adjoints, strict=True):
        node._receive(adjoint)


def ancestors(outputs: Iterable[Node], oldest: int = 0) -> list[Node]:
    """The outputs and all nodes behind them, oldest first.

    A node numbered below `oldest` is listed, but not entered.
    """
    found = dict.fromkeys(outputs)
    nodes = list(found)
    for node in nodes:  # the list grows as we go
        if node._number >= oldest:
            for parent in node._parents():
                if parent not in found:
                    found[parent] = None
                    nodes.append(parent)
    return sorted(nodes, key=attrgetter("_number"))
