"""Follow the dependencies of a structured program: to drop what is unused, and to find the products
of the chain rule that may be plain ones.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from microbp.compiler.ir import graph
from microbp.compiler.ir import structured as ir
from microbp.compiler.ir.graph import Form
from microbp.compiler.ir.structured import Block, Node, Value
from microbp.compiler.passes import nan_checks
from microbp.engine import table
from microbp.engine.op import chain
from microbp.ops import matmul as products

_PLAIN = {chain: table.multiply, products.chain_matmul: products.matmul}


def reached(starts: Iterable[Any], edges: Mapping[Any, list[Any]]) -> set[Any]:
    found = set(starts)
    waiting = list(found)
    while waiting:
        for x in edges.get(waiting.pop(), ()):
            if x not in found:
                found.add(x)
                waiting.append(x)
    return found


def flows(node: Node) -> Iterator[tuple[Any, Any]]:
    """Pairs of values or fields, of which the second is computed from the first's numbers."""
    if node.op is ir.REPEAT:
        (body,) = node.blocks
        for first, now, after, last in list(
            zip(node.operands, body.parameters, body.results, node.results, strict=True)
        )[1:]:
            yield from ((first, now), (after, now), (now, last))
    elif node.op is ir.BRANCH:
        for side in node.blocks:
            yield from zip(side.results, node.results, strict=True)
    else:
        sources = [node.detail] if node.op is ir.LOAD else node.operands
        targets = [node.detail] if node.op is ir.SAVE else node.results
        yield from ((x, y) for x in sources for y in targets)


def _controls(node: Node) -> list[Value]:
    """The values that decide which of a node's blocks run, and how often."""
    return [node.operands[0], *(node.blocks[0].results[:1] if node.op is ir.REPEAT else ())]


def prune(program: Block) -> None:
    """Drop the unused nodes, states, results and fields, and the nodes that only mark a value."""
    same: dict[Value, Value] = {}
    for node in ir.walk(program.nodes):
        if node.op in (ir.VARY, graph.STOP):
            node.op, x = table.copy, same.get(node.operands[0], node.operands[0])
            if not x.is_integer and not ir.is_view(ir.unshaped(x)):
                same[node.result] = x
        elif node.op is graph.WINDOW and node.operands[0] in same:
            node.operands[0] = ir.unshaped(same[node.operands[0]])
    ir.substitute(program, same)

    needs: dict[Any, list[Any]] = defaultdict(list)
    kept = []

    def link(block: Block, owner: Node | None) -> None:
        for node in block.nodes:
            needs[node] += [owner, *(_controls(node) if node.blocks else node.operands)]
            for y in node.results:
                needs[y].append(node)
            for x, y in flows(node) if node.blocks else ():
                needs[y].append(x)
            if node.op is ir.LOAD:
                needs[node] += [node.detail, node.detail.tape]
            elif node.op in (ir.SAVE, ir.PUSH, ir.POP, ir.RESET):
                needs[node.detail].append(node)
            if node.is_kept:
                kept.append(node)
            for inner in node.blocks:
                link(inner, node)

    link(program, None)
    _sweep(program, reached(kept, needs))


def _sweep(block: Block, live: set[Any]) -> None:
    block.nodes = [node for node in block.nodes if node in live]
    for node in block.nodes:
        if node.op is ir.PUSH:
            node.detail.fields = [x for x in node.detail.fields if x in live]
        elif node.blocks:
            columns = node.blocks[0].parameters or node.results
            used = [
                k for k, x in enumerate(columns) if x in live or (node.op is ir.REPEAT and not k)
            ]
            node.results = [node.results[k] for k in used]
            if node.op is ir.REPEAT:
                node.operands = [node.operands[k] for k in used]
                node.blocks[0].parameters = [columns[k] for k in used]
            for inner in node.blocks:
                inner.results = [inner.results[k] for k in used]
                _sweep(inner, live)


def use_plain_products(program: Block) -> set[Value]:
    """Drop the zero rule where a NaN would show in an output. Return what it could then reach."""
    after, before, watched = defaultdict(list), defaultdict(list), []
    for node in ir.walk(program.nodes):
        for x, y in flows(node):
            after[x].append(y)
            before[y].append(x)
        if node.blocks:
            watched += _controls(node)
        elif node.op is table.where:
            watched.append(node.operands[0])
        elif (
            node.op is graph.LOOP
            or any(y.is_integer for y in node.results)
            or nan_checks.swallows(Form(node.op, (), node.detail))
        ):
            watched += node.operands
    careful, plain = reached(watched, before), []
    for node in ir.walk(program.nodes):
        if node.op in _PLAIN and node.result not in careful:
            node.op = _PLAIN[node.op]
            plain.append(node.result)
    return reached(plain, after)
