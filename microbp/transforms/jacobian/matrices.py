"""All the derivatives of a recorded call, as arrays or as sparse matrices."""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from microbp.arrays import pytree as trees
from microbp.arrays.shape import shape_of
from microbp.arrays.uncompilable import Uncompilable
from microbp.engine.op import Number, Operand
from microbp.ops import shape as moves
from microbp.transforms.jacobian.batching import moved
from microbp.transforms.jacobian.colouring import Plan, plan_for
from microbp.transforms.jacobian.passes import Integers, joined, pulled_back, size_of, spans
from microbp.transforms.jacobian.patterns import TooDense
from microbp.transforms.jacobian.sparsity import pattern_of
from microbp.transforms.recording import Recording

Span = tuple[int, int]

_MOST_SPARSE_ENTRIES = 50_000_000
# A dense Jacobian is also found by colouring, if it is this large and this empty.
_FEWEST_SEEDS, _EMPTINESS = 256, 32


def jacobian_of(recording: Recording, sparse: bool = False) -> Any:
    if sparse:
        return _sparse(recording)
    rows = [
        [
            moves.reshaped(b, shape_of(y) + x.shape)
            for x, b in zip(recording.inputs, row, strict=True)
        ]
        for y, row in zip(recording.outputs, _dense_blocks(recording), strict=True)
    ]
    return trees.build(recording.result_structure, map(recording.as_arguments, rows))


def _sizes(recording: Recording) -> tuple[int, int]:
    return sum(map(size_of, recording.outputs)), sum(map(size_of, recording.inputs))


def _dense_blocks(recording: Recording) -> list[list[Number]]:
    """For each output, its derivative by each input. The side with fewer entries is seeded."""
    height, width = _sizes(recording)
    rows, columns = spans(recording.outputs), spans(recording.inputs)
    if min(height, width) >= _FEWEST_SEEDS and not recording._nested:
        with suppress(TooDense):
            most = min(height * width // _EMPTINESS, _MOST_SPARSE_ENTRIES)
            plan, entries = _by_colours(recording, most)
            whole = moves.scatter(
                entries, indices=[(plan.rows, plan.columns)], shape=(height, width)
            )
            return [[_cut(_cut(whole, r), c, axis=1) for c in columns] for r in rows]
    if width < height and (stacks := _pushed(recording, np.arange(width))) is not None:
        return [[moved(_cut(s, at), 0, len(s.shape) - 1) for at in columns] for s in stacks]
    stacks = pulled_back(recording, np.arange(height))
    return [[_cut(stack, at) for stack in stacks] for at in rows]


def _pushed(recording: Recording, seed_of: Integers) -> list[Number] | None:
    """Forward passes. They differentiate the rules, so there are none if a rule is opaque."""
    try:
        return pulled_back(recording.transposed(), seed_of)
    except TypeError:
        return None


def _cut(x: Number, span: Span, axis: int = 0) -> Number:
    if span == (0, x.shape[axis]):
        return x
    return moves.take(x, index=moves.along(axis, slice(*span)))


def _by_colours(recording: Recording, most: int) -> tuple[Plan, Number]:
    """The entries that the pattern allows, in the order of the plan."""
    height, width = _sizes(recording)
    keys = pattern_of(recording, most).tobytes()
    plan = plan_for(keys, height, width, True)
    ahead = _pushed(recording, plan.column_seeds) if plan.column_seeds.max(initial=-1) >= 0 else []
    if ahead is None:
        plan, ahead = plan_for(keys, height, width, False), []
    back = pulled_back(recording, plan.row_seeds)
    # One long vector, with the reverse passes' results and then the forward ones'.
    found = [_flat(stacks) for stacks in (back, ahead) if stacks]
    if not found:
        return plan, np.zeros(0)
    seeds = plan.column_seeds[plan.columns]
    in_back = plan.row_seeds[plan.rows] * width + plan.columns
    places = np.where(seeds < 0, in_back, size_of(found[0]) + seeds * height + plan.rows)
    return plan, moves.take(joined(found, 0), index=(places,))


def _flat(stacks: list[Number]) -> Number:
    tables = [moves.reshaped(x, (x.shape[0], int(np.prod(x.shape[1:])))) for x in stacks]
    return moves.reshaped(joined(tables, 1), (sum(map(size_of, tables)),))


def _sparse(recording: Recording) -> Any:
    if recording._nested:
        raise TypeError(
            "a sparse matrix cannot carry a gradient, but this one depends on a node from outside "
            "or is being differentiated; leave out sparse=True"
        )
    try:
        plan, entries = _by_colours(recording, _MOST_SPARSE_ENTRIES)
    except TooDense:
        raise ValueError(
            f"this Jacobian is not sparse: more than {_MOST_SPARSE_ENTRIES:,} of its entries, or "
            "of those of a step on the way, can be other than zero. Use bp.jvp, bp.vjp or bp.hvp."
        ) from None
    result, rows = _vectors(recording.result_structure, recording.outputs)
    argument, columns = _vectors(recording.argument_structure, recording.inputs)
    blocks = ([_block(plan, entries, r, c) for c in columns] for r in rows)
    return trees.build(result, (trees.build(argument, row) for row in blocks))


def _vectors(structure: trees.Structure, parts: list[Number]) -> tuple[trees.Structure, list[Span]]:
    """A list or tuple of single numbers counts as one vector."""
    is_flat = structure is not None and structure.keys is None and not any(structure.children)
    if is_flat and not any(map(shape_of, parts)):
        return None, [(0, len(parts))]
    return structure, spans(parts)


class Layout(NamedTuple):
    """A sparse matrix without its numbers."""

    columns: Integers
    starts: Integers
    shape: tuple[int, int]

    def filled(self, entries: Any) -> Any:
        from scipy.sparse import csr_array

        return csr_array((entries, self.columns.copy(), self.starts.copy()), self.shape)


class TracedMatrix:
    """A sparse Jacobian in a trace. The compiled function fills its layout on the way out."""

    def __init__(self, layout: Layout, entries: Number) -> None:
        self.layout, self.entries = layout, entries

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        raise Uncompilable("it goes on to compute with a sparse Jacobian")


def _block(plan: Plan, entries: Number, rows: Span, columns: Span) -> Any:
    first, last = np.searchsorted(plan.rows, rows)
    here = plan.columns[first:last]
    places = first + np.flatnonzero((columns[0] <= here) & (here < columns[1]))
    starts = np.searchsorted(plan.rows[places], np.arange(rows[0], rows[1] + 1))
    shape = rows[1] - rows[0], columns[1] - columns[0]
    kind = np.int32 if max(*shape, len(places)) < 2**31 else np.int64  # as SciPy's solvers need
    layout = Layout((plan.columns[places] - columns[0]).astype(kind), starts.astype(kind), shape)
    if len(places) < len(plan.rows):
        entries = moves.take(entries, index=(places,))
    return TracedMatrix(layout, entries) if isinstance(entries, Operand) else layout.filled(entries)
