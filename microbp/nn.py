"""Small networks of Values, with micrograd's interface."""

import random
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

from microbp.engine import Value, table

__all__ = ["MLP", "Layer", "Module", "Neuron"]

Activation = str | Callable[[Any], Any]
_ACTIVATIONS: dict[str, tuple[str, Callable[[Any], Any]]] = {
    "relu": ("ReLU", table.relu),
    "tanh": ("Tanh", table.tanh),
    "sigmoid": ("Sigmoid", table.sigmoid),
    "softplus": ("Softplus", table.softplus),
    "linear": ("Linear", lambda z: z),
}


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
    """`h(w · x + b)`, or `w · x + b` without `nonlin`.

    `activation` is h: "relu", "tanh", "sigmoid", "softplus", "linear", or a function of a Value.
    The weights are uniform in [−1, 1], drawn from `random`, and the bias is 0.

    >>> len(Neuron(3).parameters())
    4
    """

    _activation: Activation = "relu"  # for a pickle or a subclass that sets none

    def __init__(self, nin: int, nonlin: bool = True, activation: Activation = "relu") -> None:
        self._activation = _checked(activation)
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
        if not self.nonlin:
            return z
        h = self._activation
        return _ACTIVATIONS[h][1](z) if isinstance(h, str) else h(z)

    def parameters(self) -> list[Any]:
        return [*self.w, self.b]

    def __repr__(self) -> str:
        h = self._activation if self.nonlin else "linear"
        kind = _ACTIVATIONS[h][0] if isinstance(h, str) else getattr(h, "__name__", "").title()
        return f"{kind}Neuron({len(self.w)})"


class Layer(Module):
    """`nout` neurons on the same inputs. It gives a list, or one Value if there is one neuron.

    >>> Layer(2, 1, nonlin=False)
    Layer of [LinearNeuron(2)]
    """

    def __init__(
        self, nin: int, nout: int, nonlin: bool = True, activation: Activation = "relu"
    ) -> None:
        self.neurons = [Neuron(nin, nonlin, activation) for _ in range(nout)]

    def __call__(self, x: Any) -> Any:
        inputs = [x] if isinstance(x, Value) else list(x)
        outputs = [neuron(inputs) for neuron in self.neurons]
        return outputs if len(outputs) != 1 else outputs[0]

    def parameters(self) -> list[Any]:
        return _parameters_of(self.neurons)

    def __repr__(self) -> str:
        return f"Layer of {self.neurons}"


class MLP(Module):
    """Layers of the widths `nouts`, with the `activation` on all but the last.

    >>> len(MLP(2, [16, 16, 1]).parameters())
    337
    >>> MLP(1, [1, 1], activation="tanh")
    MLP of [Layer of [TanhNeuron(1)], Layer of [LinearNeuron(1)]]
    """

    def __init__(self, nin: int, nouts: Sequence[int], activation: Activation = "relu") -> None:
        widths = enumerate(pairwise([nin, *nouts]), start=1)
        self.layers = [Layer(*pair, number < len(nouts), activation) for number, pair in widths]
        _mark_places(self.layers)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        _mark_places(state.get("layers", ()))

    def __call__(self, x: Any) -> Any:
        for layer in self.layers:
            x = layer(x)
        return x

    def parameters(self) -> list[Any]:
        return _parameters_of(self.layers)

    def __repr__(self) -> str:
        return f"MLP of {self.layers}"


class _Place(str):
    """An empty label that knows where its parameter stands, for the pictures to name it by."""

    place: tuple[int, int, int]  # layer, unit and input, each from 1; input 0 is the bias

    def __reduce__(self) -> tuple[Any, ...]:
        return str, ()


def _mark_places(layers: Sequence[Any]) -> None:
    for number, layer in enumerate(layers, start=1):
        for j, neuron in enumerate(layer.neurons if type(layer) is Layer else (), start=1):
            for k, parameter in enumerate([neuron.b, *neuron.w] if type(neuron) is Neuron else ()):
                if isinstance(parameter, Value) and not parameter.label:
                    parameter.label = label = _Place()
                    label.place = number, j, k


def _checked(activation: Activation) -> Activation:
    if not callable(activation) and activation not in list(_ACTIVATIONS):
        names = ", ".join(map(repr, _ACTIVATIONS))
        raise ValueError(f"activation must be a function or one of {names}, not {activation!r}")
    return activation


def _parameters_of(parts: Sequence[Module]) -> list[Any]:
    return [parameter for part in parts for parameter in part.parameters()]
