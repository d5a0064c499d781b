"""Name the inner nodes of an MLP by their unit, from the places of the parameters that they use."""

from microbp.engine import table
from microbp.engine.node import Node
from microbp.ops.steps import is_leaf, step_of
from microbp.viz.formula import indexed
from microbp.viz.outline import Outline

Place = tuple[int, int, int]  # layer, unit and input; input 0 is the bias

LEGEND = (
    " A network's nodes are named by place. Unit 2 of layer 3 multiplies its input 1 by the weight "
    "w₂₁⁽³⁾ to get p₂₁⁽³⁾, and adds that to its bias b₂⁽³⁾ to get s₂₁⁽³⁾. Its whole sum is z₂⁽³⁾, "
    "and its activation a₂⁽³⁾."
)


def unit_names(graph: Outline) -> dict[Node, str]:
    """A unit adds one product after another to its bias, so its nodes form a chain."""
    names: dict[Node, str] = {}
    sums: dict[Node, Place] = {}
    continued: set[Node] = set()
    fed: dict[Node, Place] = {}  # the inputs of units, each with a weight that it meets
    for node in graph.links:
        if place := _place(node):
            sums |= {node: place} if place[2] == 0 else {}
        elif (step := step_of(node)) and step.op is table.add and _is_sum(step.operands[0], sums):
            (so_far, product), (layer, j, k) = step.operands, sums[step.operands[0]]
            factors = step_of(product) if isinstance(product, Node) else None
            weight = layer, j, k + 1
            if factors and factors.op is table.multiply and _place(factors.operands[0]) == weight:
                sums[node] = weight
                continued.add(so_far)
                names[product] = indexed("p", j, k + 1, layer=layer).text
                if isinstance(source := factors.operands[1], Node):
                    fed[source] = weight
    for node, (layer, j, k) in sums.items():
        if k:
            letter, *indices = ("s", j, k) if node in continued else ("z", j)
            names[node] = indexed(letter, *indices, layer=layer).text
    for node, (layer, _, k) in fed.items():
        if layer > 1:
            names.setdefault(node, indexed("a", k, layer=layer - 1).text)
        elif is_leaf(node):
            names.setdefault(node, indexed("x", k).text)
    return names


def _place(x: object) -> Place | None:
    return getattr(x.label, "place", None) if isinstance(x, Node) else None


def _is_sum(x: object, sums: dict[Node, Place]) -> bool:
    return isinstance(x, Node) and x in sums
