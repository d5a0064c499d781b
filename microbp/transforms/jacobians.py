"""All the derivatives of a recorded call."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from microbp.arrays import trees
from microbp.arrays.ops import moves
from microbp.arrays.shape import Shape, shape_of
from microbp.engine.op import Number
from microbp.transforms.recording import Recording


def jacobian_of(recording: Recording, sparse: bool = False) -> Any:
    outputs, inputs = (list(map(shape_of, side)) for side in (recording.outputs, recording.inputs))
    if sum(map(math.prod, inputs)) < sum(map(math.prod, outputs)):
        columns = list(_blocks(recording.transposed(), seeds_first=False))
        rows = [[column[i] for column in columns] for i in range(len(outputs))]
    else:
        rows = list(_blocks(recording, seeds_first=True))
    return trees.build(recording.result_structure, (recording.as_arguments(row) for row in rows))


def _blocks(recording: Recording, seeds_first: bool) -> Iterator[list[Number]]:
    """For each output, its derivative by each input: one pass for each entry of the output."""
    for i, y in enumerate(recording.outputs):
        seeds: list[Number] = [None] * len(recording.outputs)
        passes = []
        for seeds[i] in _units(shape_of(y)):
            passes.append(recording.pull_back(seeds))
        blocks = []
        for j, x in enumerate(recording.inputs):
            shape = shape_of(y) + x.shape if seeds_first else x.shape + shape_of(y)
            parts = [adjoints[j] for adjoints in passes]
            if len(parts) > 1:
                parts = [moves.stack(*parts, axis=0 if seeds_first else x.ndim)]
            blocks.append(moves.reshaped(parts[0], shape) if parts else np.zeros(shape))
        yield blocks


def _units(shape: Shape) -> Iterator[Number]:
    for place in np.ndindex(shape):
        unit = np.zeros(shape)
        unit[place] = 1.0
        yield unit if shape else 1.0
