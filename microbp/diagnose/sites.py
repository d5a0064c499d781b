"""The values that enter each equation at one layer, and what the equation makes of them.

As in the closed form, `z`, `a`, `y` and `delta` are rows.
"""

from dataclasses import dataclass

import numpy as np

from microbp.textbook import equations
from microbp.textbook.equations import Array


def slope_from_a(a: Array, h: str) -> Array:
    """The slope as courses write it, in terms of the activation."""
    match h:
        case "sigmoid" | "softmax":  # of softmax's Jacobian, this is the diagonal
            return a * (1 - a)
        case "tanh":
            return 1 - a**2
        case "relu":
            return np.heaviside(a, 0.0)
        case _:
            return np.ones_like(a)


def shifted(y: Array, by: int, *, wrap: bool) -> Array:
    """Targets moved along by one class. Without `wrap`, the class that falls off has no 1."""
    moved = np.roll(y, by, axis=1)
    if not wrap:
        moved[:, 0 if by > 0 else -1] = 0
    return moved


SHIFTS = [(by, wrap) for by in (-1, 1) for wrap in (True, False)]


@dataclass(frozen=True, eq=False)
class Output:
    z: Array
    a: Array
    y: Array
    h: str
    loss: str

    @property
    def has_slope(self) -> bool:
        return self.loss == "squared" and self.h != "linear"

    def delta(self, y: Array) -> Array:
        return (self.a - y) * (slope_from_a(self.a, self.h) if self.has_slope else 1.0)

    def right(self) -> Array:
        return self.delta(self.y)


@dataclass(frozen=True, eq=False)
class Hidden:
    theta: Array  # from this layer to the next
    gradient: Array  # the homework's own, for `theta`
    next_delta: Array
    z: Array
    a: Array
    h: str
    slope: Array

    @property
    def incoming(self) -> Array:
        return self.next_delta @ equations.without_bias(self.theta)

    @property
    def largest_term(self) -> float:
        """The terms of the sum can cancel, but their rounding errors do not."""
        return float(np.abs(self.next_delta.T * self.theta[:, 1:] * self.slope).max())

    def right(self) -> Array:
        return self.incoming * self.slope


@dataclass(frozen=True, eq=False)
class Weights:
    """One example's gradient of one matrix. It holds δ twice: as column 0, and times a."""

    gradient: Array
    a: Array
    z: Array  # of the same layer as `a`; for the input, x again
    theta: Array

    @property
    def delta_by_bias(self) -> Array:
        return self.gradient[:, :1].T

    @property
    def delta_by_weights(self) -> Array:
        length = float(np.vdot(self.a, self.a))
        return self.a @ self.gradient[:, 1:].T / length if length else self.delta_by_bias

    @property
    def delta_by_row(self) -> Array:
        """Where δ lies if the whole matrix is transposed, which only a square one can hide."""
        rows, columns = self.gradient.shape
        return self.gradient[:1] if rows == columns else self.delta_by_bias

    def with_bias(self, column: Array | float) -> Array:
        """The weights' own part of the gradient, beside some other bias gradient."""
        gradient = equations.weight_gradient(self.delta_by_weights, self.a)
        gradient[:, 0] = np.ravel(column)
        return gradient

    def with_weights(self, block: Array) -> Array | None:
        fits = block.shape == self.gradient[:, 1:].shape
        return np.hstack([self.gradient[:, :1], block]) if fits else None

    def right(self) -> Array:
        return equations.weight_gradient(self.delta_by_bias, self.a)


@dataclass(frozen=True, eq=False)
class Batch:
    parts: Array  # the homework's own gradient of one matrix for each example, stacked
    mean: bool
    factor: float  # the convention's, which the parts already carry
    depth: int  # how many matrices lie above this one

    @property
    def m(self) -> int:
        return len(self.parts)

    @property
    def total(self) -> Array:
        return np.asarray(self.parts.sum(axis=0))

    def right(self) -> Array:
        return self.total / self.m if self.mean else self.total


@dataclass(frozen=True, eq=False)
class Ridge:
    theta: Array
    of_squares: float  # the factor of S in the objective
    m: int

    def with_biases(self) -> Array:
        return 2 * self.of_squares * self.theta

    def right(self) -> Array:
        return self.of_squares * equations.ridge_gradient(self.theta)
