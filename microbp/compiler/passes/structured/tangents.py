"""Forward mode on a structured program, in place: each node is followed by its tangent.

It serves loops of one variable, and second derivatives. A Hessian is symmetric, so the pullback of
a pullback is a tangent of that pullback. Its tangents share the frames of the tapes, and so its
loops keep their checkpoints.
"""

from collections.abc import Sequence
from typing import Any

from microbp.compiler.ir import graph
from microbp.compiler.ir import structured as ir
from microbp.compiler.ir.structured import Block, Field, Node, Value
from microbp.compiler.passes.structured import rules
from microbp.compiler.passes.structured.builder import Builder
from microbp.compiler.passes.structured.reverse import MOVED, Inline, active, differentiate
from microbp.engine import table


def push_forward(
    builder: Builder,
    inline: Inline,
    start: int,
    seeds: dict[Value, Value],
    outputs: Sequence[Value],
) -> list[Value]:
    """The outputs' tangents, through the nodes of the builder's block from number `start` on."""
    nodes, builder.block.nodes[start:] = builder.block.nodes[start:], []
    builder.forget(nodes)
    sweep = _Tangents(builder, inline, active(nodes, seeds, outputs), seeds)
    sweep.redo(nodes)
    return list(map(sweep.of, outputs))


class _Tangents:
    def __init__(
        self, builder: Builder, inline: Inline, varied: set[Any], seeds: dict[Value, Value]
    ) -> None:
        self._build, self._inline, self._active = builder, inline, varied
        self._tangents = dict(seeds)
        self._fields: dict[Field, Field] = {}

    def of(self, x: Value) -> Value:
        return self._tangents.get(x) or self._build.zeros(x.shape)

    def _new(self, values: Sequence[Value]) -> list[Value]:
        self._tangents.update((x, x.like()) for x in values)
        return [self._tangents[x] for x in values]

    def redo(self, nodes: list[Node]) -> None:
        for node in nodes:
            if node.blocks:
                self._control(node)
                continue
            self._build.append(node)
            if node.op in (ir.SAVE, ir.LOAD):
                self._taped(node)
            elif not self._active.isdisjoint(node.results):
                (self._moved if node.op in MOVED else self._by_rule)(node)

    def _block(self, block: Block, is_loop: bool, columns: list[int]) -> None:
        with self._build.inside(is_loop) as longer:
            self.redo(block.nodes)
        block.nodes = longer.nodes
        block.results += [self.of(block.results[k]) for k in columns]

    def _control(self, node: Node) -> None:
        is_loop, first = node.op is ir.REPEAT, node.blocks[0]
        columns = [k for k, x in enumerate(first.parameters or node.results) if x in self._active]
        if is_loop:
            node.operands += [self.of(node.operands[k]) for k in columns]
            first.parameters += self._new([first.parameters[k] for k in columns])
        for block in node.blocks:
            self._block(block, is_loop, columns)
        for y in self._new([node.results[k] for k in columns]):
            y.node = node
            node.results.append(y)
        self._build.append(node)

    def _taped(self, node: Node) -> None:
        if (field := node.detail) in self._active:
            if field not in self._fields:
                self._fields[field] = field.tape.add_field(Value(field.shape))
            operands, results = list(map(self.of, node.operands)), self._new(node.results)
            self._build.append(Node(node.op, operands, results, self._fields[field]))

    def _moved(self, node: Node) -> None:
        build, op, y, operands = self._build, node.op, node.result, list(node.operands)
        operands[MOVED[op]] = map(self.of, operands[MOVED[op]])
        if op is ir.VARY:
            self._tangents.setdefault(y, operands[0])
        elif op is graph.WINDOW:
            self._tangents[y] = build.window(operands[0], operands[1], y.shape, node.detail)
        elif op in (graph.UPDATE, ir.ADD_AT):
            self._tangents[y] = build.write(op, operands[0], operands[1], operands[2], node.detail)
        else:
            self._tangents[y] = build.pure(op, operands, build.fresh(y.shape), node.detail)

    def _by_rule(self, node: Node) -> None:
        """The shares are linear in the adjoint, so their pullback to it is the tangent."""
        build, (_, taken, given) = self._build, rules.differentiable(node)
        wanted = [k for k in taken[node.op is table.where :] if node.operands[k] in self._active]
        h, start = node.results[given], len(build.block.nodes)
        adjoint = build.append(Node(ir.VARY, [build.zeros(h.shape)], [build.fresh(h.shape)])).result
        shares = self._inline(rules.shares(node, wanted), [adjoint, h, *node.operands])
        seeds = [(x, self.of(node.operands[k])) for k, x in zip(wanted, shares, strict=True)]
        nodes = build.block.nodes[start + 1 :]
        (self._tangents[h],), _ = differentiate(build, self._inline, nodes, [adjoint], seeds)
