"""Tell where a graph stops being finite: the operation, its inputs and the nearest labels."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from microbp._console import printable
from microbp._pickles import picklable
from microbp.engine.node import Node
from microbp.engine.op import Number
from microbp.ops.shape import shape_of
from microbp.ops.steps import Step, parents, step_of

Cause = Literal["value", "slope", "gradient"]
_MOST_NAMED = 6


@picklable
@dataclass(frozen=True, eq=False, repr=False)
class NanSource:
    """What `find_nan` found. Print it for the story.

    Attributes:
        op: The name of the operation, or `"input"` for a leaf.
        cause: What is not finite there: its `"value"`, its `"slope"`, or the `"gradient"` that it
            passes back, which has overflowed although every slope is finite.
        inputs: The numbers that the operation received.
        labels: The nearest labels: its own, then those before it, then those after it.
        node: The node that the operation made.
    """

    op: str
    cause: Cause
    inputs: tuple[Any, ...]
    labels: tuple[str, ...]
    node: Any
    _text: str

    def __repr__(self) -> str:
        return printable(self._text)


class Fault(NamedTuple):
    node: Node
    cause: Cause
    numbers: Number
    operand: int = 0  # whose slope or gradient it is


def finite(x: Number) -> bool:
    return math.isfinite(x) if type(x) is float else bool(np.isfinite(x).all())


def _first_bad(numbers: Number) -> tuple[int, ...]:
    return tuple(map(int, np.argwhere(~np.isfinite(numbers))[0]))


def entry(x: Number, numbers: Number) -> float:
    """The entry of `x` that stands where `numbers` is first not finite."""
    return float(np.broadcast_to(x, np.shape(numbers))[_first_bad(numbers)])


def describe(fault: Fault, nodes: list[Node], reaches: bool) -> NanSource:
    node, step = fault.node, step_of(fault.node)
    users = defaultdict(list)
    for user in nodes:
        for parent in parents(user):
            users[parent].append(user)
    before = _nearest_labels(node, lambda x: parents(x))
    after = _nearest_labels(node, users.__getitem__)

    text = [_headline(fault, step)]
    if step is not None:
        bad_first = sorted(range(len(step.seen)), key=lambda i: finite(step.seen[i]))
        text += [f"  input {i}: {_input(fault, step, i)}" for i in sorted(bad_first[:_MOST_NAMED])]
    text += [f"  computed from: {', '.join(before)}"] * bool(before)
    text += [f"  used by: {', '.join(after)}"] * bool(after)
    if not reaches:
        text.append("The result and its gradient are still finite, because the adjoint here is 0.")
    return NanSource(
        op=step.op.name if step else "input",
        cause=fault.cause,
        inputs=tuple(np.array(x) if shape_of(x) else x for x in (step.seen if step else ())),
        labels=tuple(dict.fromkeys([str(node.label)] * bool(node.label) + before + after)),
        node=node,
        _text="\n".join(text),
    )


def _headline(fault: Fault, step: Step | None) -> str:
    name = "the input" if step is None else step.op.name
    if step is not None and step.op.symbol != name:
        name += f" ({step.op.symbol})"
    if fault.node.label:
        name += f", labelled {fault.node.label},"
    bad = _summary(fault.numbers)
    if step is None or fault.cause == "value":
        return f"The value of {name} is {bad}."
    if fault.cause == "gradient":
        return f"The gradient that {name} passes to its input {fault.operand} overflows to {bad}."
    value = "" if shape_of(step.result) else f" {step.result}"
    return (
        f"The slope of {name} in its input {fault.operand} is {bad}, "
        f"though its value{value} is finite."
    )


def _input(fault: Fault, step: Step, i: int) -> str:
    operand, seen = step.operands[i], step.seen[i]
    name = f"{operand.label} = " if isinstance(operand, Node) and operand.label else ""
    if shape_of(seen) and step.op.elementwise and fault.cause != "gradient":
        return f"{name}{entry(seen, fault.numbers)} there, in an array of shape {seen.shape}"
    return name + _summary(seen)


def _summary(x: Number) -> str:
    if not shape_of(x):
        return str(float(x))
    if finite(x):
        return f"a finite array of shape {x.shape}"
    count = np.count_nonzero(~np.isfinite(x))
    return f"{entry(x, x)} at {list(_first_bad(x))} ({count} of {x.size} entries)"


def _nearest_labels(start: Node, neighbours: Callable[[Node], Iterable[Node]]) -> list[str]:
    """The first label along each path from `start`, nearest first."""
    labels: dict[str, None] = {}
    queue, seen = [start], {start}
    for node in queue:  # the list grows as we go
        if node.label and node is not start:
            labels[str(node.label)] = None
            continue
        fresh = [x for x in dict.fromkeys(neighbours(node)) if x not in seen]
        seen.update(fresh)
        queue += fresh
    return list(labels)[:_MOST_NAMED]
