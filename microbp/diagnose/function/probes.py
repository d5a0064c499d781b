"""The small problems that are put to a function, and what comes back."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from microbp._pickles import picklable
from microbp.textbook.equations import Array, weighted_input

MOST_CLASSES = 30  # that one batch holds


@picklable
@dataclass(frozen=True, eq=False)
class Probe:
    """Weights, examples and λ, in the textbook's layout whatever the function's style."""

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

    def rows(self, which: list[int]) -> Self:
        """The same network on some of the examples."""
        return replace(self, X=self.X[which], Y=self.Y[which])

    def __str__(self) -> str:
        examples = "one example" if self.m == 1 else f"{self.m} examples"
        return f"a {'-'.join(map(str, self.sizes))} network and {examples}"


@picklable
@dataclass(frozen=True, eq=False)
class Answer:
    """What came back for a probe, in the textbook's layout. The cost is NaN if there was none.

    Where the examples were put one at a time, the cost and each gradient have an axis for them.
    """

    probe: Probe
    cost: Array
    gradients: list[Array]
    turned: tuple[int, ...] = ()  # the matrices that came back in their transposed shape

    @property
    def has_cost(self) -> bool:
        return not np.isnan(self.cost).any()


@picklable
@dataclass(frozen=True)
class Design:
    """The kind of probe on which some function runs."""

    sizes: tuple[int, ...]
    classes: tuple[int, ...]  # the labels that it can take, counted from 0
    batches: tuple[int, ...]  # numbers of examples; empty if it only runs on one
    ridge: bool  # whether it runs with λ > 0
    copies: int = 1  # how often a lone example is repeated, for code that fails on m = 1
    unbiased: tuple[int, ...] = ()  # the matrices whose biases it never reads

    def draw(self, m: int, generator: np.random.Generator, ridge: float = 0.0) -> Probe:
        """Make a probe on which no slip can hide: no weight is near 0, and no unit saturated."""
        a = pool = 1.3 * _away_from_zero((8 * m, self.sizes[0]), generator)
        thetas, unfit = [], np.zeros(len(pool), bool)
        for layer, (before, after) in enumerate(pairwise(self.sizes), start=1):
            theta = _away_from_zero((after, before + 1), generator)
            theta[:, 1:] /= np.sqrt(before)
            if layer in self.unbiased:  # z would fade, and near 0 the activations look alike
                theta[:, 0] = 0
                theta *= np.clip(0.8 / weighted_input(theta, a).std(), 1, 3)
            # Were the units relu, some would be on and some off, and a lone one each in turn.
            z = weighted_input(theta, a)
            if after == 1 and layer not in self.unbiased:
                theta[:, 0] -= (z[:m].min() + z[:m].max()) / 2
            else:
                theta *= np.where((z[0] > 0) == (np.arange(after) % 3 == 1), -1, 1)[:, None]
            z = weighted_input(theta, a)
            thetas.append(theta)
            a = np.maximum(z, 0)
            if layer + 1 < len(self.sizes):
                unfit |= np.abs(z).min(axis=1) < 1e-5  # float32 could be on either side of the kink
                unfit |= ~a.any(axis=1) & (after > 1 or layer + 1 in self.unbiased)  # it hides δ
        labels = np.resize(np.roll(self.classes, 1), m)  # the two outermost first
        X = pool[np.resize(np.flatnonzero(~unfit | unfit.all()), m)]
        return Probe(thetas, X, targets(labels, self.sizes[-1]), ridge * self.ridge)


def targets(labels: np.ndarray, outputs: int) -> Array:
    """One-hot rows, or for a single output the labels 0 and 1 themselves."""
    columns = np.arange(outputs) if outputs > 1 else np.array([1])
    return np.asarray(labels[:, None] == columns, dtype=np.float64)


def _away_from_zero(shape: tuple[int, int], generator: np.random.Generator) -> Array:
    spread = generator.uniform(-0.7, 0.7, shape)
    return spread + np.copysign(0.3, spread)
