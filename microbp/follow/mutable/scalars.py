"""Which type a tracked number would have in a plain call: Python's float, or NumPy's.

They differ in `1 / x` at 0, in the sum of two comparisons, and under `type`. A float argument, and
what `float` or `math` gives, is marked as Python's. Arithmetic on those alone gives Python's again,
which is worked out from the graph only when somebody asks.
"""

import operator
from collections.abc import Callable
from typing import TypeVar

from microbp.engine import Value, table
from microbp.engine.node import Node
from microbp.engine.op import Op
from microbp.ops import elementwise, steps

Kind = TypeVar("Kind")

# The ops behind Python's operators.
OPERATOR_OF: dict[Op, Callable[..., float]] = {
    table.add: operator.add,
    table.subtract: operator.sub,
    table.multiply: operator.mul,
    table.divide: operator.truediv,
    table.power: operator.pow,
    table.negative: operator.neg,
    table.copy: operator.pos,
    table.absolute: operator.abs,
    elementwise.remainder: operator.mod,
    elementwise.floor_divide: operator.floordiv,
}


class _Mark(str):
    """An empty label. A node has no other room for a note, and a table would outlive it."""

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return str, ("",)


_PYTHON, _NUMPY = _Mark(), _Mark()


def mark_as_python(x: Kind) -> Kind:
    """Take note that a new node stands for a Python float."""
    if isinstance(x, Value) and type(x) is Value:
        x.label = _PYTHON
    return x


def as_python_float(x: Value) -> Value:
    return x if is_python_number(x) else mark_as_python(+x)


def is_python_number(x: object) -> bool:
    if type(x) is not Value:
        return type(x) in (float, int, bool)
    if type(x.label) is _Mark:
        return x.label is _PYTHON
    waiting: list[Node] = [x]
    seen: set[Node] = {x}
    for node in waiting:  # the list grows as we go
        if type(node) is not Value or node.label is _NUMPY or not _is_by_an_operator(node):
            x.label = x.label or _NUMPY
            return False
        for parent in steps.parents(node):
            if parent.label is not _PYTHON and parent not in seen:
                seen.add(parent)
                waiting.append(parent)
    for node in waiting:
        node.label = node.label or _PYTHON
    return True


def _is_by_an_operator(node: Node) -> bool:
    """The engine records the bare op only for floats that meet in Python's own operators."""
    op = node._made_by
    if isinstance(op, steps.Applied) and steps.is_traced(node):
        op = op.op
    return op in OPERATOR_OF
