"""Reverse mode on a structured program: each block gets one that undoes it, last node first.

A branch is reversed by a branch, and a loop by a loop that counts down. The adjoint of an array is
handed from node to node and changed by `ADD_AT`, so reading one entry costs one entry in reverse.
The result is again such a program, tapes included, and can be differentiated in turn.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from microbp.compiler.ir import graph, strided
from microbp.compiler.ir import structured as ir
from microbp.compiler.ir.graph import Graph
from microbp.compiler.ir.strided import Window
from microbp.compiler.ir.structured import Block, Field, Node, Tape, Value
from microbp.compiler.passes.structured import rules
from microbp.compiler.passes.structured.builder import Builder
from microbp.compiler.passes.structured.pruning import flows, reached
from microbp.compiler.passes.structured.residuals import Residuals
from microbp.engine import table
from microbp.ops import shape as moves
from microbp.ops.shape import Shape

Inline = Callable[[Graph, Sequence[Value]], list[Value]]
Adjoints = dict[Value, Value]

# Of the ops that only move entries: the operands that hold them.
MOVED = {
    **dict.fromkeys([graph.WINDOW, graph.GATHER, graph.SPREAD, ir.VARY], slice(1)),
    **dict.fromkeys([graph.UPDATE, ir.ADD_AT, graph.JOIN, graph.SCATTER], slice(None, None, 2)),
    graph.STACK: slice(None),
}


class Reversal(NamedTuple):
    """A loop, and the one that runs its rounds backwards."""

    forward: Node
    backward: Node


def differentiate(
    builder: Builder,
    inline: Inline,
    nodes: list[Node],
    variables: Sequence[Value],
    seeds: Sequence[tuple[Value, Value]],
) -> tuple[list[Value], list[Reversal]]:
    """Write the reverse sweep of nodes in the builder's block. Return the variables' adjoints."""
    sweep = _ReverseSweep(builder, inline, active(nodes, variables, [y for y, _ in seeds]))
    for y, adjoint in seeds:
        sweep.add(y, adjoint)
    sweep.undo(nodes)
    return list(map(sweep.take, variables)), sweep.reversals


def _slopes(node: Node) -> Iterator[tuple[Any, Any]]:
    """Pairs of values or fields, of which the second may have a slope in the first."""
    if node.blocks or node.op in (ir.SAVE, ir.LOAD):
        yield from flows(node)
    elif node.op in MOVED:
        yield from ((x, node.result) for x in node.operands[MOVED[node.op]])
    else:
        _, taken, given = rules.differentiable(node)
        yield from (
            (node.operands[k], node.results[given]) for k in taken[node.op is table.where :]
        )


def active(nodes: list[Node], variables: Iterable[Value], outputs: Iterable[Value]) -> set[Any]:
    """The values and fields that lie on a way from a variable to an output."""
    after, before = defaultdict(list), defaultdict(list)
    for node in ir.walk(nodes):
        for x, y in _slopes(node):
            if not y.is_integer:
                after[x].append(y)
                before[y].append(x)
    return reached(variables, after) & reached(outputs, before)


class _ReverseSweep:
    def __init__(self, builder: Builder, inline: Inline, varied: set[Any]) -> None:
        self._build, self._inline, self._active = builder, inline, varied
        self._adjoints: Adjoints = {}
        self._totals: set[Value] = set()  # whose adjoints are summed over the present loop
        self._residuals = Residuals()
        self._rules: dict[Hashable, Graph] = {}
        self._mirrors: dict[Tape, Tape] = defaultdict(Tape)  # for the adjoints of what is taped
        self._fields: dict[Field, Field] = {}
        self.reversals: list[Reversal] = []

    def add(self, x: Value, share: Value) -> None:
        if x not in self._active or ir.uniform(share) == 0:
            return
        build = self._build
        if ir.unshaped(x) in self._active:
            x = ir.unshaped(x)
        share = build.reshape(share, x.shape)
        if x not in self._adjoints:
            self._adjoints[x] = share
        elif x.shape and (x in self._totals or share.made_by(graph.SPREAD)):
            self._add_at(x, 0, share, strided.contiguous(x.shape).strides)
        else:
            self._adjoints[x] = self._sum(self._adjoints[x], share)

    def _sum(self, x: Value, y: Value) -> Value:
        """Shares that have come through the two sides of a `where` need no addition."""
        one, other = x.made_by(table.where), y.made_by(table.where)
        if one and other and one.operands[0] is other.operands[0] and not x.shape:
            for first, second in ((one, other), (other, one)):
                if first.operands[2].constant == 0 and second.operands[1].constant == 0:
                    return self._build.elementwise(
                        table.where, *first.operands[:2], second.operands[2]
                    )
        return self._build.elementwise(table.add, x, y)

    def _add_at(self, x: Value, offset: Value | int, share: Value, strides: Shape) -> None:
        self._adjoints[x] = self._build.write(ir.ADD_AT, self.take(x), offset, share, strides)

    def take(self, x: Value) -> Value:
        """The adjoint of x so far, which starts again from nothing."""
        adjoint = self._adjoints.pop(x, None) or self._build.zeros(x.shape)
        if adjoint.is_integer:  # as a seed may be
            return self._build.pure(table.copy, [adjoint], self._build.fresh())
        return adjoint

    def undo(self, nodes: Sequence[Node]) -> None:
        for node in nodes:  # a frame is opened before its fields are used, in either direction
            if node.op in (ir.PUSH, ir.POP) and self._active.intersection(node.detail.fields):
                opposite = ir.POP if node.op is ir.PUSH else ir.PUSH
                self._build.append(Node(opposite, [], [], self._mirrors[node.detail]))
        for position, node in reversed(list(enumerate(nodes))):
            if node.blocks and not self._is_needed(node):
                continue
            if node.op is ir.REPEAT:
                self._loop(node)
            elif node.op is ir.BRANCH:
                self._branch(node, self._feeders(node, nodes[:position]))
            elif node.op in (ir.SAVE, ir.LOAD):
                if node.detail in self._active:
                    self._taped(node)
            elif any(y in self._adjoints for y in node.results):
                _STEPS.get(node.op, _ReverseSweep._by_rule)(self, node)

    def _is_needed(self, node: Node) -> bool:
        return any(y in self._adjoints for y in node.results) or any(
            inner.op in (ir.SAVE, ir.LOAD) and inner.detail in self._active
            for inner in ir.walk([node])
        )

    def _taped(self, node: Node) -> None:
        build, field = self._build, node.detail
        if field not in self._fields:
            self._fields[field] = self._mirrors[field.tape].add_field(Value(field.shape))
        if node.op is ir.LOAD:
            build.append(Node(ir.SAVE, [self.take(node.result)], [], self._fields[field]))
        else:
            loaded = Node(ir.LOAD, [], [build.fresh(field.shape)], self._fields[field])
            self.add(node.operands[0], build.append(loaded).result)

    def _by_rule(self, node: Node) -> None:
        op, taken, given = rules.differentiable(node)
        first = node.op is table.where
        wanted = [k for k in taken[first:] if node.operands[k] in self._active]
        h = node.results[given]
        types = [x if x.constant is not None and not x.shape else x.shape for x in node.operands]
        key = node.op, node.detail, h.shape, tuple(types), op, *wanted
        if key not in self._rules:
            self._rules[key] = rules.shares(node, wanted)
        operands = map(self._detached, node.operands)
        shares = self._inline(self._rules[key], [self.take(h), h, *operands])
        for k, share in zip(wanted, shares, strict=True):
            self.add(node.operands[k], share)

    def _detached(self, x: Value) -> Value:
        """A rule's window of a view would look at the whole array, which would then be taped."""
        base = x.node.operands[0] if x.node and ir.is_view(x) else x
        if base.size <= x.size or self._residuals.is_free(base):
            return x
        return self._build.pure(table.copy, [x], self._build.fresh(x.shape))

    # Ops that move entries

    def _same(self, node: Node) -> None:
        self.add(node.operands[0], self.take(node.result))

    def _window(self, node: Node) -> None:
        build, (x, offset), adjoint = self._build, node.operands, self.take(node.result)
        pairs = list(zip(adjoint.shape, node.detail, strict=True))
        if axes := tuple(k for k, (n, stride) in enumerate(pairs) if n > 1 and not stride):
            pairs = [pair for k, pair in enumerate(pairs) if k not in axes]
            adjoint = build.pure(
                moves.total, [adjoint], build.fresh(tuple(n for n, _ in pairs)), axes
            )
        window = Window(0, adjoint.shape, tuple(stride for _, stride in pairs))
        if window.may_overlap():
            places = build.constant(window.positions().astype(float))
            positions = build.elementwise(table.add, places, offset)
            self.add(x, build.pure(graph.SPREAD, [adjoint, positions], build.fresh(x.shape)))
        elif adjoint.size == x.size and window == strided.contiguous(adjoint.shape):
            self.add(x, adjoint)
        else:
            self._add_at(x, offset, adjoint, window.strides)

    def _write(self, node: Node) -> None:
        build, (x, offset, part), adjoint = self._build, node.operands, self.take(node.result)
        self.add(part, build.window(adjoint, offset, part.shape, node.detail))
        if node.op is graph.UPDATE and x in self._active:
            adjoint = build.write(node.op, adjoint, offset, build.zeros(part.shape), node.detail)
        self.add(x, adjoint)

    def _indexed(self, node: Node) -> None:
        build, (x, positions) = self._build, node.operands
        opposite = graph.SPREAD if node.op is graph.GATHER else graph.GATHER
        self.add(x, build.pure(opposite, [self.take(node.result), positions], build.fresh(x.shape)))

    def _stack(self, node: Node) -> None:
        adjoint = self.take(node.result)
        for k, part in enumerate(node.operands):
            self.add(part, self._build.window(adjoint, *strided.sliced(adjoint.shape, (k,))))

    def _placed(self, node: Node) -> None:
        adjoint, operands = self.take(node.result), node.operands
        for part, offset, strides in zip(operands[::2], operands[1::2], node.detail, strict=True):
            self.add(part, self._build.window(adjoint, int(offset.constant), part.shape, strides))

    # Control flow

    def _outer(self, blocks: Sequence[Block]) -> list[Value]:
        """The values from outside whose adjoints the reversal of some blocks may add to."""
        found = (x for x in ir.captured(blocks) if x in self._active)
        return list(
            dict.fromkeys(ir.unshaped(x) if ir.unshaped(x) in self._active else x for x in found)
        )

    def _undo_block(
        self,
        block: Block,
        adjoints: Adjoints,
        seeds: Iterable[tuple[Value, Value]],
        taken: list[Value],
    ) -> list[Value]:
        """Write the reversal of a block, and return the adjoints of some values after it."""
        around, self._adjoints = self._adjoints, adjoints
        for y, adjoint in seeds:
            self.add(y, adjoint)
        self.undo(block.nodes)
        found = list(map(self.take, taken))
        self._adjoints = around
        return found

    def _feeders(self, branch: Node, earlier: Sequence[Node]) -> list[list[Node]]:
        """For each side, the earlier nodes that have a slope only through it.

        They are undone inside it. So a pair beyond a cut-off costs nothing in reverse.
        """
        feeders: list[list[Node]] = [[], []]
        sides: dict[Value, int | None] = dict.fromkeys(self._adjoints)  # None for any other way
        written: set[Value] = set()  # their adjoints come later, and should be added to in place

        def reach(values: Iterable[Value], side: int | None) -> None:
            sides.update((x, side if sides.get(x, side) == side else None) for x in values)

        for k, block in enumerate(branch.blocks):
            reach(ir.captured([block]), k)
        for node in reversed(earlier):
            if node.blocks or node.op is ir.SAVE or not self._active.isdisjoint(node.results):
                is_read = node.op is graph.WINDOW and node.operands[0] not in written
                is_light = (node.op.elementwise or is_read) and not node.result.shape
                side = sides.get(node.result) if is_light else None
                reach(ir.uses(node), side)
                if side is not None:
                    feeders[side].insert(0, node)
                elif not is_read:
                    written.update(ir.uses(node))
        return feeders

    def _branch(self, node: Node, feeders: list[list[Node]]) -> None:
        longer = [
            Block([], [*nodes, *side.nodes], side.results)
            for nodes, side in zip(feeders, node.blocks, strict=True)
        ]
        outer, sides = self._outer(longer), []
        seeds = {k: self.take(y) for k, y in enumerate(node.results) if y in self._adjoints}
        before = {x: self._adjoints.pop(x) for x in outer if x in self._adjoints}
        for side, undone in zip(node.blocks, longer, strict=True):
            with self._residuals.of(side), self._build.inside(is_loop=False) as backward:
                pairs = [(side.results[k], adjoint) for k, adjoint in seeds.items()]
                backward.results = self._undo_block(undone, dict(before), pairs, outer)
                self._residuals.provide(backward, {})
            sides.append(backward)
        self._adjoints.update(zip(outer, self._build.branch(node.operands[0], sides), strict=True))

    def _loop(self, node: Node) -> None:
        build, (body,), outer = self._build, node.blocks, self._outer(node.blocks)
        states = [k for k, x in enumerate(body.parameters) if {x, node.results[k]} & self._active]
        rounds = build.rounds_done(node)
        last = build.integer_op(table.subtract, rounds, 1)
        counter = body.parameters[0]

        def one_round(back: Value, adjoints: list[Value]) -> list[Value]:
            seeds = [(body.results[k], x) for k, x in zip(states, adjoints, strict=False)]
            totals = dict(zip(outer, adjoints[len(states) :], strict=True))
            around, self._totals = self._totals, set(outer)
            taken = [*(body.parameters[k] for k in states), *outer]
            build.block.results = [build.constant(1), *self._undo_block(body, totals, seeds, taken)]
            self._totals = around
            counting_down = Node(table.subtract, [last, back], [counter.like()])
            self._residuals.provide(build.block, {counter: counting_down})
            return build.block.results

        firsts = [*(self.take(node.results[k]) for k in states), *map(self.take, outer)]
        with self._residuals.of(body, node):
            backward = build.loop(rounds, firsts, one_round)
        self.reversals.append(Reversal(node, backward))
        self._adjoints.update(zip(outer, backward.results[1 + len(states) :], strict=True))
        for k, adjoint in zip(states, backward.results[1:], strict=False):
            self.add(node.operands[k], adjoint)


_STEPS: dict[Any, Callable[[_ReverseSweep, Node], None]] = {
    ir.VARY: _ReverseSweep._same,
    graph.WINDOW: _ReverseSweep._window,
    graph.UPDATE: _ReverseSweep._write,
    ir.ADD_AT: _ReverseSweep._write,
    graph.GATHER: _ReverseSweep._indexed,
    graph.SPREAD: _ReverseSweep._indexed,
    graph.STACK: _ReverseSweep._stack,
    graph.JOIN: _ReverseSweep._placed,
    graph.SCATTER: _ReverseSweep._placed,
}
