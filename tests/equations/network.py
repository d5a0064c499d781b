"""The network on trial, twice: as the engine's graph, and as plain numbers.

Layers are numbered from 1 to L, and units from 1, as in the textbook: `a[l][0]` is the constant 1,
and `theta[l][j, k]` leads from unit k of layer l into unit j of layer l + 1.

The graph is built literally, from products, sums, sigmoid and log. It is told nothing of δ, so
whatever its adjoints hold came out of the generic rules.
"""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from hypothesis import strategies as st

import microbp as bp
from microbp import Tensor, Value

METHODS = ["closed_form", "value", "tensor", "compiled"]
HEADS = [
    ("sigmoid", "cross_entropy"),
    ("sigmoid", "deviance"),
    ("sigmoid", "squared"),
    ("softmax", "cross_entropy"),
    ("softmax", "deviance"),
    ("linear", "squared"),
]


@dataclass(frozen=True)
class Case:
    thetas: list
    X: np.ndarray
    Y: np.ndarray
    ridge: float

    @classmethod
    def random(cls, sizes, examples=7, ridge=0.7, seed=0):
        """Nonzero biases and soft targets: zeros and ones would hide mistakes."""
        rng = np.random.default_rng(seed)
        thetas = [rng.uniform(-1, 1, (s, r + 1)) for r, s in pairwise(sizes)]
        X = rng.normal(size=(examples, sizes[0]))
        return cls(thetas, X, rng.uniform(0.05, 0.95, (examples, sizes[-1])), ridge)

    @property
    def L(self):
        return len(self.thetas) + 1

    def units(self, layer):
        """1, ..., s_l"""
        size = self.X.shape[1] if layer == 1 else len(self.thetas[layer - 2])
        return range(1, size + 1)

    def example(self, i):
        return replace(self, X=self.X[i : i + 1], Y=self.Y[i : i + 1])

    def __repr__(self):
        sizes = [len(self.units(layer)) for layer in range(1, self.L + 1)]
        return f"Case(sizes={sizes}, examples={len(self.X)}, ridge={self.ridge})"


UNEQUAL_WIDTHS = Case.random((3, 5, 4, 2))

cases = st.builds(
    Case.random,
    sizes=st.lists(st.integers(1, 4), min_size=2, max_size=5),
    examples=st.integers(1, 4),
    ridge=st.sampled_from([0.0, 0.7, 12.0]),
    seed=st.integers(0, 999),
)


def targets(case, output):
    """The case's Y, with rows that sum to 1 where a softmax needs that."""
    return case.Y / case.Y.sum(axis=1, keepdims=True) if output == "softmax" else case.Y


def h(x):
    return 1 / (1 + np.exp(-x))


def h_prime(x):
    """The slope of h by the quotient rule, so as not to assume that it is h(1 − h)."""
    return np.exp(-x) / (1 + np.exp(-x)) ** 2


class Numbers:
    """The forward pass of a case's first example, without the engine. Index 0 of z is unused."""

    def __init__(self, case):
        self.theta, self.z, self.a = {}, {}, {1: np.r_[1, case.X[0]]}
        for layer, theta in enumerate(case.thetas, start=1):
            self.theta[layer] = numbered_from_1(theta)
            z = theta @ self.a[layer]
            self.z[layer + 1], self.a[layer + 1] = numbered_from_1(z), np.r_[1, h(z)]
        self.y = numbered_from_1(case.Y[0])


def numbered_from_1(array):
    """Put NaN in row 0, so that a sum which strays there cannot pass."""
    return np.concatenate([np.full((1, *np.shape(array)[1:]), np.nan), array])


class Graph:
    """A case as a graph, and the adjoints that a reverse pass leaves on it.

    A subclass makes `_theta`, `_z` and `_a` by layer, `sum_of_costs` (ΣC) and `squares` (S).
    """

    def __init__(self, case):
        self.case = case
        self._theta, self._z, self._a = {}, {}, {}
        self._build(case)

    @classmethod
    def of_cost(cls, case):
        """The graph of the first example's cost C, after the reverse pass from C."""
        graph = cls(case.example(0))
        graph.sum_of_costs.backward()
        return graph

    @classmethod
    def of_activation(cls, case, layer, unit):
        """The graph of the first example, after the reverse pass from one activation."""
        graph = cls(case.example(0))
        graph._a[layer][0][unit - 1].backward()
        return graph

    @classmethod
    def of_objective(cls, case, loss="cross_entropy"):
        """The graph of J or D over all examples, after the reverse pass from it."""
        graph, m = cls(case), len(case.X)
        if loss == "deviance":
            graph.objective = 2 / m * graph.sum_of_costs + case.ridge * graph.squares
        else:
            graph.objective = graph.sum_of_costs / m + case.ridge / (2 * m) * graph.squares
        graph.objective.backward()
        return graph

    def d_theta(self, layer):
        return numbered_from_1(self._adjoints(self._theta[layer]))

    def d_z(self, layer, example=0):
        return numbered_from_1(self._adjoints(self._z[layer])[example])

    def d_a(self, layer, example=0):
        return numbered_from_1(self._adjoints(self._a[layer])[example])

    def gradients(self):
        return [self._adjoints(theta) for theta in self._theta.values()]


class ValueGraph(Graph):
    """One node for every number."""

    def _build(self, case):
        self._a[1] = [[Value(x) for x in example] for example in case.X]
        for layer, theta in enumerate(case.thetas, start=1):
            self._theta[layer] = [[Value(weight) for weight in row] for row in theta]
            self._z[layer + 1] = [
                [dot(row, [1, *a]) for row in self._theta[layer]] for a in self._a[layer]
            ]
            self._a[layer + 1] = [[bp.sigmoid(z) for z in row] for row in self._z[layer + 1]]
        self.sum_of_costs = sum(
            cross_entropy(a, y)
            for outputs, targets in zip(self._a[case.L], case.Y, strict=True)
            for a, y in zip(outputs, targets, strict=True)
        )
        self.squares = sum(dot(row[1:], row[1:]) for t in self._theta.values() for row in t)

    @staticmethod
    def _adjoints(nodes):
        return np.array([[node.grad for node in row] for row in nodes])


class TensorGraph(Graph):
    """One node for every layer."""

    def _build(self, case):
        self._a[1] = Tensor(case.X)
        for layer, theta in enumerate(case.thetas, start=1):
            self._theta[layer] = Tensor(theta)
            with_constant = bp.hstack([np.ones((len(case.X), 1)), self._a[layer]])
            self._z[layer + 1] = with_constant @ self._theta[layer].T
            self._a[layer + 1] = bp.sigmoid(self._z[layer + 1])
        self.sum_of_costs = cross_entropy(self._a[case.L], case.Y).sum()
        self.squares = sum((theta[:, 1:] ** 2).sum() for theta in self._theta.values())

    @staticmethod
    def _adjoints(node):
        return node.grad


def dot(weights, activations):
    return sum(weight * a for weight, a in zip(weights, activations, strict=True))


def cross_entropy(a, y):
    return -(y * bp.log(a) + (1 - y) * bp.log(1 - a))


def equal(left, right):
    """Equal to 12 digits. A NaN equals nothing."""
    return np.shape(left) == np.shape(right) and np.allclose(left, right, rtol=1e-12, atol=1e-14)
