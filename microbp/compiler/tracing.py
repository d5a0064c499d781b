"""Run a function once on traced numbers, and collect the program that it writes."""

import math
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np

from microbp import follow
from microbp.arrays import trees
from microbp.arrays.functions.convert import operand
from microbp.arrays.shape import Shape
from microbp.arrays.steps import new_leaf, parents, seen_of
from microbp.compiler.program import Buffers, Program
from microbp.compiler.signature import Call, Kind, Leaf
from microbp.compiler.tape import Tape, check_size
from microbp.compiler.traced import Traced, places_of
from microbp.engine.node import Node, next_number

is_tracing = ContextVar("is_tracing", default=False)


class Result(NamedTuple):
    """One leaf of what the function returns."""

    shape: Shape
    is_condition: bool


class Fixed(NamedTuple):
    """A leaf of the result that is no float and does not depend on the inputs."""

    value: Any


class Trace(NamedTuple):
    program: Program
    results: list[Result | Fixed]
    structure: trees.Structure


class _Captures:
    """Refuses nodes from outside the function, since the program would keep their old values."""

    def __init__(self) -> None:
        self._oldest = next_number()
        self._checked: set[Node] = set()

    def check(self, node: Node) -> None:
        waiting = [node]
        while waiting:
            node = waiting.pop()
            if node._number < self._oldest:
                name = f" {node.label!r}" if node.label else ""
                raise TypeError(
                    f"the compiled function uses a {type(node).__name__}{name} from outside, and "
                    "would not notice when it changes. Pass its .data as an argument instead."
                )
            if node not in self._checked:
                self._checked.add(node)
                waiting += parents(node)


def in_buffer_order(leaves: list[Leaf]) -> list[int]:
    """The positions of the leaves that are inputs: numbers, then arrays, then rows."""
    kinds = (Kind.NUMBER, Kind.ARRAY, Kind.ROWS)
    return [i for kind in kinds for i, leaf in enumerate(leaves) if leaf.kind is kind]


def trace(function: Callable[..., Any], call: Call, stacked: bool) -> Trace:
    sizes = {kind: [math.prod(x.shape) for x in call.leaves if x.kind is kind] for kind in Kind}
    shared = [len(sizes[Kind.NUMBER]), *sizes[Kind.ARRAY]]
    check_size(sum(shared) + sum(sizes[Kind.ROWS]))
    order = in_buffer_order(call.leaves)
    known = [call.leaves[i].value for i in order if call.leaves[i].kind is not Kind.ROWS]
    tape = Tape([float(x) for part in known for x in np.ravel(part)], sum(sizes[Kind.ROWS]))

    captures, token = _Captures(), is_tracing.set(True)
    try:
        values, start = [leaf.value for leaf in call.leaves], 0
        for i in order:
            shape = call.leaves[i].shape
            x = Traced(tape, np.arange(start, start + math.prod(shape)).reshape(shape))
            values[i] = new_leaf(x != 0 if call.leaves[i].is_mask else x, False)
            start += math.prod(shape)
        args, kwargs = call.with_values(values)
        leaves, structure = trees.flatten(follow.run(function, args, kwargs))
        for node in (leaf for leaf in leaves if isinstance(leaf, Node)):
            captures.check(node)
        outputs = [_output(leaf, tape, by_row=bool(sizes[Kind.ROWS])) for leaf in leaves]
    finally:
        is_tracing.reset(token)
        tape.finished = True

    # Single numbers share the first output buffer, unless each has a column of its own.
    traced = [y for y in outputs if isinstance(y, Traced)]
    groups = [[] if stacked else [y.places for y in traced if not y.shape]]
    groups += [np.ravel(y.places).tolist() for y in traced if y.shape or stacked]
    buffers = Buffers(shared, sizes[Kind.ROWS], list(map(len, groups)), stacked)
    program = Program.from_tape(tape, [x for group in groups for x in group], buffers)
    summed = bool(buffers.per_row) and not stacked
    results = [
        y if isinstance(y, Fixed) else Result(y.shape, y.is_condition() and not summed)
        for y in outputs
    ]
    return Trace(program, results, structure)


def _output(leaf: Any, tape: Tape, by_row: bool) -> Traced | Fixed:
    if leaf is None or isinstance(leaf, str):
        return Fixed(leaf)
    is_plain = isinstance(leaf, int | np.generic | np.ndarray)
    if is_plain and not by_row and np.asarray(leaf).dtype.kind in "biu":
        return Fixed(leaf.copy() if isinstance(leaf, np.ndarray) else leaf)
    try:
        number = operand(leaf)
    except TypeError as error:
        raise TypeError(f"the compiled function's result: {error}") from None
    return Traced(tape, places_of(seen_of(number), tape))
