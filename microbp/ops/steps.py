"""Read a graph: how each node was made, and what lies behind it.

Code outside the engine reads nodes through these functions, and leaves their slots alone.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

from numpy import count_nonzero, ndarray

from microbp.engine import table
from microbp.engine.node import Node
from microbp.engine.op import QUIET, Number, Op, Operand, Rule
from microbp.engine.reverse import Pass, reverse_pass
from microbp.ops.shape import Scattered, unbroadcast

value_of: Callable[[Node], Number] = attrgetter("_value")  # not a copy: do not write to it
adjoint_of: Callable[[Node], Number | None] = attrgetter("_adjoint")  # None until `backward`
serial_of: Callable[[Node], int] = attrgetter("_number")  # above those of all its operands


class Applied(Op):
    """An operation as one step used it: with its options, and undoing what it broadcast."""

    op: Op
    params: dict[str, Any]
    result: Number  # the node's own `.data` may be changed later
    passes_on = reads_pass = False
    kink: Rule | None = None
    more_operands: tuple[Any, ...] = ()
    more_inputs: tuple[Number, ...] = ()

    @classmethod
    def of(cls, op: Op, params: dict[str, Any], result: Number) -> "Applied":
        applied = object.__new__(cls)
        applied.op, applied.params, applied.result, applied.kink = op, params, result, op.kink
        return applied

    def within(self, running: Pass) -> Op:
        """An op that `reads_pass` receives it as the option `running`."""
        return Applied.of(self.op, {**self.params, "running": running}, self.result)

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


def is_leaf(node: Node) -> bool:
    return node._made_by is None


def is_traced(x: Number) -> bool:
    """Whether a node or a constant stands for numbers that are not known yet."""
    return isinstance(x._value if isinstance(x, Node) else x, Operand)


def detach(node: Node) -> None:
    """Turn a node into a leaf, so that a reverse pass ends there."""
    node._made_by = None


def copy_of(node: Node, value: Number) -> Any:
    """A new node that holds `value`, and passes its adjoint on to `node`."""
    return node._copy_holding(value)  # type: ignore[attr-defined]


def seen_of(x: Number) -> Number:
    """The numbers of a node or a constant, in a form that nobody can change afterwards."""
    if isinstance(x, Node):
        return x._snapshot() if x._data_is_out else x._value  # type: ignore[attr-defined]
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


def kinks_in(node: Node) -> int:
    """How many entries of a step lie exactly where its op is not smooth. 0 if they are traced."""
    op, h, x, y = node._made_by, node._value, node._x, node._y
    if op is None or op.kink is None:
        return 0
    if type(op) is not Applied:  # a step on floats
        return op.kink(h, x) if y is None else op.kink(h, x, y)  # type: ignore[no-any-return]
    if isinstance(h := op.result, Operand):
        return 0
    inputs = (x,) if y is None else (x, y, *op.more_inputs)
    mask = QUIET.copy().run(op.kink, h, *inputs, **op.params)
    return mask if type(mask) is bool else int(count_nonzero(mask))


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
    return sorted(nodes, key=serial_of)


def as_nodes(node: Node) -> tuple[Op, Number, Sequence[Number]]:
    """For `reverse_pass`: let the rules run on nodes, so that shares can be differentiated."""
    step = step_of(node)
    assert step is not None and node._made_by is not None
    inputs = list(map(_as_seen, step.operands, step.seen))
    return node._made_by, _as_seen(node, step.result), inputs


def _as_seen(x: Any, seen: Number) -> Any:
    """An operand as a step saw it, even if its `.data` has been changed since."""
    return copy_of(x, seen) if isinstance(x, Node) and x._value is not seen else x


def twins_of(running: Pass) -> list[Node]:
    """The pass's node and those that repeat its computation, as in `norm(x) * norm(x)`.

    They come oldest first. This is value numbering, done once in a pass.
    """
    if twins_of not in running.cache:
        running.cache[twins_of] = _equal_nodes(running.seeds, running.wanted)
    twins: list[Node] = running.cache[twins_of].get(running.node, [running.node])
    return twins


def _equal_nodes(
    outputs: Iterable[Node], wanted: Callable[[Node], bool] | None
) -> dict[Node, list[Node]]:
    steps: dict[Node, Step] = {}
    waiting = list(outputs)
    while waiting:
        node = waiting.pop()
        if node not in steps and (step := step_of(node)):
            steps[node] = step
            is_input = step.op is table.copy and wanted  # behind which the pass does not look
            waiting += filter(wanted, parents(node)) if is_input else parents(node)
    classes: dict[Node, list[Node]] = {}
    by_key: dict[Hashable, list[Node]] = {}

    def key_of(x: Any) -> Hashable:
        if isinstance(x, Operand):
            return "operand", id(classes.get(x, x) if isinstance(x, Node) else x)
        if isinstance(x, ndarray):
            return x.shape, x.dtype, hash(x.tobytes())
        if isinstance(x, list | tuple):
            return tuple(map(key_of, x))
        if isinstance(x, slice):
            return "slice", x.start, x.stop, x.step
        return x if isinstance(x, int | float | str | None) else ("object", id(x))

    for node in sorted(steps, key=serial_of):
        if (step := steps[node]).op is not table.copy:  # which may be a transform's own input
            key = step.op, key_of(step.operands), key_of([*step.params.items()])
            classes[node] = by_key.setdefault(key, [])
            classes[node].append(node)
    return classes


def whole(adjoint: Number) -> Number:
    return adjoint.whole() if type(adjoint) is Scattered else adjoint


def whole_adjoints(
    seeds: dict[Node, Number], wanted: Callable[[Node], bool] | None = None
) -> Iterator[tuple[Node, Number]]:
    """The reverse pass, for those who look at every adjoint."""
    return ((node, whole(adjoint)) for node, adjoint in reverse_pass(seeds, wanted))
