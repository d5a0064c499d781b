"""`backprop`: one problem, and four methods that must give the same answer."""

from collections.abc import Callable

from numpy.typing import ArrayLike

from microbp.engine.op import quietly
from microbp.networks.compiled import by_compiled
from microbp.networks.scalar import by_value
from microbp.networks.tensor import by_tensor
from microbp.textbook import Network, Run
from microbp.textbook.inputs import one_of
from microbp.textbook.problem import Problem, pose
from microbp.textbook.run import closed_form

_METHODS: dict[str, Callable[[Problem], Run]] = {
    "closed_form": closed_form,
    "value": by_value,
    "tensor": by_tensor,
    "compiled": by_compiled,
}


def backprop(
    net: Network,
    X: ArrayLike,
    Y: ArrayLike,
    ridge: float = 0.0,
    loss: str = "cross_entropy",
    method: str = "closed_form",
) -> Run:
    """Find a network's cost and gradients, and the z, a and δ of every layer.

    Args:
        net: The network.
        X: One row of inputs per example: an array, a list or a data frame.
        Y: One row of targets per example, or flat: one output's targets, or class numbers from 0.
        ridge: λ, the strength of the penalty on the weights. A bias is never penalised.
        loss: `"cross_entropy"`, `"deviance"` or `"squared"`.
        method: `"closed_form"` is the textbook's δ recursion. `"value"`, `"tensor"` and
            `"compiled"` build the cost in the engine, and read δ from its adjoints.

    Examples:
        >>> net = bp.Network([[[0.0, 0.0]]])  # one unit, whose activation is h(0) = 0.5
        >>> run = bp.backprop(net, X=[[4.0]], Y=[1], method="value")
        >>> run.delta[2], run.gradients
        (array([[-0.5]]), [array([[-0.5, -2. ]])])
    """
    return solve(pose(net, X, Y, ridge, loss), method)


@quietly
def solve(problem: Problem, method: str) -> Run:
    """`backprop`, for a problem that is already posed."""
    return _METHODS[one_of("method", method, _METHODS)](problem)
