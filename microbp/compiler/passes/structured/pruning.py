"""Follow the dependencies of a structured program: to drop what is unused, and to find the products
of the chain rule that may be plain ones.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from microbp.compiler.ir import graph
from microbp.compiler.ir import structured as ir
from microbp.compiler.ir.graph import Form
from microbp.compiler.ir.status import SAW_NAN
from microbp.compiler.ir.structured import Block, Failure, Node, Value
from microbp.compiler.passes import nan_checks
from microbp.engine import table
from microbp.engine.op import chain
from microbp.ops import matmul as products
from microbp.ops import shape as moves

_MOST_TESTED = 64  # entries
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


def use_plain_products(program: Block) -> None:
    """Drop the zero rule, and ask for the version that has it wherever a NaN may have come of that.

    Outputs are tested, and so are small values that could hide a NaN. What leads to a large one
    keeps the rule.
    """
    after, before = defaultdict(list), defaultdict(list)
    large: list[Value] = []
    for node in ir.walk(program.nodes):
        for x, y in flows(node):
            after[x].append(y)
            before[y].append(x)
        large += (x for x in _hiding_nan(node) if x.size > _MOST_TESTED or node.op is graph.LOOP)
    careful, plain = reached(large, before), []
    for node in ir.walk(program.nodes):
        if node.op in _PLAIN and node.result not in careful:
            node.op = _PLAIN[node.op]
            plain.append(node.result)
    for node in ir.walk(program.nodes):  # a NaN gets no further than its test
        for x in _hiding_nan(node):
            after[x] = [y for y in after[x] if y not in node.results]
    _add_tests(program, reached(plain, after))


def _hiding_nan(node: Node) -> list[Value]:
    """The operands in which a NaN may make a result wrong, and yet no NaN."""
    if node.blocks:
        return _controls(node)[:1]
    if node.op is table.where:
        return node.operands[:1]
    is_whole = node.op is graph.LOOP or any(y.is_integer for y in node.results)
    return node.operands if is_whole or nan_checks.swallows(Form(node.op, (), node.detail)) else []


def _add_tests(block: Block, suspects: set[Value]) -> None:
    nodes, block.nodes, suspects = block.nodes, [], set(suspects)
    for node in nodes:
        for x in node.operands[:1] if node.op is ir.OUTPUT else _hiding_nan(node):
            if x in suspects:
                suspects.remove(x)
                block.nodes += _test(x)
        for inner in node.blocks:
            _add_tests(inner, suspects)
            if node.op is ir.REPEAT and inner.results[0] in suspects:
                inner.nodes += _test(inner.results[0])
        block.nodes.append(node)


def _test(x: Value) -> list[Node]:
    total, holds = Value() if x.shape else x, Value(is_integer=True)
    summing = [Node(moves.total, [x], [total], tuple(range(len(x.shape))))] if x.shape else []
    guard = Node(graph.GUARD, [holds], [], failure=Failure(status=SAW_NAN))
    return [*summing, Node(table.equal, [total, total], [holds]), guard]
