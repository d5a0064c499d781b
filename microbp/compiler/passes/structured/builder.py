"""Write the nodes of a structured program.

Constants are folded, equal nodes merged, and windows of windows composed. Work that does not change
from round to round goes before its loop. A float that is known to be whole gets an integer twin,
for use as an index.
"""

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from microbp.compiler.ir import graph, strided
from microbp.compiler.ir import structured as ir
from microbp.compiler.ir.strided import Window
from microbp.compiler.ir.structured import Block, Failure, Node, Value
from microbp.compiler.passes.structured import integers
from microbp.engine import table
from microbp.engine.op import Op, chain
from microbp.ops import elementwise
from microbp.ops.shape import Shape

_COMPARISONS = {table.less, table.less_equal, table.greater, table.greater_equal}
_COMPARISONS |= {table.equal, table.not_equal}
_ROUNDINGS = {elementwise.floor, elementwise.ceil, elementwise.trunc, elementwise.rint}
_TABLE = {op for op in vars(table).values() if isinstance(op, Op)}
_UNHOISTED = {graph.GATHER, graph.SPREAD}  # a guard before them may be what makes them safe


class _Scope(NamedTuple):
    block: Block
    is_loop: bool
    known: dict[Hashable, Value]


class Builder:
    def __init__(self) -> None:
        self.top = Block()
        self._scopes = [_Scope(self.top, False, {})]
        self._constants: dict[Hashable, Value] = {}
        self._twins: dict[Value, Value] = {}
        self._ranges = integers.Ranges()

    @property
    def depth(self) -> int:
        return len(self._scopes) - 1

    @property
    def block(self) -> Block:
        return self._scopes[-1].block

    def constant(self, x: Any) -> Value:
        key = (x.shape, id(x)) if isinstance(x, np.ndarray) else repr(x)
        if key not in self._constants:
            self._constants[key] = ir.constant(x)
        return self._constants[key]

    def zeros(self, shape: Shape) -> Value:
        return self.constant(np.broadcast_to(0.0, shape) if shape else 0.0)

    def fresh(self, shape: Shape = (), is_integer: bool = False) -> Value:
        return Value(shape, is_integer, self.depth)

    def append(self, node: Node) -> Node:
        """Add a node just here."""
        self.block.nodes.append(node)
        return node

    def pure(
        self,
        op: Op,
        operands: Sequence[Value],
        result: Value,
        detail: Hashable = None,
        failure: Failure | None = None,
    ) -> Value:
        """Add a node whose one result depends on its operands alone, unless there is such a one."""
        key = op, result.shape, result.is_integer, detail, *operands
        for scope in self._scopes:
            if key in scope.known:
                return scope.known[key]
        depth = self.depth
        if failure is None and op not in _UNHOISTED:
            lowest = max(x.depth for x in operands)
            # Only what is cheap, and cannot raise, may run although its branch is not taken.
            is_light = not result.shape and (op in _TABLE or op.native or result.is_integer)
            is_light = is_light and not any(x.shape for x in operands)
            for level in range(self.depth, lowest, -1):
                if self._scopes[level].is_loop:
                    depth = level - 1
                elif not (is_light or op is graph.WINDOW):
                    break
        scope, result.depth = self._scopes[depth], depth
        scope.block.nodes.append(Node(op, list(operands), [result], detail, failure=failure))
        scope.known[key] = result
        return result

    def forget(self, nodes: Sequence[Node]) -> None:
        """Merge no new node with these, which have been taken out of the present block."""
        known, gone = self._scopes[-1].known, set(nodes)
        for key in [key for key, x in known.items() if x.node in gone]:
            del known[key]

    @contextmanager
    def inside(self, is_loop: bool) -> Iterator[Block]:
        """Write a new block."""
        self._scopes.append(_Scope(Block(), is_loop, {}))
        try:
            yield self.block
        finally:
            self._scopes.pop()

    # Control flow

    def branch(self, condition: Value, sides: Sequence[Block]) -> list[Value]:
        """The results of two blocks that were written `inside`."""
        node, found = Node(ir.BRANCH, [condition], [], blocks=tuple(sides)), []
        pairs = list(zip(*(side.results for side in sides), strict=True))
        for side in sides:
            side.results = []
        for pair in pairs:
            if pair[0] is pair[1]:
                found.append(pair[0])
                continue
            result, pair = self._either(*pair)
            result.node = node
            node.results.append(result)
            found.append(result)
            for side, x in zip(sides, pair, strict=True):
                side.results.append(x)
        self.append(node)
        return found

    def _either(self, x: Value, y: Value) -> tuple[Value, tuple[Value, Value]]:
        """A value that can be either, and the two as they enter it."""
        first, second = self.native_integer(x), self.native_integer(y)
        if first is None or second is None:
            return self.fresh(x.shape), (x, y)
        result = self.fresh(is_integer=True)
        result.low, result.high = min(first.low, second.low), max(first.high, second.high)
        return result, (first, second)

    def loop(
        self,
        rounds: Value,
        firsts: Sequence[Value],
        body: Callable[[Value, list[Value]], Sequence[Value]],
    ) -> Node:
        """`body(counter, state)` writes a round. A state is an integer if its first value is."""
        with self.inside(is_loop=True) as block:
            counter = self.fresh(is_integer=True)
            self._ranges.add_counter(counter, rounds)
            state = [self.fresh(x.shape, x.is_integer) for x in firsts]
            block.parameters = [counter, *state]
            block.results = list(body(counter, state))
        done = self.fresh(is_integer=True)
        done.low, done.high = 0, max(rounds.high, 0)
        results = [done, *(self.fresh(x.shape, x.is_integer) for x in firsts)]
        return self.append(Node(ir.REPEAT, [rounds, *firsts], results, blocks=(block,)))

    def rounds_done(self, loop: Node) -> Value:
        """Where possible, in a form that does not need the loop to run."""
        if ir.ends_early(loop):
            return loop.result
        return self.integer_op(table.maximum, loop.operands[0], 0)

    def guard(self, x: Value, expected: Value, failure: Failure) -> None:
        holds = self.elementwise(table.equal, x, expected)
        if not holds.constant:
            self.append(Node(graph.GUARD, [holds], [], failure=failure))

    # Integers

    def native_integer(self, x: Value) -> Value | None:
        if integers.is_whole(x.constant):
            return self.constant(int(x.constant))
        return x if x.is_integer else None

    def twin(self, x: Value) -> Value | None:
        """An integer that is known to equal x."""
        return self.native_integer(x) or self._twins.get(x)

    def integer(self, x: Value, failure: Failure) -> Value:
        if (twin := self.twin(x)) is not None:
            return twin
        result = self.fresh(is_integer=True)
        result.low, result.high = 1 - ir.LAST_EXACT, ir.LAST_EXACT - 1
        return self.pure(ir.TO_INTEGER, [x], result, failure=failure)

    def count(self, most: Value) -> Value:
        """The most rounds of a loop, as an integer."""
        if (twin := self.twin(most)) is not None:
            return twin
        if most.constant is not None:
            return self.constant(int(min(integers.rounds_of(most.constant), ir.ENDLESS)))
        if node := most.made_by(table.where):
            condition, *choices = node.operands
            return self.elementwise(table.where, condition, *map(self.count, choices))
        zero, endless = self.constant(0.0), self.constant(float(ir.ENDLESS))
        clipped = self.elementwise(table.minimum, self.elementwise(elementwise.ceil, most), endless)
        is_positive = self.elementwise(table.greater, most, zero)
        result = self.fresh(is_integer=True)
        result.low, result.high = 0, ir.ENDLESS
        whole = self.elementwise(table.where, is_positive, clipped, zero)
        return self.pure(ir.TO_INTEGER, [whole], result)

    def integer_op(self, op: Op, *operands: Value | int, failure: Failure | None = None) -> Value:
        """Exact arithmetic. Without a `failure`, the result must be known to fit."""
        values = [self.constant(x) if isinstance(x, int) else x for x in operands]
        x, y = values[0], values[-1]
        is_undefined = op in integers.DIVISIONS and integers.may_be_zero(y)
        if (same := _unchanged(op, x, y)) is not None:
            return same
        low, high = self._ranges.of(op, values)
        may_fail = is_undefined or low < -ir.WIDEST or high > ir.WIDEST
        if not may_fail and all(x.constant is not None for x in values):
            return self.constant(integers.ARITHMETIC[op](*(x.constant for x in values)))
        result = self.fresh(is_integer=True)
        result.low, result.high = (min(max(end, result.low), result.high) for end in (low, high))
        result = self.pure(op, values, result, failure=failure if may_fail else None)
        self._ranges.remember(result, op, values)
        return result

    def within(self, i: Value, n: Value, failure: Failure) -> Value:
        """i, once it is known to lie from 0 to below n."""
        if i.low >= 0 and i.high < n.low:
            return i
        result = self.fresh(is_integer=True)
        result.low = max(i.low, 0)
        result.high = max(result.low, min(i.high, n.high - 1))
        return self.pure(ir.WITHIN, [i, n], result, failure=failure)

    # Elementwise ops

    def elementwise(self, op: Op, *operands: Value) -> Value:
        if any(x.shape for x in operands):
            shape = np.broadcast_shapes(*(x.shape for x in operands))
            return self._on_arrays(op, operands, shape)
        if op is table.copy:
            return operands[0]
        if op is table.where:
            return self._where(*operands)
        if op in _TABLE and all(x.constant is not None for x in operands):
            exact = op in ir.CONDITIONS
            h = op(*(x.constant if exact else float(x.constant) for x in operands))
            return self.constant(int(h) if exact else float(h))
        if op in ir.CONDITIONS:
            return self._condition(op, operands)
        if (simpler := self._simpler(op, operands, ())) is not None:
            return simpler
        result = self.pure(op, operands, self.fresh())
        twins = [twin for x in operands if (twin := self.twin(x))]
        if len(twins) == len(operands) and (twin := self._twin_of(op, twins)):
            self._twins[result] = twin
        return result

    def _twin_of(self, op: Op, twins: list[Value]) -> Value | None:
        if max(max(-x.low, x.high) for x in twins) > ir.LAST_EXACT:
            return None
        if op in _ROUNDINGS or op.native == "trunc":
            return twins[0]
        if op not in integers.ARITHMETIC:
            return None
        if op in integers.DIVISIONS and integers.may_be_zero(twins[1]):
            return None
        is_exact = max(map(abs, self._ranges.of(op, twins))) <= ir.LAST_EXACT
        return self.integer_op(op, *twins) if is_exact else None

    def _on_arrays(self, op: Op, operands: Sequence[Value], shape: Shape) -> Value:
        simpler = self._simpler(op, operands, shape)
        return simpler or self.pure(op, operands, self.fresh(shape))

    def _simpler(self, op: Op, operands: Sequence[Value], shape: Shape) -> Value | None:
        """A cheaper form of a product, with the same value at ∞ and NaN too."""
        if op is not chain and op is not table.multiply:
            return None
        for x, y in (operands, operands[::-1]):
            factor = ir.uniform(y)
            if factor == 1 and x.shape == shape and not x.is_integer:
                return x
            if op is chain and factor == 0:
                return self.zeros(shape)
            if op is chain and factor is not None and math.isfinite(factor):
                return self.elementwise(table.multiply, x, y)
        return None

    def _condition(self, op: Op, operands: Sequence[Value]) -> Value:
        twins = [twin for x in operands if (twin := self.twin(x))]
        if op in _COMPARISONS and len(twins) == 2:
            operands = x, y = twins
            if (outcome := integers.decided(op, x, y)) is not None:
                return self.constant(int(outcome))
            is_itself = (op, y.constant) in ((table.not_equal, 0), (table.equal, 1))
            if is_itself and x.low >= 0 and x.high <= 1:
                return x
        result = self.fresh(is_integer=True)
        result.low, result.high = 0, 1
        return self.pure(op, operands, result)

    def _where(self, condition: Value, x: Value, y: Value) -> Value:
        if x is y or condition.constant is not None:
            return x if condition.constant else y
        if node := condition.made_by(table.logical_not):
            return self._where(node.operands[0], y, x)
        node = condition.made_by(table.equal)
        if node and node.operands[0].is_integer and node.operands[1].constant == 0:
            return self._where(node.operands[0], y, x)
        result, choices = self._either(x, y)
        result = self.pure(table.where, [condition, *choices], result)
        first, second = self.twin(x), self.twin(y)
        if first and second and not result.is_integer:
            self._twins[result] = self._where(condition, first, second)
        return result

    # Arrays. An offset is an integer that is known to keep its window inside the array.

    def window(self, x: Value, offset: Value | int, shape: Shape, strides: Shape) -> Value:
        start = self.constant(offset) if isinstance(offset, int) else offset
        strides = tuple(s if n > 1 else 0 for n, s in zip(shape, strides, strict=True))
        if shape == x.shape and strides == strided.contiguous(shape).strides:
            return x
        if (number := ir.uniform(x)) is not None:
            return self.constant(np.broadcast_to(number, shape) if shape else number)
        if not shape and x.constant is not None and start.constant is not None:
            return self.constant(float(x.constant.flat[start.constant]))
        if not shape and (stack := x.made_by(graph.STACK)) and start.constant is not None:
            part, rest = divmod(start.constant, x.size // x.shape[0])
            return self.window(stack.operands[part], rest, (), ())
        if not shape and (write := x.made_by(graph.UPDATE)) and write.operands[1] is start:
            entry = write.operands[2]
            if not entry.shape and not entry.is_integer:
                return entry
        if x.node and ir.is_view(x):
            return self._window_of_view(x.node, start, shape, strides)
        return self.pure(graph.WINDOW, [x, start], self.fresh(shape), strides)

    def _window_of_view(self, view: Node, start: Value, shape: Shape, strides: Shape) -> Value:
        (base, first), outer = view.operands, Window(0, view.result.shape, view.detail)
        if ir.is_in_rows(view):
            return self.window(base, self.integer_op(table.add, first, start), shape, strides)
        if start.constant is not None:
            if found := strided.within(outer, Window(start.constant, shape, strides)):
                return self.window(
                    base, self.integer_op(table.add, first, found.offset), *found[1:]
                )
        elif len(outer.shape) == 1 or not shape:
            for n, stride in zip(outer.shape[::-1], outer.strides[::-1], strict=True):
                digit = self.integer_op(elementwise.remainder, start, n)
                start = self.integer_op(elementwise.floor_divide, start, n)
                step = self.integer_op(table.multiply, digit, stride)
                first = self.integer_op(table.add, first, step)
            return self.window(base, first, shape, tuple(s * outer.strides[0] for s in strides))
        dense = self.pure(table.copy, [view.result], self.fresh(outer.shape))
        return self.window(dense, start, shape, strides)

    def reshape(self, x: Value, shape: Shape) -> Value:
        return self.window(x, 0, shape, strided.contiguous(shape).strides)

    def broadcast(self, x: Value, shape: Shape) -> Value:
        return self.window(x, 0, shape, strided.contiguous(x.shape).broadcast(shape).strides)

    def write(self, op: Op, x: Value, offset: Value | int, part: Value, strides: Shape) -> Value:
        """`UPDATE` or `ADD_AT`."""
        start = self.constant(offset) if isinstance(offset, int) else offset
        strides = tuple(s if n > 1 else 0 for n, s in zip(part.shape, strides, strict=True))
        if op is ir.ADD_AT and ir.uniform(part) == 0:
            return x
        if part.size == x.size and strides == strided.contiguous(part.shape).strides:
            if op is graph.UPDATE or ir.uniform(x) == 0:
                return self.reshape(part, x.shape)
            if not x.shape:
                return self.elementwise(table.add, x, self.reshape(part, ()))
        return self.append(Node(op, [x, start, part], [self.fresh(x.shape)], strides)).result


def _unchanged(op: Op, x: Value, y: Value) -> Value | None:
    """The operand that an op on integers gives back, if there is one."""
    if op is elementwise.remainder:
        return x if x.low >= 0 and x.high < y.low else None
    if op in (table.subtract, elementwise.floor_divide):
        return x if y.constant == (op is not table.subtract) else None
    for kept, other in ((x, y), (y, x)):
        if (
            (op is table.add and other.constant == 0)
            or (op is table.multiply and (other.constant == 1 or kept.constant == 0))
            or (op is table.maximum and kept.low >= other.high)
            or (op is table.minimum and kept.high <= other.low)
            or (op is table.absolute and kept.low >= 0)
        ):
            return kept
    return None
