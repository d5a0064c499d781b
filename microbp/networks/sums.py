"""ΣC and its gradient over some examples, by whichever route is faster for the network."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from microbp.networks.compiled import backend_name, summed_gradient
from microbp.networks.model import Model
from microbp.textbook import equations
from microbp.textbook.equations import Array

# From the model, its weights in one flat array, X and Y, to ΣC and its flat gradient.
Route = Callable[[Model, Array, Array, Array], tuple[float, Array]]

_MOST_NATIVE_WEIGHTS = 2_500  # beyond this, NumPy's matrix products are as fast


def fastest_route(model: Model, batch: int, steps: int) -> Route:
    """Native code where the run is long enough to repay building it, and else the closed form.

    The figures are rough measurements, in microseconds. No clock is read, so that the same call
    always takes the same route and gives the same bits.
    """
    weights = sum(after * (before + 1) for before, after in pairwise(model.sizes))
    saved_per_step = sum(15 + 0.015 * batch * units for units in model.sizes[1:])
    building = 120_000 + 150 * weights
    repaid = weights <= _MOST_NATIVE_WEIGHTS and steps * saved_per_step > building
    return in_native_code if repaid and backend_name() == "native" else in_closed_form


def in_closed_form(model: Model, weights: Array, X: Array, Y: Array) -> tuple[float, Array]:
    thetas, L = unflatten(weights, model.sizes), len(model.sizes)
    z, a = equations.forward(thetas, X, model.activation, model.output)
    delta = equations.backward(thetas, z, Y, model.activation, model.output, model.loss)
    gradients = [equations.weight_gradient(delta[n + 1], a[n]) for n in range(1, L)]
    costs = equations.example_costs(z[L], Y, model.output, model.loss)
    return costs.sum(), flatten(gradients)


def in_native_code(model: Model, weights: Array, X: Array, Y: Array) -> tuple[float, Array]:
    total, gradients = summed_gradient(model)(unflatten(weights, model.sizes), X, Y)
    return total, flatten(gradients)


def flatten(matrices: list[Array]) -> Array:
    return np.concatenate(matrices, axis=None)


def unflatten(weights: Array, sizes: tuple[int, ...]) -> list[Array]:
    thetas, start = [], 0
    for before, after in pairwise(sizes):
        stop = start + after * (before + 1)
        thetas.append(weights[start:stop].reshape(after, before + 1))
        start = stop
    return thetas
