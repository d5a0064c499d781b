"""The quantities that `check` compares, and the record of one route's comparison."""

from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from microbp._pickles import picklable
from microbp.textbook import Run
from microbp.textbook.equations import Array
from microbp.textbook.problem import Problem

Rows = NDArray[np.intp]


@picklable
class Line(NamedTuple):
    """A line of the report: the cost, δ⁽ℓ⁾ or the gradient of Θ⁽ℓ⁾."""

    quantity: Literal["cost", "delta", "gradient"]
    layer: int


@picklable
class Mismatch(NamedTuple):
    """The first entry of a line at which a route leaves the closed form."""

    row: int
    column: int
    found: float
    expected: float
    entries: int  # how many entries of the line differ


@picklable
@dataclass
class Route:
    """One way to the numbers, held against the closed form. Without `errors`, it did not run."""

    name: str
    errors: dict[Line, float] = field(default_factory=dict)
    mismatches: dict[Line, Mismatch] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def record(
        self,
        line: Line,
        found: Array,
        expected: Array,
        scale: float,
        wrong: NDArray[np.bool_],
        rows: Rows | None = None,
    ) -> None:
        """Note a line's largest error and first wrong entry. `rows` are the examples sampled."""
        self.errors[line] = float(np.nan_to_num(np.abs(found - expected).max() / scale, nan=np.inf))
        if wrong.any():
            row, column = map(int, np.argwhere(wrong)[0])
            numbers = float(found[row, column]), float(expected[row, column])
            if rows is not None and line.quantity == "delta":
                row = int(rows[row])
            self.mismatches[line] = Mismatch(row, column, *numbers, int(wrong.sum()))


def lines(run: Run) -> list[Line]:
    """The cost, and then each δ and gradient in the order that backpropagation finds them."""
    order = [Line("cost", len(run.a))]
    for layer in range(len(run.a), 1, -1):
        order += [Line("delta", layer), Line("gradient", layer - 1)]
    return order


def read(run: Run, line: Line) -> Array:
    """A line's numbers, as a matrix."""
    if line.quantity == "cost":
        return np.array([[run.cost]])
    return run.delta[line.layer] if line.quantity == "delta" else run.gradients[line.layer - 1]


def sample(count: int, most: int) -> Rows:
    """Up to `most` of the numbers below `count`, and at least one: the same ones every time."""
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, max(most, 1), replace=False))


def restrict(problem: Problem, rows: Rows) -> Problem:
    """The same problem with some of its examples."""
    return replace(problem, X=problem.X[rows], Y=problem.Y[rows])


def weight_count(problem: Problem) -> int:
    return sum(theta.size for theta in problem.network.thetas)
