"""The derivative that an edge stands for: a local one, or a total one across a folded region."""

import math
from collections.abc import Container
from functools import partial

import numpy as np

from microbp.engine.node import Node
from microbp.engine.op import Number, quietly
from microbp.ops.shape import Scattered, shape_of, unbroadcast
from microbp.ops.steps import Step, whole_adjoints
from microbp.viz.formula import Formula, name
from microbp.viz.numerals import summary
from microbp.viz.outline import Link, region
from microbp.viz.rules import Rules
from microbp.viz.symbols import Symbol

# A folded Jacobian takes one reverse pass a row, so only a small one is worked out.
_MOST_VISITS, _MOST_ENTRIES = 500, 100_000
_LONGEST_RULE = 40  # characters


@quietly
def slope(step: Step, i: int) -> Number:
    """The partial of an elementwise step, for each entry."""
    assert step.op.elementwise
    slopes = np.asarray(step.op.slope(i, step.result, step.seen), dtype=float)
    return slopes if slopes.ndim else float(slopes)


@quietly
def share(step: Step, i: int, adjoint: Number) -> Number:
    """What input `i` of a step receives of the result's adjoint."""
    passed = step.op.share(i, adjoint, step.result, step.seen, **step.params)
    if isinstance(passed, Scattered):
        return passed.whole()
    return unbroadcast(passed, shape_of(step.seen[i]))


def carries_gradient(link: Link) -> bool:
    """A constant's partial is never evaluated."""
    return isinstance(link.source, Node) and link.source.requires_grad


def local_captions(
    node: Node, step: Step | None, links: list[Link], digits: int, labels: dict[Node, str]
) -> list[list[str]]:
    """The lines to write on each edge from the inputs of a node's own step."""
    if step is None:
        return []
    names = [_operand_name(step, i, labels) for i in range(len(step.operands))]
    result = name(labels[node] or "result")
    rules = Rules(step, result, names, digits)

    def caption(i: int) -> list[str]:
        if step.op.elementwise:
            return summary(slope(step, i), digits)
        if _size(node) == 1:
            return summary(share(step, i, _ones(node)), digits)
        # No one would read a Jacobian's entries. What it does to a gradient g is the lesson.
        rule = rules.share(i, Symbol(_ones(node), name("g")))
        size = _jacobian_size(node, step.operands[i])
        return [size, f"g ↦ {rule.text}"] if rule and len(rule.text) <= _LONGEST_RULE else [size]

    return [caption(link.slot or 0) if carries_gradient(link) else [] for link in links]


def _operand_name(step: Step, i: int, labels: dict[Node, str]) -> Formula:
    operand = step.operands[i]
    if isinstance(operand, Node) and labels.get(operand):
        return name(labels[operand])
    return name(("left", "right")[i] if len(step.operands) == 2 else "input")


def total_captions(
    node: Node, links: list[Link], digits: int, outputs: Container[Node]
) -> list[list[str]]:
    """The lines to write on each folded edge into a node."""
    if not any(map(carries_gradient, links)):
        return [[] for _ in links]
    bounds, size, elementwise = region(node, outputs)
    back = partial(_up_to, {link.source for link in bounds}, node)
    summed = back(_ones(node)) if _size(node) == 1 or elementwise else {}
    rows = []
    columns = sum(_size(link.source) for link in links)
    if 1 < _size(node) <= _MOST_VISITS / size and _size(node) * columns <= _MOST_ENTRIES:
        rows = [back(row.reshape(node.shape)) for row in np.eye(_size(node))]

    def caption(source: Node) -> list[str]:
        if _size(node) == 1 or (elementwise and source.shape == node.shape):
            return summary(summed.get(source, 0.0), digits)
        jacobian = np.array([np.ravel(row.get(source, np.zeros(source.shape))) for row in rows])
        return [_jacobian_size(node, source), *(summary(jacobian, digits) if rows else [])]

    return [caption(link.source) if carries_gradient(link) else [] for link in links]


@quietly
def _up_to(bounds: set[Node], node: Node, seed: Number) -> dict[Node, Number]:
    """A reverse pass that stops at each node that is drawn, so that no path is counted twice."""
    arrived: dict[Node, Number] = {}
    reached = node

    def wanted(operand: Node) -> bool:  # asked of the operands of the node last reached
        return reached not in arrived and operand.requires_grad

    for reached, adjoint in whole_adjoints({node: seed}, wanted):
        if reached in bounds:
            arrived[reached] = adjoint
    return arrived


def _size(node: Node) -> int:
    return math.prod(node.shape)


def _ones(node: Node) -> Number:
    return np.ones(node.shape) if node.shape else 1.0


def _jacobian_size(node: Node, source: Node) -> str:
    return f"Jacobian {_size(node)}×{_size(source)}"
