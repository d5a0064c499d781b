"""What is known of a program's integers: their ranges, and which states of a loop they are.

A range spares an index its check, and an exact sum its test for overflow.
"""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

from microbp.compiler.ir import graph
from microbp.compiler.ir.control import EXACT, Branch, Region, Repeat
from microbp.compiler.ir.graph import Graph
from microbp.compiler.ir.structured import CONDITIONS, LAST_EXACT, Value
from microbp.engine import table
from microbp.engine.op import Op
from microbp.ops import elementwise

Range = tuple[int, int]
Linear = dict[Value | None, int]  # a factor for each value, and for None the constant term

# The ops that have a form for integers.
ARITHMETIC: dict[Op, Callable[..., int]] = {
    table.add: operator.add,
    table.subtract: operator.sub,
    table.multiply: operator.mul,
    table.negative: operator.neg,
    table.absolute: abs,
    table.maximum: max,
    table.minimum: min,
    elementwise.floor_divide: operator.floordiv,
    elementwise.remainder: operator.mod,
}
DIVISIONS = (elementwise.floor_divide, elementwise.remainder)


def is_whole(x: Any) -> bool:
    """Whether an integer can stand for a constant. None can for −0."""
    return type(x) is float and abs(x) <= LAST_EXACT and x.is_integer() and repr(x) != "-0.0"


def may_be_zero(x: Value) -> bool:
    return x.low <= 0 <= x.high


def _interval(op: Op, operands: Sequence[Value]) -> Range:
    x, y = operands[0], operands[-1]
    size = max(-x.low, x.high)
    if op is table.absolute:
        return 0, size
    if op is table.negative:
        return -x.high, -x.low
    if op is elementwise.remainder:
        return min(0, y.low + 1), max(0, y.high - 1)
    if op is elementwise.floor_divide and may_be_zero(y):
        return -size, size
    corners = [ARITHMETIC[op](a, b) for a in (x.low, x.high) for b in (y.low, y.high)]
    return min(corners), max(corners)


def _combined(x: Linear, factor: int, y: Linear) -> Linear:
    """x + factor · y."""
    terms = {key: x.get(key, 0) + factor * y.get(key, 0) for key in x | y}
    return {key: n for key, n in terms.items() if n}


class Ranges:
    """Keeps sums as linear forms, so that `i + 1 + j` is known to be small if `j < n - i - 1`."""

    def __init__(self) -> None:
        self._forms: dict[Value, Linear] = {}
        self._last: dict[Value, Linear] = {}  # the highest value of each counter

    def form(self, x: Value) -> Linear:
        return {None: x.constant} if x.constant is not None else self._forms.get(x, {x: 1})

    def add_counter(self, counter: Value, rounds: Value) -> None:
        counter.low, counter.high = 0, max(rounds.high - 1, 0)
        if (node := rounds.made_by(table.maximum)) and 0 in (x.constant for x in node.operands):
            rounds = node.operands[node.operands[0].constant == 0]  # there is a round, so it is > 0
        self._last[counter] = _combined(self.form(rounds), -1, {None: 1})

    def _linear(self, op: Op, operands: Sequence[Value]) -> Linear | None:
        x, y = operands[0], operands[-1]
        if op in (table.add, table.subtract):
            return _combined(self.form(x), 1 if op is table.add else -1, self.form(y))
        if op is table.negative:
            return _combined({}, -1, self.form(x))
        if op is table.multiply and (x.constant is not None or y.constant is not None):
            factor, other = (x, y) if x.constant is not None else (y, x)
            return _combined({}, factor.constant, self.form(other))
        return None

    def _highest(self, form: Linear) -> int:
        while rising := [x for x, n in form.items() if x in self._last and x and n > 0]:
            counter = max(rising, key=lambda x: x.depth)
            form = _combined(form | {counter: 0}, form[counter], self._last[counter])
        return sum(n * (1 if x is None else x.high if n > 0 else x.low) for x, n in form.items())

    def of(self, op: Op, operands: Sequence[Value]) -> Range:
        """The range of a result, were there no overflow."""
        low, high = _interval(op, operands)
        if (form := self._linear(op, operands)) is not None:
            low = max(low, -self._highest(_combined({}, -1, form)))
            high = min(high, self._highest(form))
        return low, max(low, high)

    def remember(self, result: Value, op: Op, operands: Sequence[Value]) -> None:
        if (form := self._linear(op, operands)) is not None:
            self._forms[result] = form


def decided(op: Op, x: Value, y: Value) -> bool | None:
    """The outcome of comparing two integers, if their ranges settle it."""
    if op in (table.equal, table.not_equal):
        return op is table.not_equal if x.high < y.low or y.high < x.low else None
    outcomes = {op.scalar(x.low, y.high), op.scalar(x.high, y.low)}
    return outcomes.pop() if len(outcomes) == 1 else None


class Wholeness:
    """Finds the results of regions that are integers in every round and on every path."""

    def __init__(self) -> None:
        self._known: dict[tuple[Graph, tuple[bool, ...]], list[bool]] = {}

    def of_region(self, region: Region, operands: Sequence[bool]) -> list[bool]:
        if isinstance(region, Branch):
            sides = (self._of_graph(x, *operands[1:]) for x in (region.then, region.otherwise))
            return list(map(all, zip(*sides, strict=True)))
        if not isinstance(region, Repeat):
            return [False] * len(region.wanted)
        states, invariants = list(operands[1 : 1 + region.states]), operands[1 + region.states :]
        while True:
            nexts = self._of_graph(region.body, True, *states, *invariants)[1:]
            still = list(map(all, zip(states, nexts, strict=True)))
            if still == states:
                return states
            states = still

    def _of_graph(self, body: Graph, *inputs: bool) -> list[bool]:
        if (body, inputs) not in self._known:
            self._known[body, inputs] = body.run(inputs, is_whole, self._step)
        return self._known[body, inputs]

    def _step(self, form: graph.Form, *operands: Any) -> Any:
        op = form.op
        if op is graph.REGION:
            return self.of_region(form.detail, operands)
        if op is graph.PICK:
            return bool(operands[0]) and operands[0][form.detail]
        if form.shape:
            return False
        if op in (table.where, table.copy, graph.STOP):
            return all(operands[op is table.where :])
        return form.detail is EXACT or op is graph.INDEX or op in CONDITIONS


def rounds_of(most: float) -> float:
    """How many counters lie below a number."""
    return 0 if not most > 0 else most if math.isinf(most) else math.ceil(most)
