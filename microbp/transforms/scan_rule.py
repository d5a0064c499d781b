"""The scan primitive of a trace: one step's graph of nodes stands for every iteration.

Its VJP is another scan. That runs backwards over the states, and its step is the reverse
pass through this one. So it can be differentiated again.
"""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

from microbp.arrays.tensor import new_leaf, recorded
from microbp.engine.node import Node, next_number
from microbp.engine.op import Number
from microbp.engine.reverse import reverse_pass
from microbp.ops import steps
from microbp.ops.array_op import ArrayOp
from microbp.ops.kinks import nodes_seen
from microbp.ops.shape import flip
from microbp.transforms.recording import zeros_like
from microbp.transforms.several import Results, picked

# From the leaves of the state and of a row, to those of the next state and of y.
FlatStep = Callable[[list[Number], list[Number]], tuple[list[Number], list[Number]]]

_FLOAT = np.dtype(float)


class Tracer(Protocol):
    """What the compiler offers. All of these take and give traced or plain numbers."""

    def traced(self, x: Number) -> Number: ...

    def placeholder(self, first: Number) -> Number:
        """A number that takes another value in each round."""

    def varying(self, inputs: Sequence[Number], numbers: Sequence[Number]) -> list[bool]:
        """Which of the numbers depend on these placeholders."""

    def abandon(self, inputs: Sequence[Number]) -> None:
        """Drop what was recorded on these placeholders, for which there will be no loop."""

    def loop(
        self,
        inputs: Sequence[Number],
        outputs: Sequence[Number],
        firsts: Sequence[Number],
        sequences: Sequence[Number],
        rounds: int,
    ) -> list[Number]:
        """From (*state, *rows) to (*next state, *ys) in each round: the last state, and stacks."""


def traced_scan(
    tracer: Tracer, step: FlatStep, firsts: list[Number], xs: list[Number], rounds: int
) -> tuple[list[Number], list[Number]]:
    """Trace the step once, on placeholders. Return the last state and the stacked ys."""
    oldest = next_number()
    states = [_placeholder(tracer, x) for x in firsts]
    rows = [_placeholder(tracer, _numbers(x)[0]) for x in xs]
    nexts, ys = step(list(map(_as_given, states)), list(map(_as_given, rows)))
    dtypes = [tracer.traced(_numbers(y)).dtype for y in [*nexts, *ys]]
    wider = [
        _widened(tracer, first, x._value.dtype, after)
        for first, x, after in zip(firsts, states, dtypes, strict=False)
    ]
    if any(x is not first for x, first in zip(wider, firsts, strict=True)):
        tracer.abandon([x._value for x in states + rows])
        return traced_scan(tracer, step, wider, xs, rounds)
    found = _Scan(tracer, oldest, states, rows, [*nexts, *ys], rounds).run(firsts, xs)
    results = [
        y if np.dtype(dtype).kind == "f" else _numbers(y).seen_as(dtype)
        for y, dtype in zip(found, dtypes, strict=False)
    ]
    return results[: len(states)], results[len(states) :]


def _as_given(x: Any) -> Number:
    """Integers and masks have no gradient, and act as NumPy's do while they are no nodes."""
    return x if x._value.dtype == float else x._value


def _widened(tracer: Tracer, first: Number, before: np.dtype[Any], after: np.dtype[Any]) -> Number:
    """The first state, in the dtype of the later ones. A sum of floats may start from 0."""
    is_python_int = bool(before.metadata)
    if before == after or not (np.can_cast(before, after) or (is_python_int and after.kind != "b")):
        return first
    return tracer.traced(_numbers(first)).astype(after)


def _numbers(x: Number) -> Number:
    if not isinstance(x, Node):
        return x
    is_whole = getattr(value := steps.value_of(x), "dtype", _FLOAT).kind in "iu"
    return value if is_whole else steps.seen_of(x)


def _placeholder(tracer: Tracer, first: Number) -> Any:
    return new_leaf(tracer.placeholder(_numbers(first)), True)


class _Scan(ArrayOp):
    """Its inputs are the first state, the sequences, and the nodes that the step captures.

    Its results are the last state, the stacked ys, and the state that each round began with.
    """

    def __init__(
        self,
        tracer: Tracer,
        oldest: int,
        states: list[Node],
        rows: list[Node],
        outputs: list[Number],
        rounds: int,
        captures: bool = True,
    ) -> None:
        """Without `captures`, what the step reads from outside is a constant."""
        super().__init__("scan", NotImplementedError, self.share)
        self._tracer, self._oldest, self._rounds = tracer, oldest, rounds
        self._captures = captures
        self._states, self._rows, self._outputs = states, rows, [*outputs, *states]
        self._placeholders = [x._value for x in states + rows]

        # A node that is the same in every round counts as captured, wherever it was made.
        ends = [y for y in outputs if isinstance(y, Node)]
        nodes = [x for x in steps.ancestors(ends, oldest) if x._number >= oldest]
        values = [x._value for x in nodes]
        self._inside = set(states + rows)
        for node, varies in zip(nodes, tracer.varying(self._placeholders, values), strict=True):
            # An inner scan stays with its results, whose adjoints cannot be added up over rounds.
            if varies or _is_scan(node) or not self._inside.isdisjoint(steps.parents(node)):
                self._inside.add(node)
        used = [*ends, *(x for node in nodes if node in self._inside for x in steps.parents(node))]
        self._captured = [
            x for x in dict.fromkeys(used) if captures and x.requires_grad and x not in self._inside
        ]

    def run(self, firsts: Sequence[Number], sequences: Sequence[Number]) -> list[Number]:
        def seen(numbers: Sequence[Number]) -> list[Number]:
            return list(map(steps.seen_of, numbers))

        found = self._tracer.loop(
            self._placeholders, seen(self._outputs), seen(firsts), seen(sequences), self._rounds
        )
        inputs, results = [*firsts, *sequences, *self._captured], Results(dict(enumerate(found)))
        if not any(isinstance(x, Node) for x in inputs):
            return found
        operands = [x if isinstance(x, Node) else None for x in inputs]
        node = recorded(self, operands, seen(inputs), results, {})
        return [picked(node, i) for i in range(len(found))]

    def share(self, i: int, adjoint: Any, h: Any, inputs: Sequence[Number], **params: Any) -> Any:
        if adjoint.shares is None:
            adjoint.shares = dict(enumerate(self._pulled_back(adjoint.parts, h, inputs)))
        return adjoint.shares[i]

    def _pulled_back(self, adjoints: dict[int, Number], h: Any, inputs: Sequence[Number]) -> Any:
        count, tracer = len(self._states), self._tracer
        stacked = [i for i in adjoints if i >= count]
        firsts = [adjoints.get(i, zeros_like(x)) for i, x in enumerate(self._states)]
        firsts += map(zeros_like, self._captured)
        states = [_placeholder(tracer, zeros_like(x)) for x in firsts]
        rows = [_placeholder(tracer, zeros_like(self._outputs[i])) for i in stacked]

        seeds = zip([*range(count), *stacked], states[:count] + rows, strict=True)
        found = self._through_step([(self._outputs[i], seed) for i, seed in seeds])
        sums = zip(states[count:], self._captured, strict=True)
        outputs = [found.get(x, zeros_like(x)) for x in self._states]
        outputs += [total + found[x] if x in found else total for total, x in sums]
        outputs += [found.get(x, zeros_like(x)) for x in self._rows]

        past = range(len(self._outputs) - count, len(self._outputs))
        sequences = [picked(h, i) for i in past]
        sequences += [*inputs[count : count + len(self._rows)], *(adjoints[i] for i in stacked)]
        rows = self._states + self._rows + rows
        # Unless this pass runs on nodes, its shares can vary with the adjoints alone.
        captures = self._captures and isinstance(h, Node)
        back = _Scan(tracer, self._oldest, states, rows, outputs, self._rounds, captures)
        results = back.run(firsts, [flip(x, 0) for x in sequences])
        of_rows = [flip(x, 0) for x in results[len(states) : len(outputs)]]
        return results[:count] + of_rows + results[count : len(states)]

    def _through_step(self, seeded: list[tuple[Number, Node]]) -> dict[Node, Number]:
        """The adjoints, as nodes, of one step's placeholders and of what it captures."""
        seeds: dict[Node, Number] = {}
        for y, seed in seeded:
            if isinstance(y, Node) and y.requires_grad:
                seeds[y] = seeds[y] + seed if y in seeds else seed
        found, user = {}, None

        def wanted(operand: Node) -> bool:
            return user in self._inside and operand.requires_grad

        for user, adjoint in reverse_pass(seeds, wanted, nodes_seen):
            if user._made_by is None or user not in self._inside:
                found[user] = steps.whole(adjoint)
        return found


def _is_scan(node: Node) -> bool:
    return isinstance(node._value, Results)
