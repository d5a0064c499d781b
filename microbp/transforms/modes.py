"""What each transform derives from a recording, and what the check may test of that."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate

import numpy as np

from microbp.arrays import pytree as trees
from microbp.engine.op import Number
from microbp.ops.shape import shape_of
from microbp.transforms.check.claim import Claim, Mode, Vector, split, vector, weights
from microbp.transforms.jacobian.matrices import jacobian_of
from microbp.transforms.recording import Recording, Tree, as_numbers


class Reverse(Mode):
    """The gradient of a function that returns one number."""

    def derive(self, recording: Recording) -> Tree:
        return recording.as_arguments(recording.pull_back([1.0]))

    def claim(self, derivative: Tree, sizes: Sequence[int]) -> Claim:
        return Claim(vector(derivative)[None])


class Weighted(Mode):
    """The gradient of the result's inner product with a given cotangent `v`."""

    def __init__(self, v: Tree) -> None:
        self._v = self._seeds = v

    def derive(self, recording: Recording) -> Tree:
        self._seeds = seeds_like(self._v, recording.result_structure, recording.outputs, "v")
        return recording.as_arguments(recording.pull_back(self._seeds))

    def claim(self, derivative: Tree, sizes: Sequence[int]) -> Claim:
        return Claim(vector(derivative)[None], weights=vector(self._seeds))


class Forward(Mode):
    """The derivative of the result along given tangents."""

    def __init__(self, tangents: Tree) -> None:
        self._tangents = tangents

    def derive(self, recording: Recording) -> Tree:
        structure = recording.argument_structure
        self._seeds = seeds_like(self._tangents, structure, recording.inputs, "tangents")
        pushed = recording.transposed().pull_back(self._seeds)
        return trees.build(recording.result_structure, map(recording.exported, pushed))

    def claim(self, derivative: Tree, sizes: Sequence[int]) -> Claim:
        return Claim(vector(derivative)[:, None], tangent=vector(self._seeds))


class Dense(Mode):
    """The Jacobian, as arrays."""

    def derive(self, recording: Recording) -> Tree:
        return jacobian_of(recording)

    def claim(self, derivative: Tree, sizes: Sequence[int]) -> Claim:
        blocks, width = trees.flatten(derivative)[0], len(sizes)
        rows = [
            np.hstack([vector(b).reshape(-1, n) for b, n in zip(row, sizes, strict=True) if n])
            for row in (blocks[k : k + width] for k in range(0, len(blocks), width))
        ]
        return Claim(np.vstack(rows))


class Sparse(Mode):
    """The Jacobian, as sparse matrices."""

    def derive(self, recording: Recording) -> Tree:
        return jacobian_of(recording, sparse=True)

    def claim(self, derivative: Tree, sizes: Sequence[int]) -> Claim:
        from scipy.sparse import block_array

        blocks = [b for b in trees.flatten(derivative)[0] if b.shape[1]]
        width = 1 + list(accumulate(b.shape[1] for b in blocks)).index(sum(sizes))
        rows = [blocks[k : k + width] for k in range(0, len(blocks), width)]
        return Claim(block_array(rows, format="csr"))


class Pullback(Mode):
    """A function from any cotangent to the arguments' adjoints. The check tries one of its own."""

    _cotangent: Tree = None

    def derive(self, recording: Recording) -> Tree:
        if self._cotangent is None:
            self._first = recording
        return partial(_pull_back, recording)

    def claim(self, derivative: Tree, sizes: Sequence[int]) -> Claim:
        if self._cotangent is None:
            self._weights = _levelling(vector(self._first.outputs))
            seeds = split(self._weights, self._first.outputs)
            self._cotangent = trees.build(self._first.result_structure, seeds)
        return Claim(vector(derivative(self._cotangent))[None], weights=self._weights)

    def combined(self, combine: Callable[..., Tree], derivatives: Sequence[Tree]) -> Tree:
        return lambda cotangent: combine(*(pullback(cotangent) for pullback in derivatives))


def _pull_back(recording: Recording, cotangent: Tree) -> Tree:
    seeds = seeds_like(cotangent, recording.result_structure, recording.outputs, "the cotangent")
    return recording.as_arguments(recording.pull_back(seeds))


def _levelling(value: Vector) -> Vector:
    """Weights under which no large entry drowns the rest. One that is not finite gets none."""
    is_finite = np.isfinite(value)
    sizes = abs(value[is_finite & (value != 0)])
    typical = np.median(sizes) if sizes.size else 1.0
    return np.where(is_finite, weights(len(value)) / np.fmax(abs(value) / typical, 1.0), 0.0)


def seeds_like(
    tree: Tree, structure: trees.Structure, like: list[Number], name: str
) -> list[Number]:
    """The leaves of a user's tangent or cotangent, checked against those that it belongs to."""
    seeds = as_numbers(list(trees.leaves_like(structure, tree, name)), structure, name)
    for path, seed, x in zip(trees.paths(structure, name), seeds, like, strict=True):
        if shape_of(seed) != shape_of(x):
            raise ValueError(f"{path} must have shape {shape_of(x)}, but has {shape_of(seed)}")
    return seeds
