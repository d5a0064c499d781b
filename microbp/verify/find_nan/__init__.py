"""`find_nan`: the operation at which a graph first stops being finite."""

from collections.abc import Iterator
from operator import attrgetter

import numpy as np

from microbp.arrays.tensor import Tensor
from microbp.engine import Value
from microbp.engine.node import Node
from microbp.engine.op import Number, quietly
from microbp.ops.shape import Scattered, shape_of, unbroadcast
from microbp.ops.steps import Step, ancestors, parents, serial_of, step_of, value_of, whole_adjoints
from microbp.verify.find_nan.story import Fault, NanSource, describe, entry, finite

__all__ = ["NanSource", "find_nan"]

_needs_gradient = attrgetter("requires_grad")


@quietly
def find_nan(node: Value | Tensor) -> NanSource | None:
    """Find the first operation behind `node` whose value or slope is ∞ or NaN, or return None.

    One that reaches the result goes before one in a branch that was discarded. No `.grad` changes.

    Examples:
        >>> variance = bp.Value(0.0, label="variance")
        >>> bp.find_nan(2 * bp.sqrt(variance) + 1)
        The slope of sqrt in its input 0 is inf, though its value 0.0 is finite.
          input 0: variance = 0.0
          computed from: variance
    """
    if not isinstance(node, Node):
        raise TypeError(
            f"find_nan needs a Value or a Tensor, but got {type(node).__name__}. Call your "
            "function on nodes, as in find_nan(f(bp.Tensor(x)))."
        )
    nodes = ancestors([node])
    faults = {fault.node: fault for fault in map(_fault_of, nodes) if fault is not None}
    if len(nodes) == 1 and not finite(value_of(node)):
        return describe(Fault(node, "value", value_of(node)), nodes, reaches=True)

    # Each entry of a discarded branch has the adjoint 0.
    seed = np.ones(node.shape) if node.shape else 1.0
    reaching, overflow = [], None
    for inner, adjoint in whole_adjoints({node: seed}, lambda _: True):
        if inner in faults:
            reaching += _reaching(faults[inner], adjoint)
        elif overflow is None:
            overflow = _overflow(inner, adjoint)
    if reaching:
        return describe(_origin(reaching[-1], faults), nodes, reaches=True)
    if overflow is not None:
        return describe(overflow, nodes, reaches=True)
    return describe(next(iter(faults.values())), nodes, reaches=False) if faults else None


def _differentiated(step: Step) -> Iterator[int]:
    return (i for i, x in enumerate(step.operands) if isinstance(x, Node) and x.requires_grad)


def _fault_of(node: Node) -> Fault | None:
    step = step_of(node)
    if step is None:
        return None
    if not finite(step.result):
        return Fault(node, "value", step.result)
    return next(_slope_faults(node, step), None)


def _slope_faults(node: Node, step: Step) -> Iterator[Fault]:
    ones = np.ones(shape_of(step.result)) if shape_of(step.result) else 1.0
    for i in _differentiated(step):
        slope = step.op.share(i, ones, step.result, step.seen, **step.params)
        if type(slope) is not Scattered and not finite(slope):  # indexing has only slopes of 1
            yield Fault(node, "slope", slope, i)


def _reaching(fault: Fault, adjoint: Number) -> list[Fault]:
    """The fault, if the result depends on one of its entries, with the other entries blanked."""
    step = step_of(fault.node)
    assert step is not None
    by_entry = step.op.elementwise
    for candidate in [fault, *_slope_faults(fault.node, step)]:
        used = adjoint != 0 if by_entry or candidate.cause == "value" else np.any(adjoint != 0)
        numbers = np.where(used, candidate.numbers, 0.0)
        if not finite(numbers):
            return [candidate._replace(numbers=numbers)]
    return []


def _overflow(node: Node, adjoint: Number) -> Fault | None:
    if (step := step_of(node)) and finite(adjoint):
        for i in _differentiated(step):
            share = step.op.share(i, adjoint, step.result, step.seen, **step.params)
            if type(share) is not Scattered:
                share = unbroadcast(share, shape_of(step.seen[i]))
                if not finite(share):
                    return Fault(node, "gradient", share, i)
    return None


def _origin(fault: Fault, faults: dict[Node, Fault]) -> Fault:
    """Follow a bad value back through operations with a slope of 0, such as `0 * x` and relu."""
    while fault.cause == "value":
        earlier = [faults[x] for x in parents(fault.node) if x in faults]
        values = [other for other in earlier if other.cause == "value"]
        if not values or _made_here(fault):
            break
        fault = min(values, key=lambda other: serial_of(other.node))
    return fault


def _made_here(fault: Fault) -> bool:
    """Whether an elementwise operation turned finite inputs into the fault's first bad entry."""
    step = step_of(fault.node)
    if step is None or not step.op.elementwise:
        return False
    return all(finite(entry(x, fault.numbers)) for x in step.seen)
