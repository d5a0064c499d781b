"""Run a function once on traced numbers, and collect the program that it writes."""

import math
import sys
import warnings
from collections import deque
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from microbp import follow
from microbp.arrays import pytree as trees
from microbp.arrays.convert import conversions, operand
from microbp.arrays.tensor import new_leaf
from microbp.compiler.ir.graph import Graph
from microbp.compiler.ir.program import Buffers
from microbp.compiler.trace import handlers, indexing, results, scanning
from microbp.compiler.trace.doubts import Doubts
from microbp.compiler.trace.dtypes import FLOAT
from microbp.compiler.trace.instructions import new_trace
from microbp.compiler.trace.integers import integer
from microbp.compiler.trace.recorder import Recorder
from microbp.compiler.trace.results import Fixed, Result
from microbp.compiler.trace.signature import Call, Kind
from microbp.compiler.trace.traced import Traced, traced
from microbp.engine.node import Node, next_number
from microbp.ops.errors import TRACED_TEXT, Traits, Uncompilable
from microbp.ops.events import listening
from microbp.ops.steps import parents
from microbp.transforms.check.log import ignore
from microbp.transforms.scan import tracer

is_tracing = ContextVar("is_tracing", default=False)
recording: ContextVar[Recorder] = ContextVar("recording")
_REMEMBERED = 4  # conversions of constants; those for an op come just before it


class Trace(NamedTuple):
    program: Graph
    results: list[Result | Fixed]
    structure: trees.Structure
    traits: Traits
    doubts: Doubts | None  # unless the program is not to be checked
    has_count: bool  # whether the last result is the count of those doubts


class _Captures:
    """Finds nodes from outside the function, to which its results would carry a gradient."""

    def __init__(self) -> None:
        self._oldest = next_number()
        self._checked: set[Node] = set()

    def check(self, node: Node) -> None:
        waiting = [node]
        while waiting:
            node = waiting.pop()
            if not node.requires_grad:
                continue
            if node._number < self._oldest:
                name = f" {node.label!r}" if node.label else ""
                raise Uncompilable(
                    f"its result carries a gradient to a {type(node).__name__}{name} from outside; "
                    "if none is wanted, use that node's .data"
                )
            if node not in self._checked:
                self._checked.add(node)
                waiting += parents(node)


def _inputs(recorder: Recorder, call: Call) -> list[Any]:
    """The call's leaves as the function sees them. The single numbers are one input."""
    values = [leaf.value for leaf in call.leaves]
    singles = [i for i, leaf in enumerate(call.leaves) if leaf.kind is Kind.NUMBER]
    packed = np.array([values[i] for i in singles], float)
    numbers, inputs = Traced(recorder, recorder.input(packed), packed.shape), {}
    for kind in (Kind.ARRAY, Kind.ROWS):
        for i, leaf in enumerate(call.leaves):
            if leaf.kind is kind:
                x = leaf.value
                if kind is Kind.ROWS:
                    x = x[0] if len(x) else np.ones(leaf.shape)
                place = recorder.input(operand(x), is_sample=kind is Kind.ROWS)
                inputs[i] = Traced(recorder, place, leaf.shape)
    for i, x in (inputs | dict(zip(singles, numbers, strict=True))).items():
        x = x.seen_as(call.leaves[i].dtype)
        if x.dtype.kind in "iu":
            values[i] = integer(x, frozenset([i]))
        else:  # a mask is no node, just as the result of a comparison is none
            values[i] = x if x.dtype.kind == "b" else new_leaf(x, False)
    return values


def trace(function: Callable[..., Any], call: Call, stacked: bool, is_checked: bool) -> Trace:
    sizes = {kind: [math.prod(x.shape) for x in call.leaves if x.kind is kind] for kind in Kind}
    shared, by_row = [len(sizes[Kind.NUMBER]), *sizes[Kind.ARRAY]], sizes[Kind.ROWS]
    recorder, _ = new_trace()
    captures, token = _Captures(), is_tracing.set(True)
    current = recording.set(recorder)
    scans = tracer.set(scanning.Scans(recorder))
    converted = conversions.set(deque(maxlen=_REMEMBERED))
    outside = handlers.caller.set(handlers.Caller(sys._getframe(), warnings.filters))
    try:
        args, kwargs = call.with_values(_inputs(recorder, call))
        doubts = Doubts(recorder) if is_checked else None
        with listening(doubts or ignore):
            leaves, structure = trees.flatten(follow.run(function, args, kwargs))
        results.check_containers(structure)
        pairs = [results.unwrapped(leaf, bool(by_row)) for leaf in leaves]
        for node in (leaf for leaf, _ in pairs if isinstance(leaf, Node)):
            captures.check(node)
        if recorder.has_made_text and _has_text(leaves, structure):
            raise Uncompilable("it returns text, and formats a computed number")
        outputs = [results.output_for(leaf, recorder, bool(by_row)) for leaf, _ in pairs]
        if (count := doubts.count() if doubts else None) is not None:
            outputs, pairs = [*outputs, count], [*pairs, (count, None)]
        # Single numbers share the first output buffer, unless each has a column of its own.
        computed = [y for y in outputs if isinstance(y, Traced)]
        singles = [y for y in computed if not (y.shape or stacked)]
        arrays = [indexing.stack(*singles, axis=0) if singles else traced(np.zeros(0), recorder)]
        arrays += [y for y in computed if y.shape or stacked]
    finally:
        is_tracing.reset(token)
        recording.reset(current)
        tracer.reset(scans)
        conversions.reset(converted)
        handlers.caller.reset(outside)
        recorder.finished = True

    program = scanning.pruned(recorder.graph(len(shared) + len(by_row), [y.place for y in arrays]))
    buffers = Buffers(shared, by_row, [y.size for y in arrays], stacked)
    summed = bool(by_row) and not stacked
    described = [
        y if isinstance(y, Fixed) else Result(y.shape, FLOAT if summed else y.dtype, wrap)
        for y, (_, wrap) in zip(outputs, pairs, strict=True)
    ]
    program = replace(program, buffers=buffers)
    return Trace(program, described, structure, recorder.traits, doubts, count is not None)


def _has_text(leaves: list[Any], structure: trees.Structure) -> bool:
    """Whether a result holds text that may have come from a traced number."""
    keys = "".join(trees.paths(structure, ""))
    return TRACED_TEXT in keys or any(isinstance(x, str | bytes) for x in leaves)
