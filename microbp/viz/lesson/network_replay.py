"""One example of a run once more, without the rounding noise that the run has."""

from dataclasses import replace
from functools import partial
from operator import matmul, mul

import numpy as np

from microbp.textbook import Run, equations
from microbp.textbook.equations import Array
from microbp.viz.noise import EPSILON, as_typed, cleared, computed


def replayed(run: Run, row: int) -> Run:
    """A copy of the run in which that row's z, a and δ, and the gradients, are cleared of noise."""
    net, L = run.network, len(run.network.sizes)
    thetas = dict(enumerate(map(as_typed, net.thetas), start=1))
    z, a = {}, {1: as_typed(run.X[[row]])}
    for layer in range(2, L + 1):
        h = net.output if layer == L else net.activation
        z[layer] = computed(equations.weighted_input, thetas[layer - 1], a[layer - 1])
        a[layer] = computed(partial(equations.activate, h=h), z[layer])
    delta = {L: computed(np.subtract, a[L], as_typed(run.Y[[row]]))}
    if run.loss == "squared" and net.output == "sigmoid":
        delta[L] = computed(mul, delta[L], as_typed(equations.slope(z[L].value, "sigmoid")))
    for layer in range(L - 1, 1, -1):
        weights = as_typed(equations.without_bias(net.thetas[layer - 1]))
        slope = as_typed(equations.slope(z[layer].value, net.activation))
        delta[layer] = computed(mul, computed(matmul, delta[layer + 1], weights), slope)

    layers = {}
    for kind, found in {"z": z, "a": a, "delta": delta}.items():
        layers[kind] = {layer: x.copy() for layer, x in getattr(run, kind).items()}
        for layer, x in found.items():
            layers[kind][layer][row] = x.value[0]
    gradients = [
        _gradient(run, theta, layers["delta"][layer + 1], layers["a"][layer])
        for layer, theta in enumerate(net.thetas, start=1)
    ]
    return replace(run, gradients=gradients, z=layers["z"], a=layers["a"], delta=layers["delta"])


def _gradient(run: Run, *factors: Array) -> Array:
    gradient = partial(equations.gradient, ridge=run.ridge, loss=run.loss)
    result: Array = cleared(gradient(*factors), EPSILON * gradient(*map(abs, factors))).value
    return result
