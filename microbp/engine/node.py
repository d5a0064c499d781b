"""A node of the graph: a number, and the record of how it was made."""

import itertools
from typing import Any, TypeVar

from microbp.engine.op import Number, Op, Operand

# Nodes are numbered as they are made, so every node's number is above its operands'.
next_number = itertools.count().__next__
Kind = TypeVar("Kind", bound="Node")


class Node(Operand):
    """The record is in slots: a tuple or a closure for each node would halve the speed."""

    __slots__ = ("_adjoint", "_left", "_made_by", "_number", "_right", "_value", "_x", "_y",
                 "label", "requires_grad")  # fmt: skip

    shape: tuple[int, ...] = ()
    _data_is_out = False  # whether the user holds the value's array, and could change it
    label: str
    requires_grad: bool
    _value: Number
    _adjoint: Number  # None until a reverse pass arrives
    _number: int
    _made_by: Op | None  # None for a leaf
    _left: "Node | None"  # the operands; None for a constant
    _right: "Node | None"
    _x: Number  # their numbers at the time; `_y` is None where the op has one input
    _y: Number

    def _receive(self, adjoint: Number) -> None:
        """Take the adjoint of a finished pass: a leaf adds it, and an inner node shows it."""
        if self._made_by is None:
            adjoint = adjoint + (0.0 if self._adjoint is None else self._adjoint)
        self._adjoint = adjoint


def record(
    node: Kind, h: Number, op: Op | None, left: Any, right: Any, x: Number, y: Number
) -> Kind:
    """Fill in a node, whose value h is what `op` gave for x and y."""
    node._value, node._made_by, node._number = h, op, next_number()
    node._left, node._right = left, right
    node._x, node._y = x, y
    node._adjoint, node.label = None, ""
    node.requires_grad = (left is not None and left.requires_grad) or (
        right is not None and right.requires_grad
    )
    return node
