"""A user's program. CI checks it with `mypy --strict` against the installed wheel, and runs it."""

import math

import numpy as np
from numpy.typing import NDArray

import microbp as bp
from microbp import Tensor, Value
from microbp.nn import MLP
from microbp.optim import Adam


def neuron(w: Value, x: float) -> Value:
    return bp.sigmoid(w * x + 1) - (2 / w).tanh() ** 2


def layer(W: Tensor, x: NDArray[np.float64]) -> Tensor:
    return (W * x + 1).relu()


w, W = Value(0.5, label="w"), Tensor([[1.0, 2.0], [3.0, 4.0]])
y = neuron(w, 2.0) * layer(W, np.ones(2)).sum()
y.backward()
slope: float = w.grad
slopes: NDArray[np.float64] = W.grad
W.data -= 0.1 * W.grad
W.grad = 0
w.grad = 0
through_numpy = np.tanh(W @ [0.5, -1.0]).sum() * np.exp(w)

erf = bp.primitive("erf", math.erf, lambda h, x: 2 / math.sqrt(math.pi) * bp.exp(-x * x))
fast = bp.compile(bp.value_and_grad(erf), backend="python")
print(fast(1.0), fast.backend, bp.hessian(erf)(1.0), bp.vjp(erf, 1.0)[1](1.0), bp.find_nan(y))
bp.gradcheck(erf, 1.0, order=2).assert_ok()
Adam(MLP(2, [3, 1]).parameters()).step()

net, X, Y = bp.Network.random((2, 3, 1), seed=0), [[0, 1], [1, 1]], [1, 0]
run = bp.backprop(net, X, Y, ridge=0.7, method="tensor")
cost: float = run.cost
agrees: bool = bp.check(net, X, Y).ok
print(run.delta[2], bp.fit(net, X, Y, steps=3).network.predict(X), agrees)
mistakes: list[str] = bp.diagnose(
    lambda t, X, Y, r: bp.backprop(bp.Network(t), X, Y, r).gradients
).mistakes
bp.draw(y).save("graph.dot")
bp.draw_network(run, example=0, focus=(2, 1)).save("slide.svg")
bp.explain(run).save("steps.html")
