"""What a program assumes of a call: the structure of its arguments, and each leaf's kind."""

import types
from collections.abc import Mapping, Sequence
from contextlib import suppress
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np

from microbp.arrays import pytree as trees
from microbp.arrays.convert import holds_operand, is_lazy, operand
from microbp.compiler.trace.dtypes import EXACT, FLOAT, DType, dtype_of
from microbp.compiler.trace.tables import is_table
from microbp.engine.node import Node
from microbp.ops.shape import shape_of

_VALUES = {type(None), bool, int, float, complex, str, bytes, range, slice, types.MethodType}
_PLAIN_ARRAYS = (np.ndarray, np.memmap)


class Kind(Enum):
    NUMBER = auto()
    ARRAY = auto()
    ROWS = auto()  # an array whose first axis runs over examples
    FIXED = auto()  # the program holds for this value only


class Leaf(NamedTuple):
    kind: Kind
    value: Any
    table: Any = None  # whose labels go with these numbers
    alias_of: int | None = None  # an earlier leaf that is the very same array

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape that the function sees."""
        return shape_of(self.value)[1 if self.kind is Kind.ROWS else 0 :]

    @property
    def dtype(self) -> DType:
        """What its numbers stand for in a trace."""
        return FLOAT if isinstance(self.value, Node) else dtype_of(self.value)

    @property
    def is_integer(self) -> bool:
        return self.kind is not Kind.FIXED and self.dtype.kind in "iu"


class Call(NamedTuple):
    """A call's `(args, kwargs)`, as leaves of the few types that entry functions take."""

    leaves: list[Leaf]
    structure: trees.Structure
    is_converted: bool = True  # whether these differ from the arguments as they were given
    aliases: tuple[tuple[int, int], ...] = ()  # of arguments: a container, and where it came first

    @property
    def has_rows(self) -> bool:
        return any(leaf.kind is Kind.ROWS for leaf in self.leaves)

    def objects(self) -> list[Any]:
        """What the function can reach through its arguments, and an entry does not look into."""
        found = [x.value for x in self.leaves if x.kind is Kind.FIXED]
        found = [x for x in found if not is_value(x) or callable(x)]
        branches = [self.structure]
        for branch in branches:  # the list grows as we go
            if branch is not None:
                found += [branch.kind, *(x for _, x in branch.settings)]
                branches += branch.children
        return found

    def values_in(self, args: Any, kwargs: Any) -> list[Any]:
        """The leaves of arguments that have this call's structure."""
        return list(trees.leaves_like(self.structure, (args, kwargs), "the call"))

    def with_values(self, values: Sequence[Any]) -> Any:
        args, kwargs = trees.build(self.structure, values)
        if not self.aliases:
            return args, kwargs
        parts = [*args, *kwargs.values()]
        for k, first in self.aliases:
            parts[k] = parts[first]
        return tuple(parts[: len(args)]), dict(zip(kwargs, parts[len(args) :], strict=True))

    def arguments(self) -> Any:
        return self.with_values([leaf.value for leaf in self.leaves])

    def with_integers_fixed(self, places: set[int]) -> "Call":
        """The call with the integers at these places, and their aliases, as constants."""
        arrays = {id(self.leaves[k].value) for k in places if self.leaves[k].kind is Kind.ARRAY}
        return self.with_leaves(
            {
                k: x._replace(kind=Kind.FIXED)
                for k, x in enumerate(self.leaves)
                if (k in places or id(x.value) in arrays)
                and x.is_integer
                and x.kind is not Kind.ROWS
            }
        )

    def tables(self) -> dict[int, Any]:
        return {k: x.value for k, x in enumerate(self.leaves) if is_table(x.value)}

    def with_leaves(self, new: Mapping[int, Leaf]) -> "Call":
        return self._replace(leaves=[new.get(k, x) for k, x in enumerate(self.leaves)])

    def with_tables_as_arrays(self) -> "Call":
        arrays = {k: _shared_leaf(np.asarray(x)) for k, x in self.tables().items()}
        return self.with_leaves(arrays)._replace(is_converted=True)

    def count_rows(self) -> int:
        return next(len(leaf.value) for leaf in self.leaves if leaf.kind is Kind.ROWS)


def read_call(args: Sequence[Any], kwargs: dict[str, Any], rows: Sequence[int]) -> Call:
    """Check and convert a call's arguments. Arrays are not copied; nodes and Dask arrays stay."""
    if not all(-len(args) <= i < len(args) for i in rows):
        raise TypeError(f"rows is {rows}, but the call has {len(args)} positional argument(s)")
    by_row = {i % len(args) for i in rows}
    named = {f"args[{i}]": (arg, i in by_row) for i, arg in enumerate(args)}
    named |= {f"the argument {key}": (arg, False) for key, arg in kwargs.items()}
    leaves, structures, counts, is_converted = [], [], {}, False
    for name, (arg, has_rows) in named.items():
        parts, structure = ([arg], None) if has_rows and type(arg) is list else trees.flatten(arg)
        structures.append(structure)
        for path, part in zip(trees.paths(structure, name), parts, strict=True):
            try:
                leaves.append(_rows_leaf(part) if has_rows else _shared_leaf(part))
            except (TypeError, ValueError) as error:
                raise type(error)(f"{path}: {error}") from None
            is_converted |= leaves[-1].value is not part
            if has_rows:
                counts[path] = leaves[-1].value.shape[0]
    if rows and (not counts or len({n for n in counts.values() if n == n}) > 1):
        found = ", ".join(f"{path} has {count}" for path, count in counts.items())
        raise ValueError(
            f"the rows= arguments must have equally many rows, but {found or 'none has any'}"
        )
    positional = trees.Branch(tuple, None, tuple(structures[: len(args)]))
    keywords = trees.Branch(dict, tuple(kwargs), tuple(structures[len(args) :]))
    arrays = {k: x.value for k, x in enumerate(leaves) if x.kind is Kind.ARRAY}
    for k, first in _repeated(arrays):
        leaves[k] = leaves[k]._replace(alias_of=first)
    containers = {
        k: arg for k, (arg, has_rows) in enumerate(named.values()) if structures[k] and not has_rows
    }
    structure = trees.Branch(tuple, None, (positional, keywords))
    return Call(leaves, structure, is_converted, _repeated(containers))


def _repeated(objects: Mapping[int, object]) -> tuple[tuple[int, int], ...]:
    """Each position whose object has come before, with the position where it came first."""
    firsts: dict[int, int] = {}
    pairs = [(k, firsts.setdefault(id(x), k)) for k, x in objects.items()]
    return tuple((k, first) for k, first in pairs if k != first)


def is_value(x: Any) -> bool:
    """Whether a fixed leaf is compared by its value. Any other must be the very same object."""
    if type(x) is np.ndarray:
        return not x.dtype.hasobject
    return type(x) in _VALUES or isinstance(x, np.generic | np.dtype) or is_table(x)


def _shared_leaf(x: Any) -> Leaf:
    if is_lazy(x):
        raise TypeError("a Dask array must be one of the rows= arguments")
    if type(x) is int:
        return Leaf(Kind.NUMBER if abs(x) < EXACT else Kind.FIXED, x)
    if type(x) is np.ndarray and not x.ndim and x.dtype.kind == "f":
        return Leaf(Kind.ARRAY, x)  # unlike a number, it can be written to
    if isinstance(x, Node) or _is_plain_numbers(x):
        with suppress(TypeError):
            numbers = _numbers(x)
            return Leaf(Kind.ARRAY if np.shape(numbers) else Kind.NUMBER, numbers)
    return Leaf(Kind.FIXED, x)


def _is_plain_numbers(x: Any) -> bool:
    """Whether traced numbers would mean the same. With a class of its own, they would not."""
    if type(x) in _PLAIN_ARRAYS and x.dtype == object:
        return all(isinstance(entry, float | Node) for entry in x.flat)
    if type(x) in _PLAIN_ARRAYS or isinstance(x, np.generic):
        return x.dtype.kind in ("biuf" if x.ndim else "iuf" if isinstance(x, np.generic) else "f")
    return type(x) is float


def _rows_leaf(x: Any) -> Leaf:
    if isinstance(x, np.ndarray) and type(x) not in (*_PLAIN_ARRAYS, np.ma.MaskedArray):
        raise TypeError(f"its rows would lose their class {type(x).__name__}; use np.asarray")
    numbers = x if is_lazy(x) else _numbers(x)
    if not np.ndim(numbers):
        raise ValueError("it is named in rows=, so it needs a first axis, but is a single number")
    return Leaf(Kind.ROWS, numbers)


def _numbers(x: Any) -> Any:
    if not isinstance(x, np.ma.MaskedArray) and not holds_operand([x]):
        array = np.asarray(x)
        if array.dtype.kind in "biuf":
            if type(x) in (float, np.float64):
                return x
            return array if array.ndim else array[()] if array.dtype.kind in "iu" else np.float64(x)
    return operand(x)
