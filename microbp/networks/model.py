"""A network's forward pass and cost, written with the engine's functions.

There is no backward pass here, and nothing is taken from the closed form. The last axis runs over
units, so each function serves a batch of examples as well as a single one.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from microbp.arrays.numpy import reductions
from microbp.arrays.numpy.elementwise import relu, sigmoid, softplus, tanh
from microbp.arrays.numpy.reductions import logsumexp, softmax
from microbp.engine.op import Number
from microbp.textbook import Network
from microbp.transforms.api import stop_gradient

FUNCTIONS: dict[str, Callable[[Number], Number]] = {
    "sigmoid": sigmoid,
    "tanh": tanh,
    "relu": relu,
    "softmax": lambda z: softmax(z, axis=-1),
    "linear": lambda z: z,
}


class Model(NamedTuple):
    """All of a network and its loss but the weights."""

    sizes: tuple[int, ...]
    activation: str
    output: str
    loss: str

    @classmethod
    def of(cls, network: Network, loss: str) -> "Model":
        return cls(network.sizes, network.activation, network.output, loss)

    def forward(
        self, thetas: Sequence[Number], x: Number, nudges: Sequence[Number] = ()
    ) -> tuple[dict[int, Number], dict[int, Number]]:
        """z and a, by layer number from 2. `nudges`, if given, are added to each z."""
        z, a = {}, {1: x}
        for layer, theta in enumerate(thetas, start=2):
            z[layer] = a[layer - 1] @ theta[:, 1:].T + theta[:, 0]
            if nudges:
                z[layer] = z[layer] + nudges[layer - 2]
            h = self.output if layer == len(self.sizes) else self.activation
            a[layer] = FUNCTIONS[h](z[layer])
        del a[1]
        return z, a

    def cost(self, z: dict[int, Number], a: dict[int, Number], y: Number) -> Number:
        """C, summed over the examples. Cross-entropy works from z, which does not saturate."""
        L = len(self.sizes)
        if self.loss == "squared":
            error = a[L] - y
            return (error * error).sum() / 2
        if self.output == "softmax":
            # Softmax ignores a shift. Without one, ln 2 would be rounded away beside 10²⁰.
            shifted = z[L] - stop_gradient(reductions.max(z[L], axis=-1, keepdims=True))
            return (y * (logsumexp(shifted, axis=-1, keepdims=True) - shifted)).sum()
        return (softplus(z[L]) - y * z[L]).sum()

    def total_cost(self, thetas: Sequence[Number], x: Number, y: Number) -> Number:
        return self.cost(*self.forward(thetas, x), y)

    def factors(self, m: int, ridge: float) -> tuple[float, float]:
        """What multiplies ΣC and S in the objective. The first is also z's adjoint over δ."""
        return (2 / m, ridge) if self.loss == "deviance" else (1 / m, ridge / m / 2)


def squared_weights(thetas: Sequence[Number]) -> Number:
    """S"""
    return sum((theta[:, 1:] ** 2).sum() for theta in thetas)
