"""Where homework keeps each weight: the choices that are its own, and those that are slips."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Literal, Self

import numpy as np

from microbp.textbook.equations import Array

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Layout:
    """Any `order` and `first_label` is right. The other fields describe a fault."""

    order: Literal["C", "F"] = "C"  # an unrolled vector is read by rows (C) or by columns (F)
    first_label: int = 0
    flipped: tuple[int, ...] = ()  # the matrices whose gradient is unrolled in the other order
    backwards: bool = False  # the gradients come last layer first
    bias_last: bool = False  # the last column is taken for the biases

    @property
    def faulty(self) -> bool:
        return self != self.mended()

    def mended(self) -> Self:
        return replace(self, flipped=(), backwards=False, bias_last=False)

    def faults(self, matrices: int, *, unrolled: bool, joined: bool) -> Iterator[Self]:
        """The faults that can occur. `joined` says that weights and biases share a matrix."""
        for count in range(matrices if unrolled else 0, 0, -1):
            for flipped in combinations(range(1, matrices + 1), count):
                yield replace(self, flipped=flipped)
        if matrices > 1:
            yield replace(self, backwards=True)
        if joined:
            yield replace(self, bias_last=True)

    def give(self, thetas: Sequence[Array]) -> list[Array]:
        """Copy the matrices, with the biases where the homework looks for them."""
        return [np.roll(theta, -1, axis=1) if self.bias_last else theta.copy() for theta in thetas]

    def take(self, gradients: list[Array]) -> list[Array]:
        """The inverse of `give`."""
        return [np.roll(g, 1, axis=1) for g in gradients] if self.bias_last else gradients

    def unroll(self, thetas: Sequence[Array]) -> Array:
        return np.concatenate([theta.ravel(self.order) for theta in thetas])

    def rebuild(self, vector: Array, shapes: Sequence[Shape]) -> list[Array]:
        """Cut an unrolled gradient into its matrices."""
        other: Literal["C", "F"] = "F" if self.order == "C" else "C"
        numbered = list(enumerate(shapes, start=1))
        matrices, start = {}, 0
        for layer, shape in numbered[::-1] if self.backwards else numbered:
            piece = vector[start : start + shape[0] * shape[1]]
            order = other if layer in self.flipped else self.order
            matrices[layer] = piece.reshape(shape, order=order)
            start += len(piece)
        return [matrices[layer] for layer, _ in numbered]
