"""All the derivatives of a recorded call, as arrays or as sparse matrices."""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from microbp.arrays import pytree as trees
from microbp.engine.op import Number, Operand
from microbp.ops import shape as moves
from microbp.ops.errors import Uncompilable
from microbp.ops.shape import shape_of
from microbp.transforms.jacobian.batching import moved
from microbp.transforms.jacobian.colouring import Colouring, colouring_for
from microbp.transforms.jacobian.passes import Integers, batched_vjp, joined, size_of, spans
from microbp.transforms.jacobian.patterns import TooDense
from microbp.transforms.jacobian.sparsity import pattern_of
from microbp.transforms.recording import Recording, Tree

Span = tuple[int, int]

_MOST_SPARSE_ENTRIES = 50_000_000
# A dense Jacobian is also found by colouring, if it is this large and this empty.
_MIN_SEEDS_TO_COLOUR, _MIN_SPARSITY = 256, 32


def jacobian_of(recording: Recording, sparse: bool = False) -> Tree:
    """The result's structure, with the argument's structure of blocks at each of its leaves."""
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
    if min(height, width) >= _MIN_SEEDS_TO_COLOUR and not recording.is_nested:
        with suppress(TooDense):
            most = min(height * width // _MIN_SPARSITY, _MOST_SPARSE_ENTRIES)
            colouring, entries = _compressed(recording, most)
            whole = moves.scatter(
                entries, indices=[(colouring.rows, colouring.columns)], shape=(height, width)
            )
            return [[_cut(_cut(whole, r), c, axis=1) for c in columns] for r in rows]
    if width < height and (stacks := _batched_jvp(recording, np.arange(width))) is not None:
        return [[moved(_cut(s, at), 0, len(s.shape) - 1) for at in columns] for s in stacks]
    stacks = batched_vjp(recording, np.arange(height))
    return [[_cut(stack, at) for stack in stacks] for at in rows]


def _batched_jvp(recording: Recording, seed_of: Integers) -> list[Number] | None:
    """JVPs, by transposing the VJP. That differentiates the rules: None if one is opaque."""
    try:
        return batched_vjp(recording.transposed(), seed_of)
    except TypeError:
        return None


def _cut(x: Number, span: Span, axis: int = 0) -> Number:
    if span == (0, x.shape[axis]):
        return x
    return moves.take(x, index=moves.along(axis, slice(*span)))


def _compressed(recording: Recording, most: int) -> tuple[Colouring, Number]:
    """The entries that the sparsity pattern allows, from one pass for each colour."""
    height, width = _sizes(recording)
    keys = pattern_of(recording, most).tobytes()
    colouring = colouring_for(keys, height, width, True)
    forward = (
        _batched_jvp(recording, colouring.column_seeds)
        if colouring.column_seeds.max(initial=-1) >= 0
        else []
    )
    if forward is None:
        colouring, forward = colouring_for(keys, height, width, False), []
    back = batched_vjp(recording, colouring.row_seeds)
    # One long vector, with the reverse passes' results and then the forward ones'.
    found = [_flat(stacks) for stacks in (back, forward) if stacks]
    if not found:
        return colouring, np.zeros(0)
    seeds = colouring.column_seeds[colouring.columns]
    in_back = colouring.row_seeds[colouring.rows] * width + colouring.columns
    places = np.where(seeds < 0, in_back, size_of(found[0]) + seeds * height + colouring.rows)
    return colouring, moves.take(joined(found, 0), index=(places,))


def _flat(stacks: list[Number]) -> Number:
    tables = [moves.reshaped(x, (x.shape[0], int(np.prod(x.shape[1:])))) for x in stacks]
    return moves.reshaped(joined(tables, 1), (sum(map(size_of, tables)),))


def _sparse(recording: Recording) -> Tree:
    if recording.is_nested:
        raise TypeError(
            "a sparse matrix cannot carry a gradient, but this one depends on a node from outside "
            "or is being differentiated; leave out sparse=True"
        )
    try:
        colouring, entries = _compressed(recording, _MOST_SPARSE_ENTRIES)
    except TooDense:
        raise ValueError(
            f"this Jacobian is not sparse: more than {_MOST_SPARSE_ENTRIES:,} of its entries, or "
            "of those of a step on the way, can be other than zero. Use bp.jvp, bp.vjp or bp.hvp."
        ) from None
    result, rows = _vectors(recording.result_structure, recording.outputs)
    argument, columns = _vectors(recording.argument_structure, recording.inputs)
    blocks = ([_block(colouring, entries, r, c) for c in columns] for r in rows)
    return trees.build(result, (trees.build(argument, row) for row in blocks))


def _vectors(structure: trees.Structure, parts: list[Number]) -> tuple[trees.Structure, list[Span]]:
    """A list or tuple of single numbers counts as one vector."""
    is_flat = structure is not None and structure.keys is None and not any(structure.children)
    if is_flat and not any(map(shape_of, parts)):
        return None, [(0, len(parts))]
    return structure, spans(parts)


class CsrLayout(NamedTuple):
    """The index arrays and shape of a CSR matrix, without its entries."""

    columns: Integers
    starts: Integers
    shape: tuple[int, int]

    @classmethod
    def of(cls, matrix: Any) -> "CsrLayout":
        return cls(matrix.indices.copy(), matrix.indptr.copy(), matrix.shape)

    def filled(self, entries: Any) -> Any:
        from scipy.sparse import csr_array

        return csr_array((entries, self.columns.copy(), self.starts.copy()), self.shape)


class TracedMatrix:
    """A sparse Jacobian in a trace. The compiled function fills its layout on the way out."""

    def __init__(self, layout: CsrLayout, entries: Number) -> None:
        self.layout, self.entries = layout, entries

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        raise Uncompilable("it goes on to compute with a sparse Jacobian")


def _block(colouring: Colouring, entries: Number, rows: Span, columns: Span) -> Any:
    first, last = np.searchsorted(colouring.rows, rows)
    here = colouring.columns[first:last]
    places = first + np.flatnonzero((columns[0] <= here) & (here < columns[1]))
    starts = np.searchsorted(colouring.rows[places], np.arange(rows[0], rows[1] + 1))
    shape = rows[1] - rows[0], columns[1] - columns[0]
    kind = np.int32 if max(*shape, len(places)) < 2**31 else np.int64  # as SciPy's solvers need
    layout = CsrLayout(
        (colouring.columns[places] - columns[0]).astype(kind), starts.astype(kind), shape
    )
    if len(places) < len(colouring.rows):
        entries = moves.take(entries, index=(places,))
    return TracedMatrix(layout, entries) if isinstance(entries, Operand) else layout.filled(entries)
