"""Backpropagation by the scalar graph: one node for every sum and product.

The weights are leaves, and leaves accumulate. So each example gets a graph and a reverse pass of
its own, and only one example's nodes are in memory at a time.
"""

import numpy as np

from microbp.engine import Value
from microbp.networks.model import FUNCTIONS, Model
from microbp.textbook.problem import Problem
from microbp.textbook.run import Run, record

Units = list[Value]


def by_value(problem: Problem) -> Run:
    model, m = Model.of(problem.network, problem.loss), len(problem.X)
    of_costs, of_squares = model.factors(m, problem.ridge)
    thetas = [[list(map(Value, row)) for row in theta.tolist()] for theta in problem.network.thetas]
    z, a, delta = (
        {layer: np.empty((m, size)) for layer, size in enumerate(model.sizes[1:], start=2)}
        for _ in range(3)
    )

    terms = []
    for i in range(m):
        z_nodes, a_nodes = _forward(model, thetas, problem.X[i].tolist())
        L = len(model.sizes)
        term = of_costs * _cost(model, z_nodes[L], a_nodes[L], problem.Y[i].tolist())
        term.backward()
        terms.append(term.data)
        for layer in z:
            z[layer][i] = [node.data for node in z_nodes[layer]]
            a[layer][i] = [node.data for node in a_nodes[layer]]
            delta[layer][i] = [node.grad / of_costs for node in z_nodes[layer]]

    penalty = of_squares * _sum([w * w for theta in thetas for row in theta for w in row[1:]])
    penalty.backward()
    gradients = [np.array([[w.grad for w in row] for row in theta]) for theta in thetas]
    return record(problem, "value", np.sum(terms) + penalty.data, gradients, z, a, delta)


def _forward(
    model: Model, thetas: list[list[Units]], x: list[float]
) -> tuple[dict[int, Units], dict[int, Units]]:
    z, a = {}, {}
    below: Units | list[float] = x
    for layer, theta in enumerate(thetas, start=2):
        z[layer] = [
            _sum([bias, *(w * a_k for w, a_k in zip(weights, below, strict=True))])
            for bias, *weights in theta
        ]
        h = model.output if layer == len(model.sizes) else model.activation
        if h == "softmax":
            below = a[layer] = [log_a.exp() for log_a in _log_softmax(z[layer])]
        else:
            below = a[layer] = list(map(FUNCTIONS[h], z[layer]))
    return z, a


def _cost(model: Model, z: Units, a: Units, y: list[float]) -> Value:
    if model.loss == "squared":
        terms = [(a_k - y_k).square() / 2 for a_k, y_k in zip(a, y, strict=True)]
    elif model.output == "softmax":
        terms = [-y_k * log_a for log_a, y_k in zip(_log_softmax(z), y, strict=True)]
    else:
        terms = [z_k.softplus() - y_k * z_k for z_k, y_k in zip(z, y, strict=True)]
    return _sum(terms)


def _log_softmax(z: Units) -> Units:
    top = max(z_k.data for z_k in z)  # softmax ignores a shift, and this one keeps exp finite
    shifted = [z_k - top for z_k in z]
    log_total = _sum([z_k.exp() for z_k in shifted]).log()
    return [z_k - log_total for z_k in shifted]


def _sum(terms: Units) -> Value:
    return sum(terms[1:], start=terms[0])
