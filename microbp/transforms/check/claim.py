"""A transform's answer, in the one form that the check tests: a matrix of slopes.

In the check, the entries of all the arguments that vary form one vector, as do those of the result.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from microbp.arrays import pytree as trees
from microbp.arrays.convert import operand
from microbp.engine.op import Number
from microbp.ops.shape import shape_of
from microbp.ops.steps import seen_of
from microbp.transforms.jacobian.passes import spans
from microbp.transforms.recording import Recording, Tree

Vector: TypeAlias = NDArray[np.float64]
Mask: TypeAlias = NDArray[np.bool_]
Matrix: TypeAlias = Any  # an ndarray with two axes, or SciPy's csr_array


class Direction(NamedTuple):
    """A way to move the point."""

    shift: Vector  # of each entry of the point
    columns: Vector  # the same, as a combination of a claim's columns


class Claim(NamedTuple):
    """The slopes of the result, with a row for each of its entries and a column for the point's.

    Attributes:
        weights: If given, there is one row, for the sum of the result's entries with these weights.
        tangent: If given, there is one column, for a move along this vector.
    """

    matrix: Matrix
    weights: Vector | None = None
    tangent: Vector | None = None

    def rows(self, result: Vector) -> Vector:
        """The numbers whose slopes are claimed."""
        if self.weights is None:
            return result
        return np.array([np.sum(self.weights * result, where=self.weights != 0)])

    def row_sizes(self, result: Vector) -> Vector:
        """`rows` without cancellation."""
        return self._replace(
            weights=self.weights if self.weights is None else abs(self.weights)
        ).rows(abs(result))

    def cotangent(self, row: int, count: int) -> Vector:
        """The weights, on the result's `count` entries, that give one of the rows."""
        return np.eye(1, count, row)[0] if self.weights is None else self.weights

    def slopes(self, direction: Direction) -> Vector:
        return _times(self.matrix, direction.columns)

    def slope_sizes(self, direction: Direction) -> Vector:
        """`slopes` without cancellation, and 0 where they are not finite."""
        sizes = _times(abs(self.matrix), abs(direction.columns))
        return np.where(np.isfinite(sizes), sizes, 0.0)

    def direction(self, point: Vector) -> Direction:
        """Each entry moves in proportion to its size: towards 0, or up from 0.

        So a short step stays inside a domain such as x ≥ 0 or |x| ≤ 1, on one side at least.
        """
        scales = np.where(np.isfinite(point), np.where(point == 0, 1.0, -point), 0.0)
        if self.tangent is None:
            shift = scales * weights(len(point))
            return Direction(shift, shift)
        fastest = np.max(abs(self.tangent / scales), where=scales != 0, initial=0.0)
        length = 1 / fastest if 0 < fastest < np.inf else 0.0
        return Direction(length * self.tangent, np.array([length]))

    def quiet_direction(self, point: Vector) -> Direction | None:
        """A move of those entries alone that hardly count along `direction`, if there are any."""
        if self.tangent is not None:
            return None
        usual = self.direction(point).shift
        rates = np.ravel(abs(self.matrix).sum(0))
        total = np.sum(rates * abs(usual), where=np.isfinite(rates))
        is_quiet = rates * abs(usual) <= 1e-4 * total
        if not is_quiet.any():
            return None
        if (rates == 0).any():  # then those that count for little, but do move, would drown them
            is_quiet &= (rates == 0) | ((abs(point) < 1e-3) & (rates > 0.01 * np.median(rates)))
        # An entry may be small by chance. It moves as far as it must, to count for as much as all.
        reach = np.fmin(np.where(rates == 0, abs(point) < 1e-3, total / rates), 1.0)
        scales = np.fmax(abs(usual), reach * weights(len(point)))
        shift = np.where(is_quiet, scales * np.sign(usual), 0.0)
        return Direction(shift, shift)


class Mode:
    """What a transform derives from a recording."""

    def derive(self, recording: Recording) -> Tree:
        raise NotImplementedError

    def claim(self, derivative: Tree, sizes: Sequence[int]) -> Claim:
        """What that says, where the leaves of the point have these sizes."""
        raise NotImplementedError

    def combined(self, combine: Callable[..., Tree], derivatives: Sequence[Tree]) -> Tree:
        """One derivative from several. `combine` takes a tree of numbers for each."""
        return combine(*derivatives)


def _times(matrix: Matrix, columns: Vector) -> Vector:
    """The product, to which an entry that does not move adds nothing, whatever its slope."""
    moving = np.flatnonzero(columns)
    if len(moving) < len(columns):
        matrix, columns = matrix[:, moving], columns[moving]
    return np.ravel(matrix @ columns)


def aligned(matrices: Sequence[Matrix]) -> tuple[Vector, NDArray[np.intp], NDArray[np.intp]]:
    """A row of entries for each matrix, over the places where any has one; and those places."""
    if isinstance(matrices[0], np.ndarray):
        rows, columns = np.indices(matrices[0].shape).reshape(2, -1)
        return np.reshape(matrices, (len(matrices), -1)), rows, columns
    rows, columns = sum((m != 0 for m in matrices[1:]), matrices[0] != 0).nonzero()
    entries = [m[rows, columns] if len(rows) else np.zeros(0) for m in matrices]
    return np.array(entries), rows, columns


def vector(tree: Tree) -> Vector:
    """The entries of all the leaves."""
    leaves = [np.ravel(seen_of(operand(x))) for x in trees.flatten(tree)[0]]
    return np.concatenate(leaves, dtype=float) if leaves else np.zeros(0)


def split(entries: Vector, like: Sequence[Number]) -> list[Number]:
    """The inverse of `vector`, for a list of leaves."""
    return [
        entries[i:j].reshape(shape) if (shape := shape_of(x)) else float(entries[i])
        for x, (i, j) in zip(like, spans(like), strict=True)
    ]


def weights(count: int) -> Vector:
    """Numbers between ½ and 1 with no pattern, which are the same at every call."""
    return np.random.default_rng(0).uniform(0.5, 1.0, count)


def distance(x: Vector | float, y: Vector | float) -> Vector:
    """|x − y|, but 0 for equal infinities or two NaNs, and infinite for a lone NaN."""
    gap = np.abs(x - y)
    return np.where(
        (x == y) | (np.isnan(x) & np.isnan(y)), 0.0, np.where(np.isnan(gap), np.inf, gap)
    )


def largest(x: Vector) -> float:
    """The size of the largest finite entry."""
    return float(np.max(abs(x), where=np.isfinite(x), initial=0.0))
