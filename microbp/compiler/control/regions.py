"""A branch or a loop as one node. Its VJP is another region, and so has derivatives too."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from microbp.arrays.tensor import new_leaf, recorded
from microbp.compiler.control.cutting import Cut, needs_gradient
from microbp.compiler.control.stage import active_stage
from microbp.compiler.control.updates import row, with_row
from microbp.compiler.ir import graph
from microbp.compiler.ir.control import Pullback, Region, Repeat
from microbp.compiler.trace.dtypes import FLOAT, PYTHON_INT, DType
from microbp.compiler.trace.recorder import Recorder
from microbp.compiler.trace.traced import Traced, traced
from microbp.engine.node import Node, next_number
from microbp.engine.op import Number
from microbp.engine.reverse import Pass
from microbp.ops import steps
from microbp.ops.array_op import ArrayOp
from microbp.ops.shape import Shape, shape_of
from microbp.transforms.jacobian.batching import Batch, stacked_of
from microbp.transforms.several import Results, picked

Layout = tuple[Shape, DType]


class _RegionOp(ArrayOp):
    def __init__(self, recorder: Recorder, region: Region, results: Sequence[Layout]) -> None:
        super().__init__(type(region).__name__.lower(), NotImplementedError, self.share)
        self.reads_pass = True
        self._recorder, self._results = recorder, results
        self._form = recorder.form(graph.REGION, (), region)

    def __call__(self, *inputs: Number, **_: Any) -> Results:
        recorder = self._recorder
        place = recorder.record(self._form, tuple(traced(x, recorder).place for x in inputs))
        parts = {
            i: Traced(recorder, recorder.record(recorder.form(graph.PICK, n, i), (place,)), n, kind)
            for i, (n, kind) in enumerate(self._results)
        }
        return Results(parts, place)

    def share(self, i: int, adjoint: Any, h: Any, inputs: Sequence[Number], **params: Any) -> Any:
        if adjoint.shares is None:
            wanted = _wanted(params["running"])
            shares = self._pulled_back(adjoint.parts, inputs, wanted)
            adjoint.shares = dict(zip(wanted, shares, strict=True))
        return adjoint.shares[i]

    def _pulled_back(
        self, adjoints: dict[int, Number], inputs: Sequence[Number], wanted: tuple[int, ...]
    ) -> list[Number]:
        recorder, seeded = self._recorder, tuple(sorted(adjoints))
        pullback = Pullback(self._form.detail, seeded, wanted)
        layouts = [(shape_of(inputs[i]), FLOAT) for i in wanted]
        seeds = [adjoints[i] for i in seeded]
        count = next((len(x.stacked) for x in seeds if type(x) is Batch), None)
        if count is None:
            return run_region(recorder, pullback, [*inputs, *seeds], layouts)
        stacks = [stacked_of(x, count) for x in seeds]

        def for_one_seed(k: Traced, found: list[Number]) -> list[Number]:
            given = [*inputs, *(row(stack, k) for stack in stacks)]
            shares = run_region(recorder, pullback, given, layouts)
            return [with_row(x, k, share) for x, share in zip(found, shares, strict=True)]

        zeros = [np.zeros((count, *shape)) for shape, _ in layouts]
        return list(map(Batch, repeated(count, zeros, for_one_seed)))


def _wanted(running: Pass) -> tuple[int, ...]:
    step, is_wanted = steps.step_of(running.node), running.wanted or needs_gradient
    assert step is not None
    return tuple(i for i, x in enumerate(step.operands) if isinstance(x, Node) and is_wanted(x))


def run_region(
    recorder: Recorder, region: Region, inputs: Sequence[Number], results: Sequence[Layout]
) -> list[Number]:
    """The results: floats are nodes if any input is one, and integers and masks never are."""
    op, seen = _RegionOp(recorder, region, results), list(map(steps.seen_of, inputs))
    found = op(*seen)
    operands = [x if isinstance(x, Node) else None for x in inputs]
    if not any(x is not None for x in operands):
        return list(found.parts.values())
    node = recorded(op, operands, seen, found, {})
    return [picked(node, i) if x.dtype is FLOAT else x for i, x in found.parts.items()]


def placeholder(recorder: Recorder, first: Number, dtype: DType) -> Number:
    """What stands for a loop's state in every round."""
    x = traced(steps.seen_of(first), recorder)
    x = Traced(recorder, recorder.placeholder(x.place), x.shape, dtype)
    return new_leaf(x, True) if dtype is FLOAT else x


def counter(recorder: Recorder, most: float) -> Traced:
    k: Traced = placeholder(recorder, 0.0, PYTHON_INT)
    recorder.bounds[k.place] = most
    return k


def repeated(
    rounds: int | Traced, firsts: list[Number], step: Callable[[Traced, list[Number]], list[Number]]
) -> list[Number]:
    """The floats that `state = step(k, state)` ends with, for a step that has no effects."""
    recorder = active_stage().recorder
    most = traced(rounds, recorder)
    mark, oldest = recorder.mark(), next_number()
    with recorder.repeating():
        k, states = (
            counter(recorder, most.bound()),
            [placeholder(recorder, x, FLOAT) for x in firsts],
        )
        outputs = [1.0, *step(k, states)]
    guards = recorder.leave(mark)
    cut = Cut(recorder, mark.start, oldest, [k, *states])
    (body,) = cut.graphs((outputs, guards))
    inputs = [most, *firsts, *cut.operands]
    return run_region(
        recorder, Repeat(body, len(firsts)), inputs, [(shape_of(x), FLOAT) for x in firsts]
    )
