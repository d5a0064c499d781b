"""From a graph to steps. Elementwise operations are computed inside whatever uses them."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from microbp.compiler.backends.llvm.arrays import callbacks, operations
from microbp.compiler.backends.llvm.arrays.steps import Buffer, Guard, Rounds, Source, View, parts
from microbp.compiler.backends.llvm.arrays.values import (
    Array,
    Block,
    Lazy,
    Pending,
    in_numbers,
    is_cheap,
    is_small,
    shape_of,
)
from microbp.compiler.backends.llvm.forms import form_of, goes_by_lane
from microbp.compiler.ir import graph
from microbp.compiler.ir.graph import Form, Graph, Loop
from microbp.compiler.ir.status import GUARD_FAILED, SAW_NAN
from microbp.compiler.passes import decompositions, elimination, scalarize
from microbp.engine import table
from microbp.engine.op import chain
from microbp.ops import reductions as running
from microbp.ops import shape as moves

_LONGEST_EXPRESSION = 60  # parts
_DEEPEST = 20
_WORTH_A_CALL = 1000  # entries
_RUNNING = {moves.cumsum: table.add, running.cumprod: table.multiply}
_WORTH_A_VECTOR = 8  # entries
_QUICKER_IN_VECTORS = {table.exp, table.log, table.log1p, table.tanh, table.sin, table.cos}
_QUICKER_IN_VECTORS |= {table.sigmoid, table.softplus, table.logaddexp}


class Translation:
    def __init__(self, block: Block, nan_safe: bool, keeps_zero_rule: bool = False) -> None:
        """With `keeps_zero_rule`, the graph has plain products already wherever they will do."""
        self._block, self._scalars, self._nan_safe = block, block.scalars, nan_safe
        self._keeps_zero_rule = keeps_zero_rule

    def run(self, program: Graph, inputs: Sequence[Array], homes: Sequence[View | None]) -> Any:
        """The outputs. Each that has a home is written there."""
        block, values = self._block, dict(enumerate(inputs))
        users = Counter(x for _, operands in program.instructions for x in set(operands))
        users.update(program.outputs)
        twice = {
            x
            for form, operands in program.instructions
            if not form.op.elementwise
            for x, n in Counter(operands).items()
            if n > 1
        }
        home_of = {x: home for x, home in zip(program.outputs, homes, strict=True) if home}

        def value(x: int) -> Array:
            if x not in values:
                values[x] = block.constant(program.constants[~x])
            return values[x]

        for place, (form, operands) in enumerate(program.instructions):
            if place < program.inputs:
                continue
            x = self._step(form, [value(k) for k in operands])
            if isinstance(x, Lazy | Pending):
                if place in home_of:
                    block.write(x, home_of[place])
                    x = home_of[place]
                elif _must_be_stored(x, users[place] > 1 or place in twice):
                    x = block.view(x)
            values[place] = x
        outputs = list(map(value, program.outputs))
        for x, home in zip(outputs, homes, strict=True):
            if home and x is not home:
                block.write(x, home)
        return outputs

    def _step(self, form: Form, operands: list[Any]) -> Any:
        op, block = form.op, self._block
        if op is graph.PICK:
            return operands[0][form.detail]
        if op is graph.LOOP:
            return self._loop(form.detail, operands)
        if op is graph.CALL:
            return self._call(form, operands)
        if op is graph.GUARD:
            condition, truth = scalarize.holds(self._scalars, *map(block.numbers, operands))
            return block.steps.append(Guard([condition], truth=truth, status=GUARD_FAILED))
        if op is graph.CHECK:
            return self._check(operands[0])
        if op.elementwise and _is_for_numpy(form):
            return callbacks.elementwise(block, form, operands)
        if self._suits_numbers(form, operands):
            return scalarize.step(self._scalars, form, *map(block.numbers, operands))
        if op in graph.PRODUCTS and operations.is_for_blas(*map(shape_of, operands)):
            is_careful = self._keeps_zero_rule and graph.PRODUCTS[op] is chain
            return callbacks.product(block, form, operands, self._nan_safe or is_careful)
        return operations.step(block, form, *operands)

    def _suits_numbers(self, form: Form, operands: list[Any]) -> bool:
        if form.op is graph.WINDOW and not in_numbers(operands[0]):
            return False
        if form.op in _QUICKER_IN_VECTORS and math.prod(form.shape) >= _WORTH_A_VECTOR:
            return False
        moves_entries = (graph.WINDOW, graph.JOIN, graph.SCATTER, graph.GATHER, graph.SPREAD)
        positions = operands[1::2] if form.op in moves_entries else []
        if not all(in_numbers(x) and np.max(x) < 0 for x in positions):
            return False  # they are computed, and single numbers have no addresses
        return is_small(form.shape) and all(is_small(shape_of(x)) for x in operands)

    def _check(self, x: Array, finite: bool = False) -> None:
        if shape := shape_of(x):
            x = self._step(Form(moves.total, (), tuple(range(len(shape)))), [x])
        total = self._block.numbers(x)
        if finite:
            total = self._scalars.record(table.subtract, (total, total))
        is_number = self._scalars.record(table.equal, (total, total))
        self._block.steps.append(Guard([is_number], truth=True, status=SAW_NAN))

    def _call(self, form: Form, operands: list[Any]) -> list[Array]:
        op, shapes = form.detail.op, list(map(shape_of, operands))
        if op is moves.cumsum and is_small(shapes[0]):
            return list(scalarize.step(self._scalars, form, self._block.numbers(operands[0])))
        if op in elimination.WRITTEN_OUT and all(map(is_small, shapes)):
            numbers = list(map(self._block.numbers, operands))
            return scalarize.run(self._scalars, elimination.expanded(op, *shapes), numbers)
        if op in _RUNNING and 0 not in shapes[0]:
            loops = decompositions.running(_RUNNING[op], shapes[0], form.detail.options["axis"])
            return list(self.run(loops, operands, [None]))
        if self._nan_safe or (formula := decompositions.decompose(form.detail, shapes)) is None:
            return callbacks.foreign(self._block, form.detail, operands)
        results = self.run(formula, self._stored(operands), [None] * len(formula.outputs))
        for x in (results := self._stored(results)):
            self._check(x, finite=True)
        return list(results)

    def _stored(self, arrays: list[Array]) -> list[Array]:
        return [x if in_numbers(x) else self._block.view(x) for x in arrays]

    def _loop(self, loop: Loop, operands: list[Any]) -> list[Array]:
        block, scalars, body = self._block, self._scalars, loop.body
        step = Rounds(rounds=loop.rounds, counter=Source().on(scalars))
        done = Buffer(0)  # stands for the single numbers that the loop gives
        step.filled.append(done.whole(()))
        inputs, results = [], []
        homes: list[View | None] = []

        for first in operands[: loop.states]:
            shape = shape_of(first)
            if is_small(shape):
                now, last = (_sources(scalars, shape, after) for after in (None, done))
                inputs.append(now)
                homes.append(None)
                results.append(last)
                continue
            pair = block.copy(first), Buffer(math.prod(shape)).whole(shape)
            now, after = (Buffer(math.prod(shape), is_working=False) for _ in pair)
            pair[0].buffer.is_fixed = pair[1].buffer.is_fixed = after.is_padded = True
            step.swapped.append((pair[0].buffer, pair[1].buffer, now, after))
            step.filled += pair
            inputs.append(now.whole(shape))
            homes.append(after.whole(shape))
            results.append(pair[loop.rounds % 2])

        inner = Block(scalars)
        for x in operands[loop.states : loop.states + loop.sequences]:
            inputs.append(operations.row(block, x, step.counter))
        for x in operands[loop.states + loop.sequences :]:
            if is_small(shape_of(x)):
                inputs.append(block.numbers(x))
                step.numbers += np.ravel(inputs[-1]).tolist()
            else:
                inputs.append(x if isinstance(x, Lazy) and type(x[1]) is int else block.dense(x))
        for shape in map(body.shape, body.outputs[loop.states :]):
            stack = Buffer(loop.rounds * math.prod(shape))
            row = stack.shifted(step.counter, math.prod(shape))
            row.root, row.size, row.is_padded = row, math.prod(shape), True
            homes.append(row.whole(shape))
            results.append(stack.whole((loop.rounds, *shape)))
            step.filled.append(results[-1])

        outputs = Translation(inner, self._nan_safe, self._keeps_zero_rule).run(body, inputs, homes)
        for first, now, after, last in zip(operands, inputs, outputs, results[: loop.states]):  # noqa: B905
            if in_numbers(now):
                columns = block.numbers(first), now, inner.numbers(after), last
                step.carried += zip(*(np.ravel(x).tolist() for x in columns), strict=True)
        step.numbers += [first for first, *_ in step.carried]
        step.body = inner.steps
        block.steps.append(step)
        return results


def _is_for_numpy(form: Form) -> bool:
    """NumPy has vector forms of some functions that native code computes one entry at a time."""
    if form_of(form.op) is None:
        return True
    return math.prod(form.shape) >= _WORTH_A_CALL and goes_by_lane(form.op)


def _sources(scalars: Any, shape: Any, after: Buffer | None) -> Any:
    places = [Source(after=after).on(scalars) for _ in range(math.prod(shape))]
    return np.array(places, np.int64).reshape(shape) if shape else places[0]


def _must_be_stored(x: Lazy | Pending, is_shared: bool) -> bool:
    if isinstance(x, Pending):
        return is_shared or is_small(x.shape) or x.depth > _DEEPEST
    if is_shared and not is_cheap(x):
        return True
    return sum(1 for _ in parts(x.expression)) > _LONGEST_EXPRESSION
