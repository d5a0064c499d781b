"""Small networks of Values, with micrograd's interface."""

import random
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from microbp.engine import Value

__all__ = ["MLP", "Layer", "Module", "Neuron"]


class Module:
    """Something with parameters. A subclass lists them in `parameters`."""

    def parameters(self) -> list[Any]:
        """The leaves that training changes."""
        return []

    def zero_grad(self) -> None:
        """Forget the gradients of earlier passes."""
        for parameter in self.parameters():
            parameter.grad = 0.0


class Neuron(Module):
    """`relu(w · x + b)`, or `w · x + b` without `nonlin`.

    The weights are uniform in [−1, 1], drawn from `random`, and the bias is 0.

    >>> len(Neuron(3).parameters())
    4
    """

    def __init__(self, nin: int, nonlin: bool = True) -> None:
        self.w = [Value(random.uniform(-1.0, 1.0)) for _ in range(nin)]
        self.b = Value(0.0)
        self.nonlin = nonlin

    def __call__(self, x: Any) -> Any:
        inputs = list(x)
        if len(inputs) != len(self.w):
            raise ValueError(f"this neuron has {len(self.w)} inputs, but got {len(inputs)}")
        z = self.b
        for weight, a in zip(self.w, inputs, strict=True):
            z = z + weight * a
        return z.relu() if self.nonlin else z

    def parameters(self) -> list[Any]:
        return [*self.w, self.b]

    def __repr__(self) -> str:
        kind = "ReLU" if self.nonlin else "Linear"
        return f"{kind}Neuron({len(self.w)})"


class Layer(Module):
    """`nout` neurons on the same inputs. It gives a list, or one Value if there is one neuron.

    >>> Layer(2, 1, nonlin=False)
    Layer of [LinearNeuron(2)]
    """

    def __init__(self, nin: int, nout: int, nonlin: bool = True) -> None:
        self.neurons = [Neuron(nin, nonlin) for _ in range(nout)]

    def __call__(self, x: Any) -> Any:
        inputs = [x] if isinstance(x, Value) else list(x)
        outputs = [neuron(inputs) for neuron in self.neurons]
        return outputs if len(outputs) != 1 else outputs[0]

    def parameters(self) -> list[Any]:
        return _parameters_of(self.neurons)

    def __repr__(self) -> str:
        return f"Layer of {self.neurons}"


class MLP(Module):
    """Layers of the widths `nouts`, with relu on all but the last.

    >>> len(MLP(2, [16, 16, 1]).parameters())
    337
    """

    def __init__(self, nin: int, nouts: Sequence[int]) -> None:
        widths = enumerate(pairwise([nin, *nouts]), start=1)
        self.layers = [Layer(*pair, nonlin=number < len(nouts)) for number, pair in widths]

    def __call__(self, x: Any) -> Any:
        for layer in self.layers:
            x = layer(x)
        return x

    def parameters(self) -> list[Any]:
        return _parameters_of(self.layers)

    def __repr__(self) -> str:
        return f"MLP of {self.layers}"


def _parameters_of(parts: Sequence[Module]) -> list[Any]:
    return [parameter for part in parts for parameter in part.parameters()]
