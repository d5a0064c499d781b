"""Bound the tapes of a long loop, by running it in stretches.

A stretch ends when its frames pass a limit. The first one stays on the tapes. Each later one starts
with a checkpoint of the state, and keeps nothing else; the reverse sweep runs it again from
there. A short loop thus pays nothing. The limit grows with the checkpoints, so that memory goes as
the square root of the rounds. Every operation is the same as without, and so is every bit.
"""

from collections.abc import Sequence

from microbp.compiler.ir import structured as ir
from microbp.compiler.ir.structured import Block, Node, Tape, Value
from microbp.compiler.passes.structured.reverse import Reversal
from microbp.engine import table
from microbp.engine.op import Op
from microbp.ops.elementwise import floor_divide

MOST_TAPED = 2**21  # numbers in a stretch: 16 MB


def keep_checkpoints(program: Block, reversals: Sequence[Reversal]) -> None:
    """For a pruned program, with the inner loops listed first."""
    homes = {
        node: block
        for block in (program, *(inner for node in ir.walk(program.nodes) for inner in node.blocks))
        for node in block.nodes
    }
    for forward, backward in reversals:
        if forward in homes and backward in homes and _needs_checkpoints(forward, backward):
            home, other = homes[forward], homes[backward]
            stretches = _Stretches(forward, backward, _out_of_sight(forward, other, homes))
            for block, old, new in (
                (other, backward, stretches.backward),
                (home, forward, stretches.forward),
            ):
                place = block.nodes.index(old)
                block.nodes[place : place + 1] = new()


def _tapes(loop: Node, op: Op) -> dict[Tape, None]:
    return {node.detail: None for node in ir.walk([loop]) if node.op is op}


def _most_taped(nodes: Sequence[Node], tapes: dict[Tape, None]) -> float:
    total = 0.0
    for node in nodes:
        inner = max((_most_taped(block.nodes, tapes) for block in node.blocks), default=0)
        total += inner * (node.operands[0].high if node.op is ir.REPEAT else 1)
        total += node.detail.frame if node.op is ir.PUSH and node.detail in tapes else 0
    return total


def _growing(loop: Node) -> dict[Tape, None]:
    popped = _tapes(loop, ir.POP)
    return {tape: None for tape in _tapes(loop, ir.PUSH) if tape not in popped}


def _needs_checkpoints(forward: Node, backward: Node) -> bool:
    """A loop that shares its tapes with loops other than its reversal cannot be run again."""
    growing = _growing(forward)
    is_closed = (
        _tapes(forward, ir.POP).keys() <= _tapes(forward, ir.PUSH).keys()
        and growing.keys() <= _tapes(backward, ir.POP).keys()
        and not _growing(backward)
    )
    return is_closed and _most_taped([forward], growing) > MOST_TAPED


def _out_of_sight(forward: Node, backward_home: Block, homes: dict[Node, Block]) -> list[Value]:
    """What the forward loop uses from outside, and is gone by the time of the backward one."""
    visible: set[Value] = set()
    owners = {block: node for node in homes for block in node.blocks}
    block: Block | None = backward_home
    while block is not None:
        visible.update(block.parameters, *(node.results for node in block.nodes))
        block = homes[owners[block]] if block in owners else None
    return [x for x in ir.captured(forward.blocks) if x not in visible]


def _integer(low: int = 0, high: int = ir.ENDLESS) -> Value:
    x = Value(is_integer=True)
    x.low, x.high = low, high
    return x


class _Nodes(list[Node]):
    """The nodes of a block under construction."""

    def integer(self, op: Op, *operands: Value | int, detail: object = None) -> Value:
        values = [ir.constant(x) if isinstance(x, int) else x for x in operands]
        result = _integer(0, 1) if op in ir.CONDITIONS else _integer()
        self.append(Node(op, values, [result], detail))
        return result

    def sum(self, terms: Sequence[Value]) -> Value:
        total = ir.constant(0)
        for term in terms:
            total = self.integer(table.add, total, term)
        return total

    def only_if(self, condition: Value, nodes: list[Node], results: Sequence[Value] = ()) -> Node:
        """The results are integers, which are 0 otherwise."""
        sides = Block([], nodes, list(results)), Block([], [], [ir.constant(0)] * len(results))
        self.append(Node(ir.BRANCH, [condition], [x.like() for x in results], blocks=sides))
        return self[-1]


def _count_from(start: Value, loop: Node) -> None:
    """Let a loop's counter go on from where an earlier stretch has left it."""
    (body,) = loop.blocks
    counter, body.parameters[0] = body.parameters[0], body.parameters[0].like()
    body.nodes.insert(0, Node(table.add, [start, body.parameters[0]], [counter]))


class _Stretches:
    def __init__(self, forward: Node, backward: Node, invariants: list[Value]) -> None:
        self._forward, self._backward, self._invariants = forward, backward, invariants
        self._checkpoints, self._ledger = Tape(), Tape()
        saved = [_integer(), *forward.blocks[0].parameters[1:], *invariants]
        self._fields = list(map(self._checkpoints.add_field, saved))
        self._count = self._ledger.add_field(_integer())

    def forward(self) -> list[Node]:
        loop, tapes = self._forward, list(_growing(self._forward))
        (body,), (rounds, *firsts), lasts = loop.blocks, loop.operands, loop.results
        stretch, start, state = _integer(), _integer(), [x.like() for x in lasts[1:]]
        before, nodes, end, zero = _Nodes(), _Nodes(), _Nodes(), ir.constant(0)
        floor = before.integer(ir.TOP, detail=self._checkpoints)

        saved = zip([start, *state, *self._invariants], self._fields, strict=True)
        saves = [Node(ir.SAVE, [x], [], field) for x, field in saved]
        is_later = nodes.integer(table.greater, stretch, 0)
        nodes.only_if(is_later, [Node(ir.PUSH, [], [], self._checkpoints), *saves])
        tops = [nodes.integer(ir.TOP, detail=tape) for tape in tapes]
        bottom = nodes.sum(tops)
        kept = nodes.integer(table.subtract, nodes.integer(ir.TOP, detail=self._checkpoints), floor)
        least = max(MOST_TAPED, sum(x.size for x in state))
        limit = nodes.integer(table.maximum, nodes.integer(floor_divide, kept, 2), least)

        # A later stretch drops each round's frames at once, and only counts them.
        _count_from(start, loop)
        dropped = _integer()
        level = end.sum([dropped, *(end.integer(ir.TOP, detail=tape) for tape in tapes)])
        used = end.integer(table.subtract, level, bottom)
        resets = [Node(ir.RESET, [x], [], tape) for x, tape in zip(tops, tapes, strict=True)]
        now_dropped = end.only_if(is_later, resets, [used]).result
        goes_on = end.integer(table.not_equal, body.results[0], 0)
        has_room = end.integer(table.logical_and, goes_on, end.integer(table.less, used, limit))
        body.nodes += end
        body.parameters += [dropped, _integer(0, 1)]
        body.results = [has_room, *body.results[1:], now_dropped, goes_on]

        left = nodes.integer(table.subtract, rounds, start)
        left.low, left.high = min(rounds.low, 0), rounds.high
        results = [*(x.like() for x in lasts), _integer(), _integer(0, 1)]
        nodes.append(Node(ir.REPEAT, [left, *state, zero, ir.constant(1)], results, blocks=(body,)))
        stop = nodes.integer(table.add, start, results[0])
        is_short = nodes.integer(table.less, stop, rounds)
        again = nodes.integer(table.logical_and, results[-1], is_short)
        block = Block([stretch, start, *state], nodes, [again, stop, *results[1:-2]])
        count = _integer()
        operands, outcome = [ir.constant(ir.ENDLESS), zero, *firsts], [count, *lasts]
        return [
            *before,
            Node(ir.REPEAT, operands, outcome, blocks=(block,)),
            Node(ir.PUSH, [], [], self._ledger),
            Node(ir.SAVE, [count], [], self._count),
        ]

    def backward(self) -> list[Node]:
        """This copies the forward loop, and so comes before that is changed."""
        loop, forward = self._backward, self._forward
        (rounds, *firsts), lasts = loop.operands, loop.results
        count, back, done = _integer(), _integer(), _integer()
        state, nodes = [x.like() for x in lasts[1:]], _Nodes()
        stop = nodes.integer(table.subtract, rounds, done)

        restoring = _Nodes([Node(ir.POP, [], [], self._checkpoints)])
        saved = [_integer(), *(x.like() for x in forward.results[1:] + self._invariants)]
        restoring += [Node(ir.LOAD, [], [x], f) for x, f in zip(saved, self._fields, strict=True)]
        states = len(forward.results)
        again = ir.cloned(forward, dict(zip(self._invariants, saved[states:], strict=True)))
        again.operands = [restoring.integer(table.subtract, stop, saved[0]), *saved[1:states]]
        again.operands[0].high = rounds.high
        _count_from(saved[0], again)
        restoring.append(again)
        is_later = nodes.integer(table.less, nodes.integer(table.add, back, 1), count)
        start = nodes.only_if(is_later, restoring, saved[:1]).result

        _count_from(done, loop)
        length, results = nodes.integer(table.subtract, stop, start), [x.like() for x in lasts]
        length.high = rounds.high
        nodes.append(Node(ir.REPEAT, [length, *state], results, blocks=loop.blocks))
        nexts = [ir.constant(1), nodes.integer(table.add, done, length), *results[1:]]
        block = Block([back, done, *state], nodes, nexts)
        return [
            Node(ir.POP, [], [], self._ledger),
            Node(ir.LOAD, [], [count], self._count),
            Node(
                ir.REPEAT, [count, ir.constant(0), *firsts], [_integer(), *lasts], blocks=(block,)
            ),
        ]
