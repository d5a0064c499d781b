"""Integer arguments. They are inputs of the program, so that another value needs no new trace.

Where the function needs a real integer, as `range` does, the trace stops with `NeedsIntegers`. The
next one takes that argument as a constant, and its program serves that value alone.
"""

from collections.abc import Sequence
from typing import Any, NoReturn

from microbp.arrays.tensor import Tensor, new_leaf
from microbp.compiler.trace.dtypes import FLOAT, PYTHON_INT, DType
from microbp.compiler.trace.traced import Traced
from microbp.engine import Value, table
from microbp.engine.node import Node
from microbp.engine.op import Number, Op
from microbp.ops import ranks
from microbp.ops.errors import Uncompilable

_ON_BITS = (table.logical_and, table.logical_or, table.logical_xor, table.logical_not)


class NeedsIntegers(Uncompilable):
    def __init__(self, sources: frozenset[int]) -> None:
        super().__init__("it needs an example's data as plain integers")
        self.sources = sources


class Integer:
    """A node whose value is traced integers. It never enters a graph: a float node does instead."""

    _rank = ranks.INTEGER_NODE
    _data_is_out = True  # so that a graph reads it through `_snapshot`
    _value: Traced
    _sources: frozenset[int]  # the positions of the call's leaves that it comes from

    def needs_integers(self, *_: object, **__: object) -> NoReturn:
        raise NeedsIntegers(self._sources)

    __index__ = __int__ = __round__ = __format__ = __str__ = __repr__ = __hash__ = needs_integers
    __lshift__ = __rlshift__ = __rshift__ = __rrshift__ = item = tolist = needs_integers
    __and__ = __rand__ = __or__ = __ror__ = __xor__ = __rxor__ = __invert__ = needs_integers

    @property
    def dtype(self) -> DType:
        if self._value.dtype is PYTHON_INT:
            self.needs_integers()
        return self._value.dtype

    def _snapshot(self) -> Traced:
        return self._value.seen_as(FLOAT)

    def _coerce(self, other: Any, op: Op) -> Number:
        if op is table.multiply and isinstance(other, Sequence):
            self.needs_integers()
        return self._value._coerce(other, op)

    def _apply(self, op: Op, args: Sequence[Number], **params: Any) -> Number:
        sources = frozenset().union(*(x._sources for x in args if isinstance(x, Integer)))
        if op in _ON_BITS:
            raise NeedsIntegers(sources)
        if any(isinstance(x, Node) and not isinstance(x, Integer) for x in args):
            return op(*(_float_node(x) if isinstance(x, Integer) else x for x in args), **params)
        result = op(*(x._value if isinstance(x, Integer) else x for x in args), **params)
        if not isinstance(result, Traced) or not op.partials:
            return result
        return integer(result, sources) if result.dtype.kind in "iu" else new_leaf(result, False)

    def _as_index(self) -> Traced:
        return self._value


class IntegerValue(Integer, Value):
    pass


class IntegerTensor(Integer, Tensor):
    def __getitem__(self, index: Any) -> Node:
        return integer(self._value[index], self._sources)


def integer(x: Traced, sources: frozenset[int]) -> Node:
    node = new_leaf(x, False, object.__new__(IntegerTensor if x.shape else IntegerValue))
    node._sources = sources
    made: Node = node
    return made


def _float_node(x: Integer) -> Node:
    node: Node = new_leaf(x._snapshot(), False)
    return node
