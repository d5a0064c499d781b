"""Give a reversed block the forward values that it needs, by taping some and recomputing the rest.

What is taped is a minimum cut: the fewest numbers from which cheap ops alone lead to all that is
needed. A value from an enclosing block is left to that block, and costs only its part of a round.
"""

import math
from collections import defaultdict, deque
from collections.abc import Container, Hashable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from microbp.compiler.ir import graph
from microbp.compiler.ir import structured as ir
from microbp.compiler.ir.structured import Block, Node, Tape, Value
from microbp.engine import table
from microbp.engine.op import chain

_CHEAP = {table.add, table.subtract, table.multiply, table.divide, table.negative, table.copy}
_CHEAP |= {table.absolute, table.sign, table.maximum, table.minimum, table.where, table.relu}
_CHEAP |= {table.square, table.gap, chain, *ir.CONDITIONS, ir.WITHIN, ir.TO_INTEGER, ir.VARY}
_CHEAP |= {graph.WINDOW, graph.GATHER, graph.STACK, graph.JOIN, graph.STOP}
_UNKNOWN_ROUNDS = 8  # a guess, for a loop whose length has no bound
_LONGEST_CONDITION = 12  # nodes; a branch on more finds its condition sooner on the tape
_SOURCE, _SINK = "source", "sink"


class _Level(NamedTuple):
    block: Block
    own: set[Value]
    rounds: float  # for each run of the level above


def _is_cheap(node: Node) -> bool:
    is_on_integers = node.op.elementwise and node.result.is_integer
    return (
        is_on_integers or node.op in _CHEAP or node.op.native in ("floor", "ceil", "trunc", "rint")
    )


def _cone(values: list[Value], own: set[Value]) -> set[Value]:
    """The values of a block that would be recomputed for these, if none of them were taped."""
    found: set[Value] = set()
    while values:
        if (x := values.pop()) in own and x not in found and x.node and _is_cheap(x.node):
            found.add(x)
            values += x.node.operands
    return found


def _usual_rounds(loop: Node) -> float:
    rounds = loop.operands[0]
    if ir.ends_early(loop) or rounds.high > 2**40:
        return max(min(rounds.high, _UNKNOWN_ROUNDS), 1)
    return max((max(rounds.low, 0) + rounds.high) / 2, 1)


class Residuals:
    def __init__(self) -> None:
        self._levels: list[_Level] = []
        self._free: dict[Value, bool] = {}

    @contextmanager
    def of(self, forward: Block, loop: Node | None = None) -> Iterator[None]:
        """While a block is being reversed. `loop` is given if it is the body of one."""
        own = {*forward.parameters, *(y for node in forward.nodes for y in node.results)}
        if loop is not None:
            self._free[forward.parameters[0]] = True
        for node in forward.nodes:
            is_free = bool(node.results) and _is_cheap(node)
            is_free = is_free and all(self.is_free(x, own) for x in node.operands)
            self._free.update(dict.fromkeys(node.results, is_free))
        self._levels.append(_Level(forward, own, _usual_rounds(loop) if loop else 1.0))
        yield
        self._levels.pop()

    def is_free(self, x: Value, own: Container[Value] = ()) -> bool:
        """Whether the reverse sweep can have x with no tape at all."""
        if x in self._free:
            return self._free[x]
        return x not in own and not any(x in level.own for level in self._levels)

    def _cost(self, x: Value) -> float:
        """Of taping x, for one run of the present block."""
        rounds = 1.0
        for level in reversed(self._levels):
            if x in level.own:
                return x.size / rounds
            rounds *= level.rounds
        return 0.0

    def provide(self, backward: Block, given: dict[Value, Node]) -> None:
        """Define in `backward` what it uses of the forward block. Some values are `given`."""
        forward, own, _ = self._levels[-1]
        needed = [x for x in _used(backward) if x in own]
        conditions = [node.operands[0] for node in backward.nodes if node.op is ir.BRANCH]
        cut = {x for x in conditions if len(_cone([x], own)) > _LONGEST_CONDITION}
        needed = [x for x in needed if x not in cut]
        cut |= self._cheapest_cut(needed, self._behind(needed, own), own) - given.keys()
        new = {x: node.result for x, node in given.items()}
        tape, prologue = Tape(), list(given.values())
        # Dead nodes may use more than is needed. Whatever they alone load is pruned with them.
        wanted = {x for x in ir.captured([backward]) if x in own} - given.keys()

        def is_recomputed(node: Node) -> bool:
            return (
                bool(node.results)
                and node.result in wanted
                and node.result not in cut
                and _is_cheap(node)
            )

        for node in reversed(forward.nodes):
            if is_recomputed(node):
                wanted.update(x for x in node.operands if x in own and x not in given)

        def taped(values: list[Value]) -> Iterator[Node]:
            for x in values:
                if x in wanted and x not in new:
                    field, new[x] = tape.add_field(x), x.like()
                    prologue.append(Node(ir.LOAD, [], [new[x]], field))
                    yield Node(ir.SAVE, [x], [], field)

        nodes = list(taped(forward.parameters))
        for node in forward.nodes:
            if is_recomputed(node):
                prologue.append(_without_check(ir.cloned(node, new)))
            nodes += [node, *taped(node.results)]
        ir.substitute(backward, new)
        if tape.fields:
            forward.nodes = [Node(ir.PUSH, [], [], tape), *nodes]
            prologue.insert(0, Node(ir.POP, [], [], tape))
        backward.nodes[:0] = prologue

    def _behind(self, needed: list[Value], own: set[Value]) -> list[Value]:
        """The needed values, and all that they could be recomputed from, if that has a cost."""
        found = [x for x in needed if not self.is_free(x, own)]
        met = set(found)
        for x in found:  # the list grows as we go
            if x in own and x.node and _is_cheap(x.node):
                more = [y for y in dict.fromkeys(x.node.operands) if y not in met]
                met.update(more)
                found += [y for y in more if not self.is_free(y, own)]
        return found

    def _cheapest_cut(
        self, needed: list[Value], behind: list[Value], own: set[Value]
    ) -> set[Value]:
        """Of equal cuts, the one nearest to the needed values, which recomputes least."""
        # Flow runs back from the needed values. Each value is an edge from (x, 0) to (x, 1).
        room: dict[Hashable, dict[Hashable, float]] = defaultdict(lambda: defaultdict(float))
        for x in needed:
            room[_SOURCE][x, 0] = math.inf
        for x in behind:
            room[x, 0][x, 1] = self._cost(x)
            if x in own and x.node and _is_cheap(x.node):
                room[x, 1].update(((y, 0), math.inf) for y in x.node.operands)
            else:
                room[x, 1][_SINK] = math.inf
        near = _saturate(room)
        return {x for x in behind if (x, 0) in near and (x, 1) not in near}


def _saturate(room: dict[Hashable, dict[Hashable, float]]) -> dict[Hashable, Hashable]:
    """Send the maximum flow, by shortest paths. Return what the source still reaches."""
    while True:
        came_from: dict[Hashable, Hashable] = {_SOURCE: _SOURCE}
        waiting: deque[Hashable] = deque([_SOURCE])
        ends = []
        while waiting:
            for there, left in room[here := waiting.popleft()].items():
                if left > 0 and there is _SINK:
                    ends.append(here)
                elif left > 1e-12 and there not in came_from:
                    came_from[there] = here
                    waiting.append(there)
        if not ends:
            return came_from
        for end in ends:
            path = []
            while end is not _SOURCE:
                path.append((came_from[end], end))
                end = came_from[end]
            flow = min(room[start][stop] for start, stop in path)
            for start, stop in path:
                room[start][stop] -= flow
                room[stop][start] += flow


def _used(block: Block) -> list[Value]:
    """What a block uses, but for its nodes that nothing needs."""
    live = dict.fromkeys(block.results)
    for node in reversed(block.nodes):
        if node.blocks:
            live.update(
                dict.fromkeys([*node.operands, *(x for b in node.blocks for x in _used(b))])
            )
        elif not node.results or node.is_kept or not live.keys().isdisjoint(node.results):
            live.update(dict.fromkeys(node.operands))
    return list(live)


def _without_check(node: Node) -> Node:
    """The forward sweep has made the same check already."""
    node.failure = None
    if node.op is ir.WITHIN:
        node.op, node.operands = table.copy, node.operands[:1]
    return node
