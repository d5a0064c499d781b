"""The Python back end for programs with regions: generated source, and NumPy for the segments."""

from array import array
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from microbp.compiler.backends.kernel import Run
from microbp.compiler.backends.python import INLINE, define
from microbp.compiler.backends.threads import poll
from microbp.compiler.ir import graph
from microbp.compiler.ir import structured as ir
from microbp.compiler.ir.control import RegionFailed
from microbp.compiler.ir.foreign import GuardFailed
from microbp.compiler.ir.graph import Graph
from microbp.compiler.ir.imperative import (
    Argument,
    Body,
    Choice,
    Place,
    Read,
    Rounds,
    Segment,
    Slot,
    Step,
    Storage,
    Swap,
    Table,
    Write,
    work,
)
from microbp.compiler.ir.interpreter import Interpreter
from microbp.compiler.ir.status import DONE, GUARD_FAILED
from microbp.compiler.ir.structured import Field, Node, Tape, Value
from microbp.compiler.passes.structured.integers import ARITHMETIC, DIVISIONS
from microbp.compiler.passes.structured.lowering import Lowered, lower
from microbp.engine import table
from microbp.engine.op import chain, quietly
from microbp.ops.errors import Uncompilable

_BETWEEN_POLLS = 20_000  # operations


def build(program: Graph, nan_safe: bool, poll: Callable[[], None] = poll) -> Run:
    """`poll` is called now and then, and may raise. The zero rule is kept in either version."""
    generated = _Source(lower(program, True, lambda op: True), poll).function()

    @quietly
    def run(numbers: bytes, *buffers: Any) -> int:
        *arrays, count, divisor = buffers
        flat = [x.reshape(-1).data for x in (np.frombuffer(numbers), *arrays)]
        try:
            return int(generated(*flat, count, divisor))
        except GuardFailed:
            return GUARD_FAILED

    return run


def _buffer(size: int) -> memoryview:
    """Its entries are read as Python's floats, which are quicker than NumPy's."""
    return np.empty(size).data


def _opener(place: Place) -> Callable[[memoryview, int], Any]:
    shape, strides = place.shape, [8 * stride for stride in place.strides]
    if 0 in shape:
        return lambda memory, offset: np.empty(shape)
    return lambda memory, offset: np.ndarray(shape, float, memory, 8 * offset, strides)


def _store(adds: Sequence[bool], results: list[Any], *targets: Any) -> list[Any]:
    """Write the last results to the targets, and return the others."""
    count = len(results) - len(targets)
    for target, is_added, result in zip(targets, adds, results[count:], strict=True):
        if is_added:
            target += result
        else:
            target[...] = result
    return results[:count]


class _Source:
    def __init__(self, program: Lowered, poll: Callable[[], None]) -> None:
        self._program = program
        self._names: dict[str, Any] = {"inf": np.inf, "nan": np.nan, "poll": poll, "array": array}
        self._names |= {"buffer": _buffer, "RegionFailed": RegionFailed}
        self._variables: dict[object, str] = {}
        self._setup: list[str] = [f"fuel = {_BETWEEN_POLLS}"]
        self._lines: list[str] = []
        self._indent = ""

    def function(self) -> Callable[..., Any]:
        parameters = [f"a{k}" for k in range(self._program.arrays)]
        parameters += map(self._value, self._program.integers)
        self._steps(self._program.steps)
        try:
            lines = [*self._setup, *self._lines, f"return {DONE}"]
            return define(", ".join(parameters), lines, self._names)
        except SyntaxError:
            raise Uncompilable("its loops and branches are nested too deeply for Python") from None

    def _line(self, text: str) -> None:
        self._lines.append(self._indent + text)

    def _object(self, x: object) -> str:
        self._names[name := f"o{len(self._names)}"] = x
        return name

    def _value(self, x: Value) -> str:
        if x.constant is not None:
            return f"({x.constant if x.is_integer else float(x.constant)!r})"
        return self._variables.setdefault(x, f"v{len(self._variables)}")

    def _float(self, x: Value) -> str:
        return f"({self._value(x)} + 0.0)" if x.is_integer else self._value(x)

    def _like(self, x: Value, model: Value | Storage) -> str:
        return self._value(x) if getattr(model, "is_integer", False) else self._float(x)

    def _storage(self, x: Storage) -> str:
        """For a field, `name_all` holds those of all frames."""
        if isinstance(x, Argument):
            return f"a{x.position}"
        if x not in self._variables:
            name = self._variables[x] = f"s{len(self._variables)}"
            if isinstance(x, Slot):
                self._setup.append(f"{name} = buffer({x.size})")
            elif isinstance(x, Table):
                self._names[name] = np.ascontiguousarray(x.data).reshape(-1).data
            else:
                empty = "[]" if x.shape else "array('q')" if x.is_integer else "array('d')"
                self._setup.append(f"{name}_all = {empty}")
        return self._variables[x]

    def _assign(self, variables: Sequence[Value], values: Sequence[Value]) -> None:
        if variables:
            sources = (self._like(x, y) for x, y in zip(values, variables, strict=True))
            self._line(f"{', '.join(map(self._value, variables))} = {', '.join(sources)}")

    def _steps(self, steps: Sequence[Step]) -> None:
        for step in steps:
            match step:
                case Node():
                    self._node(step)
                case Read(result, Place(Field() as field)) if not field.shape:
                    self._line(f"{self._value(result)} = {self._storage(field)}_all.pop()")
                case Write(x, Place(Field() as field)) if not field.shape:
                    self._line(f"{self._storage(field)}_all.append({self._like(x, field)})")
                case Read(result, place):
                    self._line(f"{self._value(result)} = {self._entry(place)}")
                case Write(x, place, adds):
                    self._line(f"{self._entry(place)} {'+' * adds}= {self._float(x)}")
                case Swap(one, other):
                    names = self._storage(one), self._storage(other)
                    self._line("{0}, {1} = {1}, {0}".format(*names))
                case Segment():
                    self._segment(step)
                case Rounds():
                    self._rounds(step)
                case Choice(condition, sides, results):
                    for header, side in zip(
                        (f"if {self._value(condition)}:", "else:"), sides, strict=True
                    ):
                        self._block(header, side, results, side.results)

    def _entry(self, place: Place) -> str:
        return f"{self._storage(place.storage)}[{self._value(place.offset)}]"

    def _block(
        self, header: str, body: Body, variables: Sequence[Value], values: Sequence[Value]
    ) -> None:
        self._line(header)
        self._indent += " "
        start = len(self._lines)
        self._steps(body.steps)
        self._assign(variables, values)
        if len(self._lines) == start:
            self._line("pass")
        self._indent = self._indent[:-1]

    def _rounds(self, step: Rounds) -> None:
        (counter, *state), (goes_on, *nexts) = step.body.parameters, step.body.results
        self._assign(state, step.firsts)
        self._line(f"{self._value(counter)} = -1")
        if goes_on.constant is None:  # it may be a state, which is about to change
            state, nexts = [*state, Value(is_integer=goes_on.is_integer)], [*nexts, goes_on]
            goes_on = state[-1]
        self._block(
            f"for {self._value(counter)} in range({self._value(step.most)}):",
            step.body,
            state,
            nexts,
        )
        if not goes_on.constant:
            self._line(f" if not {self._value(goes_on)}: break")
        own_work = int(1 + work(step.body.steps, 0))
        polls = f"if (fuel := fuel - {{}}) < 0: poll(); fuel = {_BETWEEN_POLLS}"
        if is_long := work([step], np.inf) > _BETWEEN_POLLS:
            self._line(" " + polls.format(own_work))
        self._line(f"{self._value(step.results[0])} = {self._value(counter)} + 1")
        if not is_long:
            self._line(polls.format(f"{self._value(step.results[0])} * {own_work}"))
        self._assign(step.results[1:], state[: len(step.firsts)])

    def _segment(self, step: Segment) -> None:
        def opened(x: Value | Place) -> str:
            if isinstance(x, Value):
                return self._float(x)
            return (
                f"{self._object(_opener(x))}({self._storage(x.storage)}, {self._value(x.offset)})"
            )

        results = (
            f"{self._object(Interpreter(step.graph))}([{', '.join(map(opened, step.inputs))}])"
        )
        store = self._object(partial(_store, [x.adds for x in step.targets]))
        targets = "".join(f", {opened(x.place)}" for x in step.targets)
        self._line(f"[{', '.join(map(self._value, step.numbers))}] = {store}({results}{targets})")
        for x in step.numbers:
            self._line("{0} = {1}({0})".format(self._value(x), "int" if x.is_integer else "float"))

    def _fail_unless(self, condition: str, node: Node) -> None:
        if node.failure is not None:
            detail, status = node.failure
            end = (
                f"raise RegionFailed({self._object(detail)})"
                if status is None
                else f"return {status}"
            )
            self._line(f"if not ({condition}): {end}")

    def _node(self, node: Node) -> None:
        op, operands = node.op, list(map(self._value, node.operands))
        if isinstance(node.detail, Tape):
            self._tape(node, node.detail)
            return
        if op is graph.GUARD:
            self._fail_unless(operands[0], node)
            return
        result, x, y = self._value(node.result), operands[0], operands[-1]
        if op is ir.WITHIN:
            self._fail_unless(f"0 <= {x} < {y}", node)
            self._line(f"{result} = {x}")
        elif op is ir.TO_INTEGER:
            self._fail_unless(f"abs({x}) < {ir.LAST_EXACT} and {x} % 1 == 0", node)
            self._line(f"{result} = int({x})")
        elif node.result.is_integer:
            self._on_integers(node, result, operands)
        else:
            self._on_floats(node, result, list(map(self._float, node.operands)))

    def _on_integers(self, node: Node, result: str, operands: list[str]) -> None:
        op = node.op
        if op in DIVISIONS:
            self._fail_unless(operands[1], node)
            expression = f" {op.symbol} ".join(operands)
        elif op in INLINE:
            expression = INLINE[op].format(*operands)
        else:
            expression = f"{self._object(ARITHMETIC.get(op, op.scalar))}({', '.join(operands)})"
        self._line(f"{result} = {expression}")
        self._fail_unless(f"{-ir.WIDEST - 1} <= {result} <= {ir.WIDEST}", node)

    def _on_floats(self, node: Node, result: str, operands: list[str]) -> None:
        op, listed = node.op, ", ".join(operands)
        if op in INLINE:
            self._line(f"{result} = {INLINE[op].format(*operands)}")
        elif op is chain:
            self._line(f"{result} = {' * '.join(operands)}")
            self._line(f"if {result} != {result}: {result} = {self._object(op.scalar)}({listed})")
        else:  # Python raises where NumPy gives ∞ or NaN
            quick = (
                " / ".join(operands)
                if op is table.divide
                else f"{self._object(op.scalar)}({listed})"
            )
            self._line(f"try: {result} = {quick if op.partials else f'float({quick})'}")
            self._line(
                f"except (ArithmeticError, ValueError): {result} = {self._object(op)}({listed})"
            )

    def _tape(self, node: Node, tape: Tape) -> None:
        names = list(map(self._storage, tape.fields))
        if node.op is ir.TOP:
            top = f"len({names[0]}_all) * {tape.frame}" if names else "0"
            self._line(f"{self._value(node.result)} = {top}")
            return
        for name, field in zip(names, tape.fields, strict=True):
            if node.op is ir.RESET:
                self._line(f"del {name}_all[{self._value(node.operands[0])} // {tape.frame}:]")
            elif field.shape and node.op is ir.PUSH:
                self._line(f"{name}_all.append({name} := buffer({field.size}))")
            elif field.shape:
                self._line(f"{name} = {name}_all.pop()")
