"""What Value and Tensor share: a number, and the step that made it."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from microbp.engine.protocols import Protocols
from microbp.engine.reading import reader
from microbp.functions.convert import operand
from microbp.ops import table
from microbp.ops.moves import unbroadcast
from microbp.ops.op import Number, Op, Operand

# Nodes are numbered as they are made, so every node's number is above its operands'.
next_number = itertools.count().__next__

_PLAIN = (np.ndarray, float)
Wanted = Callable[["Node"], bool]


class Step(NamedTuple):
    """One application of an operation, with the numbers as they were at the time."""

    op: Op
    operands: Sequence[Any]  # for each input, its node, or its number if it is a constant
    seen: Sequence[Number]
    result: Number
    params: dict[str, Any]


class Node(Protocols):
    """A number or an array in a graph."""

    __slots__ = ("_adjoint", "_number", "_record", "_value", "label", "requires_grad")
    _rank = 10
    _kinds: ClassVar[dict[bool, type["Node"]]] = {}  # by whether the value has axes

    label: str
    requires_grad: bool
    _value: Number
    _adjoint: Number  # None until a reverse pass arrives
    _number: int
    _record: Any  # the fields of a Step, or None for a leaf
    _lent = False  # whether the user holds the value's array, and could change it

    def _start(self, value: Number, record: Any, requires_grad: bool) -> None:
        raise NotImplementedError

    def _start_from(self, data: Any, label: str, requires_grad: bool) -> None:
        """Start as a leaf or, so that no gradient is dropped, as a copy of the nodes in `data`."""
        source = operand(data)
        value = seen_of(source)
        if isinstance(source, Node) and source.requires_grad and requires_grad:
            self._start(value, Step(table.copy, (source,), (value,), value, {}), True)
        else:
            note_read(source)
            self._start(value, None, bool(requires_grad))
        self.label = label

    def _apply(self, op: Op, args: Sequence[Number], params: dict[str, Any]) -> Any:
        operands, seen, requires_grad, all_plain = [], [], False, True
        for x in args:
            if isinstance(x, Node):
                number = x._snapshot() if x._lent else x._value
                requires_grad |= x.requires_grad
            else:
                number = x = seen_of(x)
            operands.append(x)
            seen.append(number)
            all_plain &= type(number) in _PLAIN
        result = op.compute(seen, params) if all_plain else op(*seen, **params)
        if op.rules:
            return new_node(result, (op, operands, seen, result, params), requires_grad)
        for x in args:
            note_read(x)
        return plain(result)

    def _snapshot(self) -> Number:
        """The value, in a form that nobody can change afterwards."""
        return self._value

    def _step(self) -> Step | None:
        """How this node was made, or None for a leaf."""
        return None if self._record is None else Step(*self._record)

    def _parents(self) -> list["Node"]:
        return [x for x in self._record[1] if isinstance(x, Node)] if self._record else []

    def _shares(self, adjoint: Number, wanted: Wanted, as_graph: bool) -> list[tuple["Node", Any]]:
        """The chain rule at this node: what each wanted operand receives of its adjoint.

        With `as_graph` the rules run on nodes, so that the shares can be differentiated again.
        """
        if self._record is None:
            return []
        record: Any = self._record if type(self._record) is tuple else self._step()
        op, operands, inputs, h, params = record
        if as_graph:
            h, inputs = _as_seen(self, h), list(map(_as_seen, operands, inputs))
        shares = []
        for i, x in enumerate(operands):
            if isinstance(x, Node) and wanted(x):
                share = op.share(i, adjoint, h, inputs, params)
                if getattr(share, "shape", ()) != x._shape:
                    share = unbroadcast(share, x._shape)
                shares.append((x, share))
        return shares

    def _receive(self, adjoint: Number) -> None:
        """Take the adjoint of a finished pass: a leaf adds it, and an inner node shows it."""
        raise NotImplementedError


def new_node(value: Number, step: Any, requires_grad: bool) -> Any:
    """A Value or a Tensor, whichever suits a value that nobody else can change."""
    node = object.__new__(Node._kinds[getattr(value, "shape", ()) != ()])
    node._start(value, step, requires_grad)
    return node


def seen_of(x: Number) -> Number:
    if isinstance(x, Node):
        return x._snapshot()
    return x.astype(float) if isinstance(x, np.ndarray) else x


def copy_of(node: Node, value: Number) -> Any:
    """A new node that holds `value`, and passes its adjoint on to `node`."""
    return new_node(value, Step(table.copy, (node,), (value,), value, {}), node.requires_grad)


def _as_seen(x: Any, seen: Number) -> Any:
    """An operand as a step saw it, even if its `.data` has been changed since."""
    return copy_of(x, seen) if isinstance(x, Node) and x._value is not seen else x


def note_read(x: Any) -> None:
    if isinstance(x, Node) and (read := reader.get()):
        read(x)


def plain(value: Number) -> Any:
    """A result with no gradient, as users get it. While code is traced, that is a constant node."""
    if isinstance(value, Operand) and not isinstance(value, Node) and reader.get():
        return new_node(value, None, False)
    return value


def constant_of(x: Number) -> Number:
    """The numbers in `x`, to be stored as `.data` or `.grad`, where no gradient can follow them."""
    if isinstance(x, Node) and x.requires_grad:
        raise TypeError("expected plain numbers, but got a node; pass its .data")
    note_read(x)
    return seen_of(x)
