"""Batched VJPs: pull many seeds back through a recording, as many at a time as memory allows.

Here the entries of all the outputs are numbered in one run, and so are those of the inputs.
"""

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import NDArray

from microbp.engine.node import Node
from microbp.engine.op import Number, Operand
from microbp.ops import shape as moves
from microbp.ops.errors import Uncompilable
from microbp.ops.shape import shape_of
from microbp.ops.steps import ancestors, parents, step_of, value_of
from microbp.transforms.jacobian.batching import Batch, stacked_of
from microbp.transforms.recording import Recording

Integers = NDArray[np.int64]

# How many numbers the waiting adjoints may hold, by whether they are traced. NumPy is quickest
# while they fit the cache; a trace is shortest with few passes.
_MOST_NUMBERS = {False: 2**19, True: 2**23}


def size_of(x: Number) -> int:
    return math.prod(shape_of(x))


def spans(parts: Sequence[Number]) -> list[tuple[int, int]]:
    """Where each part's entries start and stop."""
    return list(pairwise(accumulate(map(size_of, parts), initial=0)))


def joined(parts: Sequence[Number], axis: int) -> Number:
    if len(parts) == 1:
        return parts[0]
    bounds = tuple(accumulate((part.shape[axis] for part in parts), initial=0))
    return moves.concatenate(*parts, axis=axis, bounds=bounds)


def nodes_of(recording: Recording) -> list[Node]:
    """Those through which a reverse pass goes, youngest first."""
    outputs = (y for y in recording.outputs if isinstance(y, Node))
    return list(filter(recording.is_active, reversed(ancestors(outputs, recording.oldest))))


def batched_vjp(recording: Recording, seed_of: Integers) -> list[Number]:
    """For each input, its adjoints stacked by seed.

    Seed k is 1 at the entries of the outputs where `seed_of` is k, and 0 elsewhere.
    """
    count = int(seed_of.max(initial=-1)) + 1
    if not count:
        return [np.zeros((0, *x.shape)) for x in recording.inputs]
    together = _batch_size(recording) if count > 1 else 1
    groups = np.array_split(np.arange(count), -(-count // together))
    try:
        passes = [_one_pass(recording, seed_of, seeds) for seeds in groups]
    except Exception as error:
        if together == 1 or isinstance(error, Uncompilable | MemoryError):
            raise
        # A rule needs its adjoint as plain numbers. An error of its own comes up again.
        passes = [_one_pass(recording, seed_of, seeds) for seeds in np.arange(count)[:, None]]
    return [joined(parts, 0) for parts in zip(*passes, strict=True)]


def _one_pass(recording: Recording, seed_of: Integers, seeds: Integers) -> list[Number]:
    units = seeds[:, None] == seed_of
    cotangents: list[Number] = []
    for y, (start, stop) in zip(recording.outputs, spans(recording.outputs), strict=True):
        part = units[:, start:stop].reshape(len(seeds), *shape_of(y))
        if not part.any():
            cotangents.append(None)
        elif len(seeds) > 1:
            cotangents.append(Batch(part.astype(float)))
        else:
            cotangents.append(part[0].astype(float) if shape_of(y) else 1.0)
    return [stacked_of(adjoint, len(seeds)) for adjoint in recording.pull_back(cotangents)]


def _batch_size(recording: Recording) -> int:
    """Follow one pass, and count the entries of the adjoints that are held at once."""
    waiting = {y: size_of(y) for y in recording.outputs if isinstance(y, Node)}
    most = held = sum(waiting.values())
    for node in nodes_of(recording):
        if (step := step_of(node)) is None:
            continue
        for x in filter(recording.is_active, parents(node)):
            # What comes back through an index is kept as a piece, until its array's turn.
            more = size_of(node) if step.op is moves.take else 0
            more += 0 if x in waiting else size_of(x)
            waiting[x] = waiting.get(x, 0) + more
            held += more
        most = max(most, held)
        held -= waiting.pop(node, 0)
    traced = any(isinstance(value_of(y), Operand) for y in recording.outputs if isinstance(y, Node))
    return max(1, _MOST_NUMBERS[traced] // max(most, 1))
