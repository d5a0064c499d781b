"""Integer arguments. They are traced as numbers, so that another value needs no other program.

Where the function does what only an integer can, the trace stops, and the argument is fixed.
"""

import sys
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np

from microbp.arrays.tensor import Tensor, new_leaf
from microbp.compiler.trace.traced import INTEGER
from microbp.engine import Value, table
from microbp.engine.node import Node
from microbp.engine.op import Number, Op
from microbp.ops import linalg, ranks, reductions
from microbp.ops.errors import Uncompilable

# Code that uses one of these names can tell an integer from a float without telling the integer.
ASKING_TYPES = frozenset(["isinstance", "type", "isscalar", "dtype", "issubdtype", "result_type",
                          "hasattr", "__class__", "is_integer", "zeros_like", "ones_like",
                          "empty_like", "full_like"])  # fmt: skip

_ON_BITS = (table.logical_and, table.logical_or, table.logical_xor, table.logical_not)
_KEEPING_WHOLE = (table.add, table.subtract, table.multiply, table.negative, table.copy,
                  table.power, table.square, table.absolute, table.sign, table.maximum,
                  table.minimum, table.where)  # fmt: skip
_NEVER_WHOLE = {x for x in vars(table).values() if isinstance(x, Op)} - set(_KEEPING_WHOLE)
_NEVER_WHOLE |= {reductions.norm, reductions.logsumexp, reductions.softmax, linalg.solve}


class NeedsIntegers(Uncompilable):
    def __init__(self, sources: frozenset[int]) -> None:
        super().__init__("it needs an example's data as plain integers")
        self.sources = sources


class Whole:
    """A node that NumPy might have as integers. `_node` takes its place in the graph."""

    _rank = ranks.INTEGER_NODE
    _node: Any
    _sources: frozenset[int]  # the positions of the call's leaves that it comes from
    _on_index: Callable[[frozenset[int]], None]

    def needs_integers(self, *_: Any, **__: Any) -> NoReturn:
        raise NeedsIntegers(self._sources)

    __index__ = __int__ = __round__ = __format__ = __str__ = __repr__ = needs_integers
    __lshift__ = __rlshift__ = __rshift__ = __rrshift__ = item = tolist = needs_integers
    __and__ = __rand__ = __or__ = __ror__ = __xor__ = __rxor__ = __invert__ = needs_integers

    def __hash__(self) -> int:
        return object.__hash__(self) if _is_hashed_by_a_pass() else self.needs_integers()

    def _coerce(self, other: Any, op: Op) -> Number:
        if op is table.multiply and isinstance(other, Sequence):
            self.needs_integers()
        return self._node._coerce(other, op)

    def _apply(self, op: Op, args: Sequence[Number], **params: Any) -> Number:
        wholes = [x for x in args if isinstance(x, Whole)]
        sources = frozenset().union(*(x._sources for x in wholes))
        if op in _ON_BITS:
            raise NeedsIntegers(sources)
        result = op(*(x._node if isinstance(x, Whole) else x for x in args), **params)
        if op in _NEVER_WHOLE or not isinstance(result, Node):
            return result
        numbers = args[1:] if op is table.where else args
        return whole(result, sources, self._on_index) if all(map(_may_be, numbers)) else result

    def _as_index(self) -> Any:
        self._on_index(self._sources)
        return self._node._value.seen_as(INTEGER)


class WholeValue(Whole, Value):
    pass


class WholeTensor(Whole, Tensor):
    def __getitem__(self, index: Any) -> Any:
        return whole(self._node[index], self._sources, self._on_index)


class PossibleKey(Value):
    """A float argument. A node hashes by identity, so `table.get(x)` would miss in silence."""

    def __hash__(self) -> int:
        if not _is_hashed_by_a_pass():
            raise Uncompilable("it uses a float argument as a key")
        return object.__hash__(self)


def _is_hashed_by_a_pass() -> bool:
    """Whether it is a walk over the graph that wants a hash, and not the user's code."""
    module: str = sys._getframe(2).f_globals.get("__name__", "")
    return module.startswith("microbp.") and not module.startswith(
        ("microbp.follow", "microbp.libraries")
    )


def possible_key(node: Any) -> Any:
    return new_leaf(node._value, False, object.__new__(PossibleKey))


def whole(node: Any, sources: frozenset[int], on_index: Callable[[frozenset[int]], None]) -> Any:
    blank = object.__new__(WholeTensor if node.shape else WholeValue)
    made = new_leaf(node._value, False, blank)
    made._node, made._sources, made._on_index = node, sources, on_index
    return made


def _may_be(x: Number) -> bool:
    """Whether this may have been integers. An operation gets 2 as 2.0."""
    if isinstance(x, Whole):
        return True
    if isinstance(x, float | int | np.ndarray):
        return bool(np.all(np.trunc(x, dtype=float) == x))
    return not isinstance(x, Node) and getattr(x, "dtype", np.dtype(float)).kind in "bi"
