"""Put innermost loops in a form that LLVM can vectorise.

The reverse of a stencil adds to `a[i - 1]`, `a[i]` and `a[i + 1]`, so each round waits for the
stores of the one before. Here those entries travel from round to round as single numbers, and each
is loaded once and stored once. The additions and their order stay the same.
"""

from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

from microbp.compiler.ir import graph
from microbp.compiler.ir import structured as ir
from microbp.compiler.ir.structured import Block, Node, Value
from microbp.compiler.passes.structured.integers import Linear, Ranges
from microbp.engine import table

_WIDEST = 8  # entries


def _is_simple(loop: Node) -> bool:
    """Whether it has a known length, and does the same work on single numbers in every round."""
    return not ir.ends_early(loop) and not any(
        node.blocks
        or node.is_kept
        or (node.op not in (graph.UPDATE, ir.ADD_AT) and any(y.shape for y in node.results))
        for node in loop.blocks[0].nodes
    )


def loosen_sums(backward_loops: Iterable[Node]) -> None:
    """Let the adjoint of a number that every round reads be summed in several lanes."""
    for loop in filter(_is_simple, backward_loops):
        (body,) = loop.blocks
        uses = Counter([*body.results, *(x for node in body.nodes for x in node.operands)])
        sums = {x: node for node in body.nodes if node.op is table.add for x in node.operands}
        for x, total in zip(body.parameters[1:], body.results[1:], strict=True):
            additions = []
            while x is not total and uses[x] == 1 and x in sums:
                additions.append(sums[x])
                x = sums[x].result
            if x is total and uses[x] == 1 and not x.shape and not x.is_integer:
                for node in additions:
                    node.detail = ir.IN_ANY_ORDER


class _Stencil(NamedTuple):
    """The accesses to an array, each at `start + pace * counter` plus a constant."""

    state: int
    start: Linear
    pace: int
    accesses: dict[Node, int]


def carry_stencils(block: Block) -> None:
    nodes = []
    for node in block.nodes:
        for inner in node.blocks:
            carry_stencils(inner)
        stencils = _stencils(node) if node.op is ir.REPEAT and _is_simple(node) else []
        nodes += _carrying(node, stencils) if stencils else [node]
    block.nodes = nodes


def _stencils(loop: Node) -> list[_Stencil]:
    (body,), ranges = loop.blocks, Ranges()
    counter, own = body.parameters[0], {*body.parameters}
    for node in body.nodes:
        own.update(node.results)
        if node.op.elementwise and node.result.is_integer:
            ranges.remember(node.result, node.op, node.operands)
    found = []
    for state in range(1, len(body.parameters)):
        if not (accesses := _accesses(body, state)):
            continue
        forms = [dict(ranges.form(node.operands[1])) for node in accesses]
        shifts = {node: form.pop(None, 0) for node, form in zip(accesses, forms, strict=True)}
        is_even = all(form == forms[0] for form in forms)
        pace, written = forms[0].pop(counter, 0), {k for x, k in shifts.items() if x.result.shape}
        is_narrow = max(shifts.values()) - min(shifts.values()) < _WIDEST
        if (
            is_even
            and is_narrow
            and abs(pace) == 1
            and len(written) > 1
            and own.isdisjoint(forms[0])
        ):
            found.append(_Stencil(state, forms[0], pace, shifts))
    return found


def _accesses(body: Block, state: int) -> list[Node]:
    """The reads and writes of single entries that a state goes through, if that is all it does."""
    old: set[Any] = set()
    now, found = body.parameters[state], []
    if not now.shape:
        return []
    for node in body.nodes:
        if not old.isdisjoint(node.operands) or now in node.operands[1:]:
            return []
        if now in node.operands:
            if node.op not in (graph.WINDOW, graph.UPDATE, ir.ADD_AT) or node.detail:
                return []
            found.append(node)
            if node.result.shape:
                old.add(now)
                now = node.result
    is_alone = old.isdisjoint(body.results) and body.results.count(now) == 1
    return found if is_alone and now is body.results[state] else []


def _integer(nodes: list[Node], form: Linear) -> Value:
    total = ir.constant(form.get(None, 0))
    for x, factor in form.items():
        if x is not None:
            nodes.append(Node(table.multiply, [x, ir.constant(factor)], [Value(is_integer=True)]))
            nodes.append(Node(table.add, [total, nodes[-1].result], [Value(is_integer=True)]))
            total = nodes[-1].result
    return total


def _read(nodes: list[Node], x: Value, at: Linear) -> Value:
    if (number := ir.uniform(x)) is not None:
        return ir.constant(number)
    nodes.append(Node(graph.WINDOW, [x, _integer(nodes, at)], [Value()], ()))
    return nodes[-1].result


def _write(nodes: list[Node], x: Value, at: Linear, entry: Value) -> Value:
    nodes.append(Node(graph.UPDATE, [x, _integer(nodes, at), entry], [x.like()], ()))
    return nodes[-1].result


def _carrying(loop: Node, stencils: list[_Stencil]) -> list[Node]:
    """A branch, since the first entries may be read only if there is a round."""
    (body,), lasts, firsts = loop.blocks, loop.results, list(loop.operands)
    rounds, counter = firsts[0], body.parameters[0]
    results = [x.like() for x in lasts]
    before: list[Node] = []
    after: list[Node] = []
    carried = []
    for state, start, pace, accesses in stencils:
        *held, leading = range(min(accesses.values()), max(accesses.values()) + 1)[::pace]
        array, nodes = body.parameters[state], list[Node]()
        cells = {k: Value() for k in held}
        body.parameters += cells.values()
        loop.operands += [_read(before, firsts[state], start | {None: k}) for k in held]
        cells[leading] = _read(nodes, array, start | {counter: pace, None: leading})
        same = {}
        for node in body.nodes:
            if node not in accesses:
                nodes.append(node)
            elif node.op is graph.WINDOW:
                same[node.result] = cells[accesses[node]]
            else:
                operands = [cells[accesses[node]]] * (node.op is ir.ADD_AT) + node.operands[2:]
                op = table.add if node.op is ir.ADD_AT else table.copy
                nodes.append(Node(op, operands, [Value()]))
                cells[accesses[node]] = nodes[-1].result
        at = start | {counter: pace, None: held[0]}
        body.nodes, body.results[state] = nodes, _write(nodes, array, at, cells[held[0]])
        body.results += [cells[k + pace] for k in held]
        ir.substitute(body, same)
        carried.append((state, [(start | {None: k}, pace, Value()) for k in held]))
    ends = [x for _, cells in carried for *_, x in cells]
    inner = Node(ir.REPEAT, loop.operands, [*results, *ends], blocks=(body,))
    for state, cells_left in carried:
        for at, pace, x in cells_left:
            results[state] = _write(after, results[state], at | {inner.result: pace}, x)
    sides = (
        Block([], [*before, inner, *after], results),
        Block([], [], [ir.constant(0), *firsts[1:]]),
    )
    has_rounds = Node(table.greater, [rounds, ir.constant(0)], [Value(is_integer=True)])
    return [has_rounds, Node(ir.BRANCH, [has_rounds.result], lasts, blocks=sides)]
