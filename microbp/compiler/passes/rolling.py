"""Roll a graph's repeats back into loops, so that each distinct stretch is built once.

A value that is used after its loop, as by the reverse pass, is kept in a row of a stack.
"""

from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from microbp.compiler.ir import graph, strided
from microbp.compiler.ir.graph import Form, Graph, Instruction, Loop
from microbp.compiler.passes.repeats import Repeat, Search
from microbp.compiler.trace import indexing
from microbp.compiler.trace.instructions import new_trace
from microbp.compiler.trace.traced import Traced, traced

_FEW = 8  # runs that are simply joined


def roll_loops(program: Graph) -> Graph:
    if len(program.instructions) == program.inputs:
        return program
    return _Roller(program).graph


class _Roller:
    """Copies a graph to a new recorder. "Old" values are the graph's."""

    def __init__(self, program: Graph) -> None:
        self._old, self._recorder, self._search = program, new_trace()[0], Search(program)
        self._new: dict[int, int] = {}
        # For an old value in a loop: its round, and the first round's value in the same role.
        self._rounds = np.zeros(len(program.instructions), int)
        self._roles = np.full(len(program.instructions) + len(program.constants), -1)
        self._stacks: dict[int, Traced] = {}  # by role

        for x in range(program.inputs):
            self._new[x] = self._recorder.input(np.broadcast_to(0.0, program.shape(x)))
        at = program.inputs
        for repeat in self._search.repeats():
            self._copy(range(at, repeat.start))
            self._loop(repeat)
            at = repeat.stop
        self._copy(range(at, len(program.instructions)))
        outputs = [self._value(x).place for x in program.outputs]
        self.graph = replace(self._recorder.graph(program.inputs, outputs), buffers=program.buffers)

    def _copy(self, places: range) -> None:
        for place in places:
            form, operands = self._old.instructions[place]
            if form.op is graph.STACK and len(operands) > _FEW:
                self._new[place] = self._sequence(np.array(operands)).place
                continue
            if form.op is graph.LOOP:
                form = Form(graph.LOOP, (), form.detail._replace(body=roll_loops(form.detail.body)))
            inputs = tuple(self._value(x).place for x in operands)
            self._new[place] = self._recorder.record(form, inputs)

    def _value(self, x: int) -> Traced:
        if x < 0:
            return traced(self._old.constants[~x], self._recorder)
        if x in self._new:
            return Traced(self._recorder, self._new[x], self._old.shape(x))
        return indexing.take(self._stacks[self._roles[x]], (int(self._rounds[x]),))

    def _sequence(self, values: Any) -> Traced:
        """Old values of one shape, stacked. Those from one stack are taken from it together."""
        if (values < 0).all():
            distinct, picks = np.unique(values, return_inverse=True)
            constants = np.array([self._old.constants[~x] for x in distinct.tolist()])
            return traced(constants[picks], self._recorder)
        roles = np.where(np.isin(self._roles[values], list(self._stacks)), self._roles[values], -1)
        cuts = [0, *(np.flatnonzero(np.diff(roles)) + 1).tolist(), len(values)]
        runs = [np.arange(*ends) for ends in pairwise(cuts)]
        if len(runs) > _FEW:
            runs = [np.flatnonzero(roles == role) for role in np.unique(roles)]
        parts = [self._part(values[run], roles[run[0]]) for run in runs]
        bounds = np.cumsum([0, *map(len, runs)]).tolist()
        joined = indexing.concatenate(*parts, axis=0, bounds=bounds)
        return _rows(joined, np.argsort(np.concatenate(runs)))

    def _part(self, values: Any, role: int) -> Traced:
        if role >= 0:
            return _rows(self._stacks[role], self._rounds[values])
        distinct, picks = np.unique(values, return_inverse=True)
        if len(distinct) == len(values):
            distinct, picks = values, np.arange(len(values))
        if (distinct < 0).all():
            return self._sequence(values)
        return _rows(indexing.stack(*map(self._value, distinct.tolist()), axis=0), picks)

    def _loop(self, repeat: Repeat) -> None:
        old, (start, period, operands) = self._old, repeat
        later = np.concatenate(
            [self._search.operands[self._search.bounds[repeat.stop] :], old.outputs]
        )
        escaping = np.unique(later[(later >= start) & (later < repeat.stop)]) - start
        stacked = np.unique(escaping[escaping < (repeat.rounds - 1) * period] % period).tolist()
        final = (escaping[escaping >= (repeat.rounds - 1) * period] % period).tolist()

        # Each operand is a constant, or else a key: of a state, a sequence, an invariant or a slot.
        firsts: dict[Any, Traced] = {}
        nexts: dict[Any, Any] = {}
        sequences: dict[Any, Traced] = {}
        invariants: dict[Any, Traced] = {}
        keys: list[Any] = []
        for column, last in zip(operands.T, operands[-1].tolist(), strict=True):
            if last >= start:
                back, slot = divmod(last - (repeat.stop - period), period)
                key: Any = ("slot", slot)
                for lag in range(1, 1 - back):  # a line of states, which hand the value on
                    early = column[-back - lag : -back].tolist()
                    state = ("state", slot, *early)
                    firsts[state], nexts[state] = self._value(early[0]), key
                    key = state
            elif (column != last).any():
                key = ("sequence", column.tobytes())
                if key not in sequences:
                    sequences[key] = self._sequence(column)
            elif last >= 0:
                key = ("invariant", last)
                invariants[key] = self._value(last)
            else:
                key = last
            keys.append(key)
        for slot in final:
            if ("slot", slot) not in nexts.values():
                nexts["last", slot] = ("slot", slot)
                firsts["last", slot] = traced(np.zeros(old.shape(start + slot)), self._recorder)

        inputs = firsts | sequences | invariants
        slots = [("slot", slot) for slot in range(period)]
        places = {key: k for k, key in enumerate([*inputs, *slots])}
        body: list[Instruction] = [
            (Form(graph.INPUT, x.shape[key in sequences :]), ()) for key, x in inputs.items()
        ]
        renamed = (places.get(key, key) for key in keys)
        for form, old_operands in old.instructions[start : start + period]:
            body.append((form, tuple(next(renamed) for _ in old_operands)))
        outputs = [places[key] for key in [*nexts.values(), *(slots[slot] for slot in stacked)]]
        inner = roll_loops(Graph(body, old.constants, len(inputs), outputs))
        loop = Loop(inner, repeat.rounds, len(firsts), len(sequences))
        results = indexing.looped(loop, list(inputs.values()), self._recorder)

        for key, result in zip(nexts.values(), results, strict=False):
            if key[0] == "slot":
                self._new[repeat.stop - period + key[1]] = result.place
        for slot, stack in zip(stacked, results[len(firsts) :], strict=True):
            self._stacks[start + slot] = stack
        self._rounds[start : repeat.stop], roles = np.divmod(np.arange(repeat.stop - start), period)
        self._roles[start : repeat.stop] = start + roles


def _rows(x: Traced, picks: Any) -> Traced:
    if (line := strided.through(picks)) is None:
        return indexing.take(x, (picks,))
    row, strides = x.size // len(x), strided.contiguous(x.shape).strides[1:]
    shape = (len(picks), *x.shape[1:])
    return indexing.window(
        x, strided.Window(line.offset * row, shape, (line.strides[0] * row, *strides))
    )
