"""Lay the numbers of nested arguments or results out in one flat array, and name its entries."""

import math
from bisect import bisect_right
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from microbp.arrays import pytree as trees
from microbp.arrays.numpy.shapes import concatenate, ravel, reshape
from microbp.engine.op import Number
from microbp.ops.shape import shape_of
from microbp.ops.steps import seen_of
from microbp.transforms.recording import as_numbers


class Layout:
    """Where each leaf of a tree lies in the flat array `numbers`."""

    def __init__(self, tree: Any, root: str) -> None:
        leaves, self._structure = trees.flatten(tree)
        leaves = as_numbers(leaves, self._structure, root)
        self._paths = list(trees.paths(self._structure, root))
        self._shapes = [shape_of(leaf) for leaf in leaves]
        self._starts = [0, *accumulate(map(math.prod, self._shapes))]
        self.numbers = np.array(_joined([seen_of(leaf) for leaf in leaves]), dtype=float)

    def build(self, x: Number) -> Any:
        """The tree, with the entries of `x` in place of its own."""
        leaves = [
            reshape(x[start:stop], shape) if shape else x[start]
            for shape, (start, stop) in zip(self._shapes, pairwise(self._starts), strict=True)
        ]
        return trees.build(self._structure, leaves)

    def flat_like(self, tree: Any, root: str) -> Number:
        """Flatten another tree, which must have this one's structure and shapes."""
        leaves = list(trees.leaves_like(self._structure, tree, root))
        leaves = as_numbers(leaves, self._structure, root)
        for path, shape, leaf in zip(self._paths, self._shapes, leaves, strict=True):
            if shape_of(leaf) != shape:
                raise ValueError(
                    f"{root} must give shape {shape} for {path}, but gave {shape_of(leaf)}"
                )
        return _joined(leaves)

    def name(self, entry: int) -> str:
        leaf = bisect_right(self._starts, entry) - 1
        index = np.unravel_index(entry - self._starts[leaf], self._shapes[leaf])
        return self._paths[leaf] + (str(list(map(int, index))) if index else "")


def flat(tree: Any, root: str) -> Number:
    """All the numbers or nodes of a tree, along one axis."""
    return _joined(as_numbers(*trees.flatten(tree), root))


def _joined(leaves: list[Number]) -> Number:
    return concatenate([np.empty(0), *map(ravel, leaves)])
