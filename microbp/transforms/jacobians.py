"""All the derivatives of a recorded call."""

from typing import Any

import numpy as np

from microbp.arrays import trees
from microbp.arrays.ops import moves
from microbp.arrays.shape import shape_of
from microbp.engine.op import Number
from microbp.transforms.batches import moved
from microbp.transforms.passes import pulled_back, size_of, spans
from microbp.transforms.recording import Recording


def jacobian_of(recording: Recording, sparse: bool = False) -> Any:
    rows = _blocks(recording)
    return trees.build(recording.result_structure, map(recording.as_arguments, rows))


def _blocks(recording: Recording) -> list[list[Number]]:
    """For each output, its derivative by each input. The side with fewer entries is seeded."""
    outputs, inputs = recording.outputs, recording.inputs
    height, width = sum(map(size_of, outputs)), sum(map(size_of, inputs))
    if width < height:
        stacks = pulled_back(recording.transposed(), np.arange(width))
        columns = spans(inputs)
        blocks = [[moved(_cut(s, at), 0, len(s.shape) - 1) for at in columns] for s in stacks]
    else:
        stacks = pulled_back(recording, np.arange(height))
        blocks = [[_cut(stack, at) for stack in stacks] for at in spans(outputs)]
    return [
        [moves.reshaped(block, shape_of(y) + x.shape) for x, block in zip(inputs, row, strict=True)]
        for y, row in zip(outputs, blocks, strict=True)
    ]


def _cut(stack: Number, span: tuple[int, int]) -> Number:
    return stack if span == (0, stack.shape[0]) else moves.take(stack, index=(slice(*span),))
