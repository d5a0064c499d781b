"""The IR of one nest: a function of its buffers' addresses and its single numbers."""

import math
from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

from microbp.compiler.backends.llvm import vectors
from microbp.compiler.backends.llvm.arrays.steps import (
    Expression,
    Indexed,
    Nest,
    Statement,
    Term,
    View,
)
from microbp.compiler.backends.llvm.forms import FORMS, form_of
from microbp.compiler.backends.llvm.ir import Function
from microbp.compiler.backends.llvm.register import Register
from microbp.compiler.ir.scalar import FUSED
from microbp.compiler.ir.strided import Window
from microbp.engine import table
from microbp.engine.op import Op, chain
from microbp.ops.shape import Shape

_NEUTRAL = {table.add: 0.0, table.multiply: 1.0, table.maximum: -math.inf, table.minimum: math.inf}


class _Point(NamedTuple):
    """One vector of a tile: where it starts in the tile, and how many of its lanes are in use."""

    start: Shape
    live: int


class NestWriter:
    """`buffers` and `numbers` list the function's parameters, and `text` is its body."""

    def __init__(
        self, nest: Nest, lanes: int, constants: list[float], nan_safe: bool, declared: set[str]
    ) -> None:
        self._nest, self._nan_safe = nest, nan_safe
        self._axis, self._counts, self._order, _ = nest.tiling
        self._lanes = 1 if self._axis is None else lanes
        found = dict.fromkeys(x for statement in nest.statements for x in statement.parts())
        buffers = (x.buffer for x in found if isinstance(x, View | Indexed))
        self.buffers = list(dict.fromkeys(b for b in buffers if b not in nest.unstored))
        self.numbers = [x for x in found if isinstance(x, int) and x >= 0]
        parameters = [f"ptr %b{k}" for k in range(len(self.buffers))]
        parameters += [f"double %x{k}" for k in range(len(self.numbers))]
        parameters += ["i64 %chunk"] * nest.is_chunked
        self._start = {0: "%chunk"} if nest.is_chunked else {}
        header = f"internal void @NAME({', '.join(parameters)})"
        self._code = code = Function(header, self._lanes, declared)

        self._bases = {buffer: f"%b{k}" for k, buffer in enumerate(self.buffers)}
        self._singles = {x: code.spread("double", f"%x{k}") for k, x in enumerate(self.numbers)}
        self._singles |= {
            x: code.constant(constants[~x]) for x in found if type(x) is int and x < 0
        }
        self._windows: dict[Any, Any] = {x: x.stored() for x in found if isinstance(x, View)}
        self._axes = {x: self._varying(x) for x in found}
        self._steps = [
            n * self._lanes if k == self._axis else n for k, n in enumerate(self._counts)
        ]

        # A reduction stays in registers throughout the innermost loops that do not move its target.
        self._held: dict[int, list[Statement]] = {}
        self._partial: set[Statement] = set()  # those that come back to an entry
        for statement in nest.statements:
            if statement.combine and isinstance(statement.target, View):
                self._plan_reduction(statement, self._windows[statement.target].strides)
        self._sums: dict[tuple[Statement, Shape], Register] = {}
        self._level(len(self._start), self._start, list(nest.shape))
        code.do("ret void")
        self.text = code.text()

    def _varying(self, expression: Expression) -> frozenset[int]:
        if isinstance(expression, Term):
            return frozenset().union(*map(self._varying, expression.operands))
        if isinstance(expression, Indexed):
            expression = expression.positions
        strides = () if isinstance(expression, int) else expression.window.strides
        return frozenset(k for k, stride in enumerate(strides) if stride)

    def _plan_reduction(self, statement: Statement, strides: Shape) -> None:
        shape, depth = self._nest.shape, len(self._order)
        looped = [self._steps[k] < shape[k] for k in self._order]
        while depth > len(self._start) and not (
            strides[self._order[depth - 1]] and looped[depth - 1]
        ):
            depth -= 1
        self._held.setdefault(depth, []).append(statement)
        if statement.start is None:
            self._partial.add(statement)
        elif any(loops and not strides[k] for k, loops in zip(self._order[:depth], looped)):  # noqa: B905
            self._partial.add(statement)
            axes = [k for k, stride in enumerate(strides) if stride and k not in self._start]
            self._fill(statement, axes, self._start)

    def _fill(self, statement: Statement, axes: list[int], at: dict[int, str]) -> None:
        code = self._code
        if not axes:
            address = self._address(statement.target, at, (0,) * len(self._order), {})
            code.store("double", code.single(statement.start or 0.0), address)
            return
        with code.counting(self._nest.shape[axes[0]]) as i:
            self._fill(statement, axes[1:], at | {axes[0]: i})

    def _points(self, spans: list[int]) -> Iterator[_Point]:
        """The vectors of a tile that is cut to these lengths."""
        ends = [min(span, step) for span, step in zip(spans, self._steps, strict=True)]
        axis, lanes = self._axis, self._lanes
        for index in product(*(range(0, n, lanes if k == axis else 1) for k, n in enumerate(ends))):
            yield _Point(index, 1 if axis is None else min(lanes, ends[axis] - index[axis]))

    def _sum_of(self, statement: Statement, point: _Point) -> tuple[Statement, Shape]:
        kept = self._axes[statement.target] | {self._axis}
        return statement, tuple(i if k in kept else 0 for k, i in enumerate(point.start))

    def _level(self, depth: int, at: dict[int, str], spans: list[int]) -> None:
        code, held = self._code, self._held.get(depth, [])
        for statement, point in product(held, self._points(spans)):
            neutral = code.constant(_NEUTRAL[statement.combine])  # type: ignore[index]
            self._sums[self._sum_of(statement, point)] = Register(code, neutral)
        if depth == len(self._order):
            self._tile(at, spans)
        else:
            k = self._order[depth]
            n, step = self._nest.shape[k], self._steps[k]
            whole, inner = n // step * step, [*spans[:k], step, *spans[k + 1 :]]
            if whole > step:
                with code.carrying(whole, step, code.float, self._numbers()) as (i, carried):
                    self._take(carried)
                    self._level(depth + 1, at | {k: i}, inner)
                    carried[:] = self._numbers()
                self._take(carried)
            elif whole:
                self._level(depth + 1, at, inner)
            if whole < n:
                inner[k] = n - whole
                self._level(depth + 1, at | {k: str(whole)}, inner)
        for statement in held:
            self._flush(statement, at, spans)

    def _numbers(self) -> list[str]:
        return [register.number for register in self._sums.values()]

    def _take(self, names: list[str]) -> None:
        registers = (Register(self._code, name) for name in names)
        self._sums = dict(zip(self._sums, registers, strict=True))

    def _address(self, view: Any, at: dict[int, str], index: Shape, known: dict[Any, Any]) -> str:
        code, (offset, _, strides) = self._code, self._windows[view]
        if (view.buffer, strides) not in known:
            address = self._bases[view.buffer]
            for k, i in at.items():
                if strides[k]:
                    address = code.at(address, code.let(f"mul nsw i64 {i}, {strides[k]}"))
            known[view.buffer, strides] = address
        offset += sum(i * stride for i, stride in zip(index, strides, strict=True))
        return code.at(known[view.buffer, strides], offset)

    def _stride(self, view: Any) -> int:
        return 0 if self._axis is None else int(self._windows[view].strides[self._axis])

    def _key(self, expression: Expression, point: _Point) -> tuple[Expression, Shape]:
        return expression, tuple(point.start[k] for k in self._axes[expression])

    def _tile(self, at: dict[int, str], spans: list[int]) -> None:
        points = list(self._points(spans))
        known: dict[Any, Any] = {}
        for statement in self._nest.statements:
            target, value, combine, _ = statement
            product = combine is table.add and isinstance(value, Term) and value.op in FUSED
            if isinstance(target, Indexed) or not product:
                inputs = [[x] for x in self._computed(value, at, points, known)]
            else:
                factors = (self._computed(x, at, points, known) for x in value.operands)  # type: ignore[union-attr]
                inputs = list(map(list, zip(*factors, strict=True)))
            for point, registers in zip(points, inputs, strict=True):
                if isinstance(target, Indexed):
                    addresses = self._indexed(target, at, point, known)
                    vectors.add_each(self._code, registers[0], addresses)
                elif combine:
                    self._accumulate(statement, point, registers)
                else:
                    known[self._key(target, point)] = registers[0]
                    if target.buffer not in self._nest.unstored:
                        self._store(target, registers[0], at, point, known)

    def _computed(
        self,
        expression: Expression,
        at: dict[int, str],
        points: list[_Point],
        known: dict[Any, Any],
    ) -> list[Register]:
        """Its value at each point. The points go abreast, so that their steps overlap."""
        code, axes = self._code, self._axes[expression]
        keys = [(expression, tuple(point.start[k] for k in axes)) for point in points]
        if keys[0] in known:
            return [known[key] for key in keys]
        if isinstance(expression, Term):
            operands = [self._computed(x, at, points, known) for x in expression.operands]
        for i, (key, point) in enumerate(zip(keys, points, strict=True)):
            if key in known:
                continue
            if isinstance(expression, Term):
                known[key] = form_of(self._op(expression))(*(x[i] for x in operands))  # type: ignore[misc]
            elif isinstance(expression, View):
                address = self._address(expression, at, point.start, known)
                known[key] = vectors.load(code, address, self._stride(expression), point.live)
            elif isinstance(expression, Indexed):
                known[key] = vectors.load_each(code, self._indexed(expression, at, point, known))
            else:
                known[key] = Register(code, self._singles[expression])
        return [known[key] for key in keys]

    def _op(self, term: Any) -> Op:
        return table.multiply if term.op is chain and not self._nan_safe else term.op

    def _indexed(self, x: Indexed, at: dict[int, str], point: _Point, known: Any) -> list[str]:
        code, first = self._code, self._address(x.positions, at, point.start, known)
        base, addresses = code.at(self._bases[x.buffer], x.start), []
        for lane in range(point.live):
            position = code.load("double", code.at(first, lane * self._stride(x.positions)))
            addresses.append(code.at(base, code.let(f"fptosi double {position} to i64")))
        return addresses

    def _accumulate(self, statement: Statement, point: _Point, inputs: list[Register]) -> None:
        key = self._sum_of(statement, point)
        before = self._sums[key]
        op: Any = FUSED[self._op(statement.value)] if len(inputs) == 2 else statement.combine
        after = FORMS[op](*inputs, before)
        if point.live < self._lanes and not self._stride(statement.target):
            after = vectors.first_lanes(self._code, point.live).choose(after, before)
        self._sums[key] = after

    def _flush(self, statement: Statement, at: dict[int, str], spans: list[int]) -> None:
        target, combine, known = statement.target, FORMS[statement.combine], {}  # type: ignore[index, var-annotated]
        totals: dict[Any, tuple[_Point, Register]] = {}
        for point in self._points(spans):
            if (total := self._sums.pop(self._sum_of(statement, point), None)) is not None:
                if (key := self._key(target, point)) in totals:
                    point, total = totals[key][0], combine(totals[key][1], total)
                totals[key] = point, total
        for point, total in totals.values():
            if not self._stride(target):
                point, total = _Point(point.start, 1), vectors.across_lanes(total, combine)
            if statement in self._partial:
                address = self._address(target, at, point.start, known)
                before = vectors.load(self._code, address, self._stride(target), point.live)
                total = combine(before, total)
            self._store(target, total, at, point, known)

    def _store(self, view: Any, x: Register, at: dict[int, str], point: _Point, known: Any) -> None:
        stride, live = self._stride(view), point.live
        if view.buffer.is_padded and self._windows[view] == Window(0, (view.buffer.size,), (1,)):
            live = self._lanes  # a whole vector reaches a later load sooner
        vectors.store(self._code, x, self._address(view, at, point.start, known), stride, live)
