"""Optimisers, which move Value and Tensor parameters against their gradients."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any

from microbp.arrays.tensor import Tensor
from microbp.engine import Value
from microbp.engine.op import Number, quietly
from microbp.ops.steps import step_of

__all__ = ["SGD", "Adam"]


class _Optimizer(ABC):
    def __init__(self, parameters: Iterable[Value | Tensor], learning_rate: float) -> None:
        self._parameters = _leaves(parameters)
        self.learning_rate = _within("learning_rate", learning_rate, below=math.inf)

    def zero_grad(self) -> None:
        """Forget the gradients. Call it before each `backward()`, because leaves accumulate."""
        for parameter in self._parameters:
            parameter.grad = None

    @quietly
    def step(self) -> None:
        """Move each parameter once, using its `.grad`."""
        for i, parameter in enumerate(self._parameters):
            if parameter.requires_grad:
                parameter.data -= self.learning_rate * self._direction(i, parameter.grad)

    @abstractmethod
    def _direction(self, i: int, gradient: Number) -> Number:
        """Take in the newest gradient of parameter `i`, and say which way is uphill."""


class SGD(_Optimizer):
    """Gradient descent: v ← momentum · v + g, and then θ ← θ − learning_rate · v.

    `learning_rate` may be changed between steps.

    Examples:
        >>> x = bp.Value(3.0)
        >>> optimizer = SGD([x], learning_rate=0.25)
        >>> (x * x).backward()
        >>> optimizer.step()
        >>> x.data
        1.5
    """

    def __init__(
        self,
        parameters: Iterable[Value | Tensor],
        learning_rate: float = 0.1,
        momentum: float = 0.0,
    ) -> None:
        super().__init__(parameters, learning_rate)
        self._momentum = _within("momentum", momentum, below=1)
        self._velocity: list[Number] = [0.0] * len(self._parameters)

    def _direction(self, i: int, gradient: Number) -> Number:
        if not self._momentum:
            return gradient
        self._velocity[i] = self._momentum * self._velocity[i] + gradient
        return self._velocity[i]


class Adam(_Optimizer):
    """Adam (Kingma and Ba, 2015): the gradient's running mean over its running root mean square.

    `betas` are the two means' rates of decay. `learning_rate` may be changed between steps.

    Examples:
        >>> w = bp.Tensor([3.0, -200.0])
        >>> optimizer = Adam([w], learning_rate=0.5)
        >>> (w * w).sum().backward()
        >>> optimizer.step()
        >>> w.data.round(6)  # the first step is as long as the learning rate, whatever the slope
        array([   2.5, -199.5])
    """

    def __init__(
        self,
        parameters: Iterable[Value | Tensor],
        learning_rate: float = 0.001,
        betas: tuple[float, float] = (0.9, 0.999),
        epsilon: float = 1e-8,
    ) -> None:
        super().__init__(parameters, learning_rate)
        first, second = betas
        self._betas = _within("betas[0]", first, below=1), _within("betas[1]", second, below=1)
        self._epsilon = _within("epsilon", epsilon, below=math.inf)
        if not epsilon:
            raise ValueError("epsilon must be above 0, or a zero gradient would be divided by 0")
        self._state: list[tuple[int, Number, Number]] = [(0, 0.0, 0.0)] * len(self._parameters)

    def _direction(self, i: int, gradient: Number) -> Number:
        (beta1, beta2), (steps, mean, square) = self._betas, self._state[i]
        steps += 1
        mean = beta1 * mean + (1 - beta1) * gradient
        square = beta2 * square + (1 - beta2) * gradient * gradient
        self._state[i] = steps, mean, square
        # Both means started from 0, and the divisions undo that.
        return mean / (1 - beta1**steps) / ((square / (1 - beta2**steps)) ** 0.5 + self._epsilon)


def _leaves(parameters: Iterable[Value | Tensor]) -> list[Any]:
    """The parameters, each of them once."""
    given = [parameters] if isinstance(parameters, Value | Tensor) else list(parameters)
    if not given:
        raise ValueError("there are no parameters to optimise; pass a list of Values or Tensors")
    for i, parameter in enumerate(given):
        if not isinstance(parameter, Value | Tensor):
            raise TypeError(
                f"parameters[{i}] is a {type(parameter).__name__}; it must be a Value or a Tensor"
            )
        if step_of(parameter) is not None:
            raise ValueError(
                f"parameters[{i}] was computed from other nodes, so it is not a leaf. "
                "Make a leaf from its numbers, as in Tensor(node.data)"
            )
    return list({id(parameter): parameter for parameter in given}.values())


def _within(name: str, number: float, below: float) -> float:
    if not 0 <= number < below:
        bound = "finite" if below == math.inf else f"below {below}"
        raise ValueError(f"{name} must be at least 0 and {bound}, not {number}")
    return float(number)
