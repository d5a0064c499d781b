"""ΣC and its gradient over some examples, by whichever route is faster for the network."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from microbp.networks.compiled import summed_gradient
from microbp.networks.model import Model
from microbp.textbook import equations
from microbp.textbook.equations import Array

# From the model, its weights in one flat array, X and Y, to ΣC and its flat gradient.
Route = Callable[[Model, Array, Array, Array], tuple[float, Array]]


def fastest_route(model: Model, batch: int, steps: int) -> Route:
    return in_closed_form


def in_closed_form(model: Model, weights: Array, X: Array, Y: Array) -> tuple[float, Array]:
    thetas, L = unflatten(weights, model.sizes), len(model.sizes)
    z, a = equations.forward(thetas, X, model.activation, model.output)
    delta = equations.backward(thetas, z, Y, model.activation, model.output, model.loss)
    gradients = [equations.weight_gradient(delta[n + 1], a[n]).ravel() for n in range(1, L)]
    costs = equations.example_costs(z[L], Y, model.output, model.loss)
    return costs.sum(), np.concatenate(gradients)


def in_native_code(model: Model, weights: Array, X: Array, Y: Array) -> tuple[float, Array]:
    total, gradients = summed_gradient(model)(unflatten(weights, model.sizes), X, Y)
    return total, np.concatenate(gradients, axis=None)


def unflatten(weights: Array, sizes: tuple[int, ...]) -> list[Array]:
    thetas, start = [], 0
    for before, after in pairwise(sizes):
        stop = start + after * (before + 1)
        thetas.append(weights[start:stop].reshape(after, before + 1))
        start = stop
    return thetas
