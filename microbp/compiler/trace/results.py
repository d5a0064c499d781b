"""Split what a traced function returns into the program's outputs, and what surrounds them."""

from collections.abc import Callable, Iterator
from enum import Enum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from microbp import follow
from microbp.arrays import pytree as trees
from microbp.arrays.convert import operand
from microbp.compiler.trace.dtypes import EXACT, DType
from microbp.compiler.trace.integers import Integer
from microbp.compiler.trace.recorder import Recorder
from microbp.compiler.trace.traced import Traced, traced
from microbp.engine.node import Node
from microbp.engine.op import Number
from microbp.follow.mutable.proxy import Proxy
from microbp.follow.mutable.shadows import stand_in
from microbp.follow.mutable.tracked import mapped, reaches
from microbp.ops.errors import Uncompilable
from microbp.ops.shape import Shape
from microbp.ops.steps import seen_of
from microbp.transforms.jacobian.matrices import CsrLayout, TracedMatrix

Wrap = Callable[[NDArray[np.float64]], object]


class Result(NamedTuple):
    """A leaf of the result that the program computes."""

    shape: Shape
    dtype: DType
    wrap: Wrap | None = None  # puts the numbers into a table, say, or a sparse matrix


class Fixed(NamedTuple):
    """A leaf of the result that is no float and does not depend on the inputs."""

    value: object


class Wrapped:
    """A table or a list in the result: its numbers, and how to make it again from others."""

    def __init__(self, numbers: Number, wrap: Wrap) -> None:
        self.numbers, self.wrap = numbers, wrap


def frozen(result: object) -> object:
    """Like `follow.frozen`, but a table keeps its labels and an np.matrix its class."""

    def freeze(x: object) -> object:
        if isinstance(container := stand_in(x), Proxy):
            return Wrapped(container._read(), container._wrapper())
        return follow.frozen(x)

    return mapped(freeze, result)


def unwrapped(leaf: object, by_row: bool) -> tuple[object, Wrap | None]:
    """A leaf's numbers, and what wraps them. The results for rows are stacked as bare arrays."""
    if isinstance(leaf, Wrapped):
        return leaf.numbers, None if by_row else leaf.wrap
    if type(leaf).__name__ == "csr_array":  # a Jacobian that is constant
        leaf = TracedMatrix(CsrLayout.of(leaf), leaf.data)  # type: ignore[attr-defined]
    if not isinstance(leaf, TracedMatrix):
        return leaf, None
    if by_row:
        raise TypeError("sparse Jacobians cannot be stacked or summed over rows=")
    return leaf.entries, leaf.layout.filled


def output_for(leaf: object, recorder: Recorder, by_row: bool) -> Traced | Fixed:
    if leaf is None or isinstance(leaf, str | bytes) or (isinstance(leaf, Enum) and not by_row):
        return Fixed(leaf)
    if isinstance(leaf, Integer):
        leaf = leaf._as_index()
    if not (
        type(leaf) in (bool, int, float, np.ndarray) or isinstance(leaf, Node | Traced | np.generic)
    ):
        raise Uncompilable(f"it returns a {type(leaf).__name__}")
    is_plain = isinstance(leaf, int) or (
        isinstance(leaf, np.generic | np.ndarray) and leaf.dtype.kind in "biu"
    )
    if is_plain and not by_row:
        return Fixed(leaf.copy() if isinstance(leaf, np.ndarray) else leaf)
    try:
        number = operand(leaf)
    except TypeError as error:
        raise TypeError(f"the compiled function's result: {error}") from None
    output = traced(leaf if is_plain else seen_of(number), recorder)
    if output.dtype.kind in "iu" and output.bound() >= EXACT:
        output.assume_exact()
    return output


def check_containers(structure: trees.Structure) -> None:
    """Every call's result gets the same keys and attributes, so they must be constants."""
    for branch in _branches(structure):
        attributes = [x for _, x in branch.settings]
        if reaches([*(branch.keys or ()), *attributes]):
            raise Uncompilable("it returns a computed number as a key or an attribute")
        if any(type(x).__hash__ is None for x in attributes):
            raise Uncompilable(f"it returns a {branch.kind.__name__} with a mutable attribute")


def _branches(structure: trees.Structure) -> Iterator[trees.Branch]:
    if structure is not None:
        yield structure
        for child in structure.children:
            yield from _branches(child)
