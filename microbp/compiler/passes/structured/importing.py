"""Inline a graph and its regions into the blocks of a structured program.

Each computed offset is checked here, unless its range is known. Later passes trust them all.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from microbp.compiler.ir import graph, strided
from microbp.compiler.ir import structured as ir
from microbp.compiler.ir.control import EXACT, Branch, Pullback, Region, Repeat
from microbp.compiler.ir.graph import Form, Graph, Loop
from microbp.compiler.ir.status import GUARD_FAILED
from microbp.compiler.ir.strided import Window
from microbp.compiler.ir.structured import Failure, Node, Value
from microbp.compiler.passes.structured import integers
from microbp.compiler.passes.structured.builder import Builder
from microbp.compiler.passes.structured.reverse import Reversal, differentiate
from microbp.compiler.passes.structured.tangents import push_forward
from microbp.engine import table
from microbp.engine.op import chain
from microbp.ops import shape as moves
from microbp.ops.shape import Shape

_MOST_UNROLLED, _LONGEST_UNROLLED = 4, 200  # rounds, and instructions in them all
_FAILED = Failure(graph.ASSUMED)


class _Sweep(NamedTuple):
    """A region's forward sweep, which is ready to be differentiated."""

    nodes: list[Node]
    operands: list[Value]
    results: list[Value]
    slopes: list[Value | None] | None = None  # of the results, where there is one variable


class Importer:
    def __init__(self) -> None:
        self.builder = Builder()
        self.reversals: list[Reversal] = []  # of the loops that may keep checkpoints
        self._wholeness = integers.Wholeness()
        self._regions = 0  # how many enclose the present instruction
        self._sweeps = 0  # how many of them will be differentiated

    def run(self, program: Graph, inputs: Sequence[Value]) -> list[Value]:
        """The outputs. A region and the first pullback of it share one forward sweep."""
        values: list[Any] = list(inputs)
        wanted: dict[Any, tuple[int, ...]] = {}
        for form, operands in reversed(program.instructions):
            pullback = form.detail
            if isinstance(pullback, Pullback) and not isinstance(pullback.of, Pullback):
                wanted[pullback.of, operands[: -len(pullback.seeded)]] = pullback.wanted
        sweeps: dict[Any, _Sweep] = {}

        def value(x: int) -> Any:
            return values[x] if x >= 0 else self.builder.constant(program.constants[~x])

        for form, operands in program.instructions[program.inputs :]:
            found, region = list(map(value, operands)), form.detail
            if form.op is not graph.REGION:
                values.append(self._step(form, found))
            elif isinstance(region, Pullback):
                key = region.of, operands[: -len(region.seeded)], region.wanted
                values.append(self._pullback(region, found, sweeps.pop(key, None)))
            elif chosen := wanted.pop((region, operands), None):
                sweeps[region, operands, chosen] = sweep = self._first_order(region, found, chosen)
                values.append(sweep.results)
            else:
                values.append(self._region(region, found))
        return list(map(value, program.outputs))

    def _step(self, form: Form, operands: list[Any]) -> Any:
        op, build = form.op, self.builder
        if op is graph.PICK:
            return operands[0][form.detail]
        if op in _STEPS:
            return _STEPS[op](self, form, *operands)
        if op.elementwise and form.detail is EXACT:
            return self._exact(form, operands)
        if op.elementwise:
            return build.broadcast(build.elementwise(op, *operands), form.shape)
        return build.pure(op, operands, build.fresh(form.shape), form.detail)

    def _exact(self, form: Form, operands: list[Value]) -> Value:
        build, op, failure = self.builder, form.op, _FAILED
        first = op is table.where
        operands[first:] = (build.integer(x, failure) for x in operands[first:])
        if op in integers.ARITHMETIC:
            return build.integer_op(op, *operands, failure=failure)
        if op is table.square or (op is table.power and operands[1].constant in range(1, 64)):
            result = x = operands[0]
            for _ in range(1 if op is table.square else operands[1].constant - 1):
                result = build.integer_op(table.multiply, result, x, failure=failure)
            return result
        if op is not table.where and op not in ir.CONDITIONS:
            for x in operands:
                self.keep_exact(x)
        return build.integer(build.elementwise(op, *operands), failure)

    def keep_exact(self, x: Value) -> None:
        """Fail if x is an integer that a float would round."""
        if x.is_integer and max(-x.low, x.high) > ir.LAST_EXACT:
            build, failure = self.builder, _FAILED
            shifted = build.integer_op(table.add, x, ir.LAST_EXACT, failure=failure)
            build.within(shifted, build.constant(2 * ir.LAST_EXACT + 1), failure)

    def _stop(self, form: Form, x: Value) -> Value:
        if not self._sweeps or x.constant is not None or self.builder.twin(x):
            return x
        return self.builder.pure(graph.STOP, [x], self.builder.fresh(x.shape))

    def _guard(self, form: Form, x: Value, expected: Value) -> None:
        is_ordinary = form.detail is None and not self._regions
        failure = Failure(form.detail, GUARD_FAILED if is_ordinary else None)
        self.builder.guard(x, expected, failure)

    def _call(self, form: Form, *operands: Value) -> list[Value]:
        results = [self.builder.fresh(shape) for shape in form.detail.shapes]
        return self.builder.append(Node(graph.CALL, list(operands), results, form.detail)).results

    # Indices and arrays

    def _index(self, form: Form, i: Value, n: Value) -> Value:
        build, failure = self.builder, Failure(form.detail or graph.ASSUMED)
        apply, zero = build.elementwise, build.constant(0.0)
        if form.shape:
            i = apply(table.where, apply(table.less, i, zero), apply(table.add, i, n), i)
            self._all_within(i, n, failure)
            return i
        i, n = build.integer(i, failure), build.integer(n, failure)
        is_negative = apply(table.less, i, zero)
        if is_negative.constant != 0:
            i = build.integer_op(table.add, i, apply(table.where, is_negative, n, zero))
        return build.within(i, n, failure)

    def _all_within(self, positions: Value, n: Value, failure: Failure) -> None:
        build, apply, zero = self.builder, self.builder.elementwise, self.builder.constant(0.0)
        sides = apply(table.greater_equal, positions, zero), apply(table.less, positions, n)
        outside = apply(table.logical_not, apply(table.logical_and, *sides))
        axes = tuple(range(len(positions.shape)))
        build.guard(build.pure(moves.total, [outside], build.fresh(), axes), zero, failure)

    def _offset(self, offset: Value, size: int, shape: Shape, strides: Shape) -> Value:
        """An offset that keeps a window inside an array of this size."""
        build = self.builder
        spans = [(n - 1) * stride for n, stride in zip(shape, strides, strict=True)]
        before, after = sum(min(x, 0) for x in spans), sum(max(x, 0) for x in spans)
        lowest = build.integer_op(
            table.add, build.integer(offset, _FAILED), before, failure=_FAILED
        )
        lowest = build.within(lowest, build.constant(max(size - after + before, 0)), _FAILED)
        return build.integer_op(table.subtract, lowest, before)

    def _read(self, x: Value, offset: Value, shape: Shape, strides: Shape) -> Value:
        return self.builder.window(x, self._offset(offset, x.size, shape, strides), shape, strides)

    def _write(self, op: Any, x: Value, offset: Value, part: Value, strides: Shape) -> Value:
        start = self._offset(offset, x.size, part.shape, strides)
        return self.builder.write(op, x, start, part, strides)

    def _window(self, form: Form, x: Value, offset: Value) -> Value:
        return self._read(x, offset, form.shape, form.detail)

    def _update(self, form: Form, x: Value, offset: Value, part: Value) -> Value:
        return self._write(graph.UPDATE, x, offset, part, form.detail)

    def _placed(self, form: Form, *operands: Value) -> Value:
        build = self.builder
        if all(offset.constant is not None for offset in operands[1::2]):
            return build.pure(form.op, operands, build.fresh(form.shape), form.detail)
        whole, op = build.zeros(form.shape), graph.UPDATE if form.op is graph.JOIN else ir.ADD_AT
        for part, offset, strides in zip(operands[::2], operands[1::2], form.detail, strict=True):
            whole = self._write(op, whole, offset, part, strides)
        return whole

    def _evenly_spaced(self, positions: Value) -> tuple[Value, Shape] | None:
        """The offset and strides of positions that are a window's, moved by single numbers."""
        build = self.builder
        if not positions.shape:
            return positions, ()
        if positions.constant is not None:
            found = strided.through(positions.constant.astype(int)) if positions.size else None
            return (build.constant(found.offset), found.strides) if found else None
        if (view := positions.made_by(graph.WINDOW)) and not view.operands[0].shape:
            return view.operands[0], view.detail
        if not (node := positions.made_by(table.add)):
            return None
        offset, strides = build.constant(0.0), np.zeros(len(positions.shape), int)
        for term in node.operands:
            if (spaced := self._evenly_spaced(term)) is None:
                return None
            offset = build.elementwise(table.add, offset, spaced[0])
            strides[len(strides) - len(spaced[1]) :] += np.array(spaced[1], int)
        return offset, tuple(strides.tolist())

    def _checked(self, positions: Value, size: int) -> Value:
        """Outside regions, the trace has guarded every position."""
        if self._regions and positions.constant is None:
            self._all_within(positions, self.builder.constant(float(size)), _FAILED)
        return positions

    def _gather(self, form: Form, x: Value, positions: Value) -> Value:
        if spaced := self._evenly_spaced(positions):
            return self._read(x, spaced[0], form.shape, spaced[1])
        operands = [x, self._checked(positions, x.size)]
        return self.builder.pure(graph.GATHER, operands, self.builder.fresh(form.shape))

    def _spread(self, form: Form, entries: Value, positions: Value) -> Value:
        build = self.builder
        if not positions.shape:
            return self._write(ir.ADD_AT, build.zeros(form.shape), positions, entries, ())
        operands = [entries, self._checked(positions, math.prod(form.shape))]
        return build.pure(graph.SPREAD, operands, build.fresh(form.shape))

    def _put(self, form: Form, x: Value, positions: Value, entries: Value) -> Value:
        build = self.builder
        entries, spaced = build.broadcast(entries, positions.shape), self._evenly_spaced(positions)
        if spaced and not Window(0, positions.shape, spaced[1]).may_overlap():
            return self._write(graph.UPDATE, x, spaced[0], entries, spaced[1])

        def put_one(k: Value, state: list[Value]) -> list[Value]:
            position, entry = (build.window(side, k, (), ()) for side in (positions, entries))
            return [build.constant(1), self._write(graph.UPDATE, state[0], position, entry, ())]

        return build.loop(build.constant(positions.size), [x], put_one).results[1]

    # Regions

    def _region(self, region: Region, operands: list[Value]) -> list[Value]:
        if isinstance(region, Pullback):
            return self._pullback(region, operands, None)
        self._regions += 1
        if isinstance(region, Branch):
            results = self._branch(region, *operands)
        else:
            results = self._repeat(region, *operands)
        self._regions -= 1
        return results

    def _branch(self, branch: Branch, condition: Value, *inputs: Value) -> list[Value]:
        if condition.constant is not None:
            return self.run(branch.then if condition.constant else branch.otherwise, inputs)
        sides = []
        for side in (branch.then, branch.otherwise):
            with self.builder.inside(is_loop=False) as block:
                block.results = self.run(side, inputs)
            sides.append(block)
        return self.builder.branch(condition, sides)

    def _repeat(self, repeat: Repeat, most: Value, *operands: Value) -> list[Value]:
        build, body = self.builder, repeat.body
        rounds, state = build.count(most), list(operands[: repeat.states])
        invariants = operands[repeat.states :]
        if rounds.high <= 0 or _is_short(body, rounds):
            for k in range(rounds.high):
                state = self.run(body, [build.constant(k), *state, *invariants])[1:]
            return state
        flags = [build.native_integer(x) is not None for x in (most, *operands)]
        for k, is_whole in enumerate(self._wholeness.of_region(repeat, flags)):
            state[k] = build.integer(state[k], _FAILED) if is_whole else self._as_float(state[k])
        # A state that goes up by a constant is a function of the counter.
        paces = {k: _pace(body, k) for k in range(repeat.states)}
        paced = {
            k: pace for k, pace in paces.items() if pace == 0 or (pace and state[k].is_integer)
        }
        carried = [k for k in range(repeat.states) if k not in paced]

        def after(count: Value, others: Sequence[Value]) -> list[Value]:
            found, failure = dict(zip(carried, others, strict=True)), _FAILED
            for k, pace in paced.items():
                found[k] = state[k]
                if pace:
                    gain = build.integer_op(table.multiply, count, pace, failure=failure)
                    found[k] = build.integer_op(table.add, state[k], gain, failure=failure)
            return [found[k] for k in range(repeat.states)]

        def one_round(counter: Value, now: list[Value]) -> list[Value]:
            goes_on, *nexts = self.run(body, [counter, *after(counter, now), *invariants])
            return [
                goes_on,
                *(
                    build.integer(nexts[k], _FAILED) if state[k].is_integer else nexts[k]
                    for k in carried
                ),
            ]

        loop = build.loop(rounds, [state[k] for k in carried], one_round)
        return after(build.rounds_done(loop), loop.results[1:])

    def _as_float(self, x: Value) -> Value:
        if x.is_integer and x.constant is not None:
            return self.builder.constant(float(x.constant))
        return self.builder.pure(table.copy, [x], self.builder.fresh()) if x.is_integer else x

    def _scan(self, form: Form, *operands: Value) -> list[Value]:
        """A `LOOP` stays whole, for the array back end, unless something in it needs this one."""
        build, loop = self.builder, form.detail
        assert isinstance(loop, Loop)
        body, split = loop.body, loop.states + loop.sequences
        rows = [body.shape(y) for y in body.outputs[loop.states :]]
        stacks = [(loop.rounds, *shape) for shape in rows]
        if not self._regions and not self._sweeps and not has_regions(body):
            results = [build.fresh(x) for x in [*map(body.shape, range(loop.states)), *stacks]]
            return build.append(Node(graph.LOOP, list(operands), results, loop)).results

        def row(counter: Value, shape: Shape) -> tuple[Value, Shape]:
            offset = build.integer_op(table.multiply, counter, math.prod(shape))
            return offset, strided.contiguous(shape).strides

        def one_round(counter: Value, state: list[Value]) -> list[Value]:
            inputs = state[: loop.states]
            for x in operands[loop.states : split]:
                offset, strides = row(counter, x.shape[1:])
                inputs.append(build.window(x, offset, x.shape[1:], strides))
            outputs = self.run(body, [*inputs, *operands[split:]])
            for k in range(loop.states, len(outputs)):
                offset, strides = row(counter, outputs[k].shape)
                outputs[k] = build.write(graph.UPDATE, state[k], offset, outputs[k], strides)
            return [build.constant(1), *outputs]

        firsts = [*map(self._as_float, operands[: loop.states]), *map(build.zeros, stacks)]
        return build.loop(build.constant(loop.rounds), firsts, one_round).results[1:]

    def _sweep(self, region: Region, operands: list[Value], wanted: Sequence[int]) -> _Sweep:
        build, operands = self.builder, list(operands)
        for k in wanted:
            variable = build.fresh(operands[k].shape)
            operands[k] = build.append(Node(ir.VARY, [operands[k]], [variable])).result
        start = len(build.block.nodes)
        self._sweeps += 1
        results = self._region(region, operands)
        self._sweeps -= 1
        return _Sweep(build.block.nodes[start:], operands, results)

    def _pullback(
        self, pullback: Pullback, operands: list[Value], sweep: _Sweep | None
    ) -> list[Value]:
        count = len(operands) - len(pullback.seeded)
        given, seeds = operands[:count], dict(zip(pullback.seeded, operands[count:], strict=True))
        if isinstance(pullback.of, Pullback):
            return self._second_order(pullback.of, given, seeds, pullback.wanted)
        sweep = sweep or self._first_order(pullback.of, given, pullback.wanted)
        if sweep.slopes is None:
            return self._reversed(sweep, seeds, pullback.wanted)
        build, total = self.builder, self.builder.constant(0.0)
        for k, adjoint in seeds.items():
            if (slope := sweep.slopes[k]) is not None:
                share = build.elementwise(chain, adjoint, slope)
                if axes := tuple(range(len(share.shape))):
                    share = build.pure(moves.total, [share], build.fresh(), axes)
                total = build.elementwise(table.add, total, share)
        return [build.broadcast(total, given[pullback.wanted[0]].shape)]

    def _first_order(self, region: Region, operands: list[Value], wanted: Sequence[int]) -> _Sweep:
        """A loop with one number as its variable carries that number's tangent, and no tape."""
        build, start = self.builder, len(self.builder.block.nodes)
        sweep = self._sweep(region, operands, wanted)
        if not isinstance(region, Repeat) or [operands[k].size for k in wanted] != [1]:
            return sweep
        variable = sweep.operands[wanted[0]]
        seeds = {variable: build.broadcast(build.constant(1.0), variable.shape)}
        floats = [y for y in sweep.results if not y.is_integer]
        self._regions += 1
        found = dict(zip(floats, push_forward(build, self.run, start, seeds, floats), strict=True))
        self._regions -= 1
        return sweep._replace(slopes=list(map(found.get, sweep.results)))

    def _reversed(
        self, sweep: _Sweep, seeds: dict[int, Value], wanted: Sequence[int]
    ) -> list[Value]:
        variables = [sweep.operands[k] for k in wanted]
        pairs = [(sweep.results[k], adjoint) for k, adjoint in seeds.items()]
        self._regions += 1
        adjoints, reversals = differentiate(self.builder, self.run, sweep.nodes, variables, pairs)
        self._regions -= 1
        if not self._sweeps:
            self.reversals += reversals
        return adjoints

    def _second_order(
        self, inner: Pullback, operands: list[Value], seeds: dict[int, Value], wanted: Sequence[int]
    ) -> list[Value]:
        """The seeds are a direction for the operands. Along it, an operand gets the tangent of its
        adjoint, and an inner seed the tangent of its result."""
        start, count = len(self.builder.block.nodes), len(operands) - len(inner.seeded)
        direction = {inner.wanted[k]: x for k, x in seeds.items()}
        own = [k for k in wanted if k < count]
        sweep = self._sweep(inner.of, operands[:count], sorted({*own, *direction}))
        inner_seeds = dict(zip(inner.seeded, operands[count:], strict=True))
        found = dict(zip(own, self._reversed(sweep, inner_seeds, own), strict=True))
        found |= {k: sweep.results[y] for k, y in enumerate(inner.seeded, start=count)}
        tangents = {sweep.operands[k]: x for k, x in direction.items()}
        self._regions += 1
        results = push_forward(self.builder, self.run, start, tangents, [found[k] for k in wanted])
        self._regions -= 1
        return results


_STEPS: dict[Any, Callable[..., Any]] = {
    graph.WINDOW: Importer._window,
    graph.UPDATE: Importer._update,
    graph.GATHER: Importer._gather,
    graph.SPREAD: Importer._spread,
    graph.PUT: Importer._put,
    graph.JOIN: Importer._placed,
    graph.SCATTER: Importer._placed,
    graph.INDEX: Importer._index,
    graph.STOP: Importer._stop,
    graph.GUARD: Importer._guard,
    graph.CALL: Importer._call,
    graph.LOOP: Importer._scan,
}
_OWN = {graph.REGION, graph.UPDATE, graph.PUT, graph.INDEX, graph.STOP}


def has_regions(program: Graph) -> bool:
    """Whether a graph has instructions that only a structured program can run."""
    return any(
        form.op in _OWN or (form.op is graph.GUARD and form.detail not in (None, graph.ASSUMED))
        for form in program.forms()
    )


def _is_short(body: Graph, rounds: Value) -> bool:
    """Whether a loop is best written out round by round."""
    goes_on = body.outputs[0]
    if rounds.constant is None or goes_on >= 0 or not body.constants[~goes_on]:
        return False
    return rounds.high <= _MOST_UNROLLED and rounds.high * _length(body) <= _LONGEST_UNROLLED


def _length(body: Graph) -> float:
    """The number of instructions, or ∞ if there is a loop among them."""
    total: float = len(body.instructions) - body.inputs
    for form, _ in body.instructions:
        if isinstance(branch := form.detail, Branch):
            total += _length(branch.then) + _length(branch.otherwise)
        elif form.op in (graph.REGION, graph.LOOP):
            return math.inf
    return total


def _pace(body: Graph, state: int) -> int | None:
    """The whole number that each round adds to a state, if there is one."""
    now, after = 1 + state, body.outputs[1 + state]
    if after == now:
        return 0
    if after < 0:
        return None
    form, operands = body.instructions[after]
    if form.detail is not EXACT or form.op not in (table.add, table.subtract):
        return None
    x, y = operands if operands[0] >= 0 or form.op is table.subtract else operands[::-1]
    if x != now or y >= 0 or not integers.is_whole(pace := body.constants[~y]):
        return None
    return int(pace if form.op is table.add else -pace)
