"""`Run`, the record of one forward and backward pass, and the closed form that fills it."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from microbp._pickles import picklable
from microbp.textbook import equations
from microbp.textbook.equations import Array
from microbp.textbook.network import Network
from microbp.textbook.problem import Problem


@picklable
@dataclass(frozen=True, eq=False, repr=False)
class Run:
    """What `backprop` found. `z`, `a` and `delta` have one row per example and no bias column.

    Attributes:
        cost: The objective J, or D for `loss="deviance"`, with its ridge term.
        gradients: The objective's gradient, shaped like `network.thetas`.
        z: The weighted inputs, by layer number from 2 to L.
        a: The activations, by layer number from 1 (which is X) to L.
        delta: δ = ∂C/∂z for each example's own, unscaled cost C, by layer number from 2 to L.
        network: A copy of the network.
        X: The inputs.
        Y: The targets, with one column per output.
        ridge: λ.
        loss: The name of the loss.
        method: How the numbers were computed.
    """

    cost: float
    gradients: list[Array]
    z: Mapping[int, Array]
    a: Mapping[int, Array]
    delta: Mapping[int, Array]
    network: Network
    X: Array
    Y: Array
    ridge: float
    loss: str
    method: str

    def __repr__(self) -> str:
        sizes = "-".join(map(str, self.network.sizes))
        return f"<Run of {sizes} on {len(self.X)} rows by {self.method}, cost {self.cost:.6g}>"


@picklable
class _ByLayer(dict[int, Array]):
    def __missing__(self, layer: object) -> Array:
        raise KeyError(
            f"no layer {layer!r} here: choose from {min(self)} to {max(self)}. "
            "Layer 1 is the input, which has an a but no z or delta."
        )


def record(
    problem: Problem,
    method: str,
    cost: float,
    gradients: list[Array],
    z: Mapping[int, Array],
    a: Mapping[int, Array],
    delta: Mapping[int, Array],
) -> Run:
    """Put a method's results together with the problem that they answer. a⁽¹⁾ is X."""
    z, a, delta = (_ByLayer(sorted(layers.items())) for layers in (z, {1: problem.X, **a}, delta))
    asked = problem.network, problem.X, problem.Y, problem.ridge, problem.loss
    return Run(float(cost), gradients, z, a, delta, *asked, method)


@np.errstate(all="ignore")
def closed_form(problem: Problem) -> Run:
    """Backpropagation: forward through the layers, then δ from the output back to layer 2."""
    net, Y, ridge, loss = problem.network, problem.Y, problem.ridge, problem.loss
    L = len(net.sizes)

    z, a = equations.forward(net.thetas, problem.X, net.activation, net.output)
    costs = equations.example_costs(z[L], Y, net.output, loss)
    cost = equations.objective(costs, net.thetas, ridge, loss)

    delta = equations.backward(net.thetas, z, Y, net.activation, net.output, loss)
    gradients = [
        equations.gradient(theta, delta[layer + 1], a[layer], ridge, loss)
        for layer, theta in enumerate(net.thetas, start=1)
    ]
    return record(problem, "closed_form", cost, gradients, z, a, delta)
