"""The small problems that are put to the homework, and what comes back."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from microbp.textbook.equations import Array, activate, forward, weighted_input


@dataclass(frozen=True, eq=False)
class Probe:
    """Weights, examples and λ, in the textbook's layout whatever the homework's style."""

    thetas: Sequence[Array]
    X: Array
    Y: Array
    ridge: float = 0.0

    @property
    def m(self) -> int:
        return len(self.X)

    @property
    def sizes(self) -> tuple[int, ...]:
        return (self.X.shape[1], *(len(theta) for theta in self.thetas))

    def rows(self, which: Sequence[int]) -> Self:
        """The same network on some of the examples."""
        return replace(self, X=self.X[list(which)], Y=self.Y[list(which)])

    def examples(self) -> list[Self]:
        return [self.rows([i]) for i in range(self.m)]


@dataclass(frozen=True, eq=False)
class Answer:
    """What the homework returned for a probe, put back into the textbook's layout."""

    probe: Probe
    cost: float | None
    gradients: list[Array]
    turned: tuple[int, ...] = ()  # the matrices that came back in their transposed shape


@dataclass(frozen=True)
class Bench:
    """The kind of probe on which some homework runs."""

    sizes: tuple[int, ...]
    classes: tuple[int, ...]  # the labels that it can take, counted from 0
    batches: tuple[int, ...]  # numbers of examples; empty if it only runs on one
    ridge: bool  # whether it runs with λ > 0
    copies: int = 1  # how often a lone example is repeated, for code that fails on m = 1

    def draw(self, m: int, generator: np.random.Generator, turn: int = 0) -> Probe:
        """Make a probe on which no slip can hide: no weight or z is near 0, no unit saturated.

        Successive `turn`s start at different labels, the two outermost first.
        """
        X = _away_from_zero((m, self.sizes[0]), generator) * 1.3
        thetas, a = [], X[:1]
        for layer, (before, after) in enumerate(pairwise(self.sizes)):
            theta = _away_from_zero((after, before + 1), generator)
            theta[:, 1:] /= np.sqrt(before)
            # Were the units relu, every third would be off, and a lone unit on some turns.
            off = np.arange(after) % 3 == 1 if after > 1 else np.array([turn == 2 + layer % 2])
            signs = generator.permutation(np.where(off, -1.0, 1.0))
            z = weighted_input(theta, a)[0]
            theta *= (signs * np.sign(z))[:, None]
            theta[:, 0] += signs * np.maximum(0.3 - np.abs(z), 0)  # near 0, activations look alike
            thetas.append(theta)
            a = activate(weighted_input(theta, a), "relu")
        labels = np.resize(np.roll(self.classes, 1 - turn), m)
        return Probe(thetas, _off_the_kinks(thetas, X), targets(labels, self.sizes[-1]))


def targets(labels: np.ndarray, outputs: int) -> Array:
    """One-hot rows, or for a single output the labels 0 and 1 themselves."""
    columns = np.arange(outputs) if outputs > 1 else np.array([1])
    return np.asarray(labels[:, None] == columns, dtype=np.float64)


def class_numbers(Y: Array) -> np.ndarray:
    """The inverse of `targets`."""
    return np.asarray(Y.argmax(axis=1) if Y.shape[1] > 1 else Y[:, 0], dtype=np.int64)


def _away_from_zero(shape: tuple[int, int], generator: np.random.Generator) -> Array:
    spread = generator.uniform(-0.7, 0.7, shape)
    return spread + np.copysign(0.3, spread)


def _off_the_kinks(thetas: list[Array], X: Array) -> Array:
    """Nudge any example with a z so near relu's kink that float32 could put it on either side."""
    for _ in range(10):
        z, _ = forward(thetas, X, "relu", "linear")
        near = np.abs(np.hstack(list(z.values()))).min(axis=1) < 1e-5
        if not near.any():
            break
        X = X + 0.01 * near[:, None]
    return X
