"""What a program assumes of a call: the structure of its arguments, and each leaf's kind."""

import functools
import types
from collections.abc import Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np

from microbp.arrays import trees
from microbp.arrays.functions.convert import operand
from microbp.arrays.lazy import is_lazy
from microbp.arrays.shape import shape_of
from microbp.engine.node import Node

_FIXED = (type(None), bool, np.bool_, str, types.FunctionType, types.BuiltinFunctionType)
_FIXED_TYPES = (*_FIXED, np.ufunc, functools.partial)


class Kind(Enum):
    NUMBER = auto()
    ARRAY = auto()
    ROWS = auto()  # an array whose first axis runs over examples
    FIXED = auto()  # the program holds for this value only


class Leaf(NamedTuple):
    kind: Kind
    value: Any

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape that the function sees."""
        return shape_of(self.value)[1 if self.kind is Kind.ROWS else 0 :]

    @property
    def is_mask(self) -> bool:
        return self.kind in (Kind.ARRAY, Kind.ROWS) and self.value.dtype == bool

    @property
    def is_whole(self) -> bool:
        shared = self.kind in (Kind.NUMBER, Kind.ARRAY)
        return shared and np.asarray(self.value).dtype.kind in "iu"


class Call(NamedTuple):
    """A call's `(args, kwargs)`, as leaves of the few types that entry functions take."""

    leaves: list[Leaf]
    structure: trees.Structure

    def with_values(self, values: Sequence[Any]) -> Any:
        return trees.build(self.structure, values)

    def arguments(self) -> Any:
        return self.with_values([leaf.value for leaf in self.leaves])

    def with_integers_fixed(self) -> "Call":
        fixed = [Leaf(Kind.FIXED, x.value) if x.is_whole else x for x in self.leaves]
        return Call(fixed, self.structure)

    def count_rows(self) -> int:
        return next(len(leaf.value) for leaf in self.leaves if leaf.kind is Kind.ROWS)


def read_call(args: Sequence[Any], kwargs: dict[str, Any], rows: Sequence[int]) -> Call:
    """Check and convert a call's arguments. Arrays are not copied; nodes and Dask arrays stay."""
    if not all(-len(args) <= i < len(args) for i in rows):
        raise TypeError(f"rows is {rows}, but the call has {len(args)} positional argument(s)")
    by_row = {i % len(args) for i in rows}
    named = {f"args[{i}]": (arg, i in by_row) for i, arg in enumerate(args)}
    named |= {f"the argument {key}": (arg, False) for key, arg in kwargs.items()}
    leaves, structures, counts = [], [], {}
    for name, (arg, has_rows) in named.items():
        parts, structure = ([arg], None) if has_rows and type(arg) is list else trees.flatten(arg)
        structures.append(structure)
        for path, part in zip(trees.paths(structure, name), parts, strict=True):
            try:
                leaves.append(_rows_leaf(part) if has_rows else _shared_leaf(part))
            except (TypeError, ValueError) as error:
                raise type(error)(f"{path}: {error}") from None
            if has_rows:
                counts[path] = leaves[-1].value.shape[0]
    if rows and (not counts or len({n for n in counts.values() if n == n}) > 1):
        found = ", ".join(f"{path} has {count}" for path, count in counts.items())
        raise ValueError(
            f"the rows= arguments must have equally many rows, but {found or 'none has any'}"
        )
    positional = trees.Branch(tuple, None, tuple(structures[: len(args)]))
    keywords = trees.Branch(dict, tuple(kwargs), tuple(structures[len(args) :]))
    return Call(leaves, trees.Branch(tuple, None, (positional, keywords)))


def _shared_leaf(x: Any) -> Leaf:
    if isinstance(x, _FIXED_TYPES):
        return Leaf(Kind.FIXED, x)
    if is_lazy(x):
        raise TypeError("a Dask array must be one of the rows= arguments")
    if isinstance(x, int | np.integer):
        return Leaf(Kind.NUMBER, int(x))
    numbers = _numbers(x)
    return Leaf(Kind.ARRAY if np.shape(numbers) else Kind.NUMBER, numbers)


def _rows_leaf(x: Any) -> Leaf:
    numbers = x if is_lazy(x) else _numbers(x)
    if not np.ndim(numbers):
        raise ValueError("it is named in rows=, so it needs a first axis, but is a single number")
    return Leaf(Kind.ROWS, numbers)


def _numbers(x: Any) -> Any:
    if not isinstance(x, Node | list | np.ma.MaskedArray):
        array = np.asarray(x)
        if array.dtype.kind in "biuf":
            return array if array.ndim else float(array)
    return operand(x)
