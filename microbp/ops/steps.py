"""Record any operation, on any number of arrays, in the engine's form; and read a record back."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

from numpy import ndarray

from microbp.engine import Value, table
from microbp.engine.node import Node, record
from microbp.engine.op import Number, Op
from microbp.engine.reverse import reverse_pass
from microbp.ops.shape import Scattered, unbroadcast

_new = object.__new__
KINDS: list[type[Node]] = [Value]  # by whether the value has axes; Tensor adds itself


class Applied(Op):
    """An operation as one step used it: with its options, and undoing what it broadcast."""

    op: Op
    params: dict[str, Any]
    result: Number  # the node's own `.data` may be changed later
    passes_on = False
    more_operands: tuple[Any, ...] = ()
    more_inputs: tuple[Number, ...] = ()

    def share(self, i: int, adjoint: Number, h: Number, inputs: Sequence[Number]) -> Number:
        if type(adjoint) is Scattered:
            adjoint = adjoint.whole()
        op, x = self.op, inputs[i]
        if h is not self.result and not isinstance(h, Node):
            h = self.result
        if self.params:
            share = op.share(i, adjoint, h, inputs, **self.params)
        elif op.passes_on:
            share = adjoint
        else:
            share = op.share(i, adjoint, h, inputs)
        shape = () if type(x) is float else getattr(x, "shape", ())
        if (() if type(share) is float else getattr(share, "shape", ())) != shape:
            return unbroadcast(share, shape)
        return share if shape or type(share) is not Scattered else share.whole()


def apply(_: Node, op: Op, args: Sequence[Number], **params: Any) -> Any:
    """The result of an operation on nodes and constants: a node, unless it has no derivative."""
    operands: list[Node | None] = []
    seen, all_plain = [], True
    for x in args:
        if isinstance(x, Node):
            operands.append(x)
            x = x._snapshot() if x._data_is_out else x._value
        else:
            operands.append(None)
            if type(x) is ndarray:
                x = x.astype(float)
        seen.append(x)
        if type(x) is not ndarray and type(x) is not float:
            all_plain = False
    if not all_plain:
        result = op(*seen, **params)
    else:
        result = op.compute(seen, **params) if params else op.compute(seen)
    if op.partials:
        return recorded(op, operands, seen, result, params)
    if not all_plain and hasattr(result, "_asked_of"):  # it wants to know the nodes behind it
        result._asked_of = args
    return result


def keep_result(node: Node) -> None:
    """Let the record hold the value that the step gave, since `.data` is about to change."""
    if node._made_by is not None and type(node._made_by) is not Applied:
        applied = _new(Applied)
        applied.op, applied.params, applied.result = node._made_by, {}, node._value
        node._made_by = applied


def recorded(
    op: Op,
    operands: Sequence[Node | None],
    seen: Sequence[Number],
    result: Number,
    params: dict[str, Any],
    node: Any = None,
) -> Any:
    """A node for a step that has been computed. `operands` has None for each constant."""
    applied = _new(Applied)
    applied.op, applied.params, applied.result = op, params, result
    if node is None and type(result) is ndarray:  # the commonest case of `_blank`
        node = _new(KINDS[1])
        node.shape, node._grad, node._data_is_out = result.shape, None, False
    else:
        node = _blank(result, node)
    if len(seen) == 1:
        return record(node, result, applied, operands[0], None, seen[0], None)
    record(node, result, applied, operands[0], operands[1], seen[0], seen[1])
    if len(seen) > 2:
        applied.more_operands, applied.more_inputs = tuple(operands[2:]), tuple(seen[2:])
        node.requires_grad = any(x is not None and x.requires_grad for x in operands)
    return node


def new_leaf(value: Number, requires_grad: bool, node: Node | None = None) -> Any:
    """A Value or a Tensor, whichever suits a value that nobody else can change."""
    node = record(_blank(value, node), value, None, None, None, None, None)
    node.requires_grad = requires_grad
    return node


def _blank(value: Number, node: Any) -> Any:
    shape = () if type(value) is float else getattr(value, "shape", ())
    if node is None:
        if not shape:
            return _new(Value)
        node = _new(KINDS[1])
    elif isinstance(node, Value):
        return node
    node.shape, node._grad, node._data_is_out = shape, None, False
    return node


def copy_of(node: Node, value: Number) -> Any:
    """A new node that holds `value`, and passes its adjoint on to `node`."""
    return recorded(table.copy, (node,), (value,), value, {})


def seen_of(x: Number) -> Number:
    """The numbers of a node or a constant, in a form that nobody can change afterwards."""
    if isinstance(x, Node):
        return x._snapshot()
    return x.astype(float) if isinstance(x, ndarray) else x


class Step(NamedTuple):
    """A node's record, laid out for reading."""

    op: Op
    operands: Sequence[Any]  # for each input, its node, or its number if it is a constant
    seen: Sequence[Number]
    result: Number
    params: dict[str, Any]


def step_of(node: Node) -> Step | None:
    """How a node was made, or None for a leaf."""
    if (op := node._made_by) is None:
        return None
    seen = (node._x,) if node._y is None else (node._x, node._y, *op.more_inputs)
    nodes = (node._left, node._right, *op.more_operands)
    operands = [number if x is None else x for x, number in zip(nodes, seen, strict=False)]
    if isinstance(op, Applied):
        return Step(op.op, operands, seen, op.result, op.params)
    return Step(op, operands, seen, node._value, {})


def parents(node: Node) -> list[Node]:
    if (op := node._made_by) is None:
        return []
    return [x for x in (node._left, node._right, *op.more_operands) if x is not None]


def ancestors(outputs: Iterable[Node], oldest: int = 0) -> list[Node]:
    """The outputs and all nodes behind them, oldest first.

    A node numbered below `oldest` is listed, but not entered.
    """
    found = dict.fromkeys(outputs)
    nodes = list(found)
    for node in nodes:  # the list grows as we go
        if node._number >= oldest:
            for parent in parents(node):
                if parent not in found:
                    found[parent] = None
                    nodes.append(parent)
    return sorted(nodes, key=attrgetter("_number"))


def nodes_seen(node: Node) -> tuple[Number, Sequence[Number]]:
    """Let the rules run on nodes, so that the shares can be differentiated again."""
    step = step_of(node)
    assert step is not None
    return _as_seen(node, step.result), list(map(_as_seen, step.operands, step.seen))


def _as_seen(x: Any, seen: Number) -> Any:
    """An operand as a step saw it, even if its `.data` has been changed since."""
    return copy_of(x, seen) if isinstance(x, Node) and x._value is not seen else x


def whole(adjoint: Number) -> Number:
    return adjoint.whole() if type(adjoint) is Scattered else adjoint


def whole_adjoints(
    seeds: dict[Node, Number], wanted: Callable[[Node], bool] | None = None
) -> Iterator[tuple[Node, Number]]:
    """The reverse pass, for those who look at every adjoint."""
    return ((node, whole(adjoint)) for node, adjoint in reverse_pass(seeds, wanted))
