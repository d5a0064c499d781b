"""ΣC and its gradient over some examples, with the weights in one flat array."""

from collections.abc import Callable
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np

from microbp.networks.model import Model
from microbp.textbook.equations import Array
from microbp.transforms.api import value_and_grad


def sums_over(
    model: Model, weights: Array, X: Array, Y: Array, compiled: bool = True
) -> tuple[float, Array]:
    gradient = (
        _program(model, len(X)) if compiled else value_and_grad(model.total_cost, check=False)
    )
    total, gradients = gradient(unflatten(weights, model.sizes), X, Y)
    return total, flatten(gradients)


@lru_cache(maxsize=32)
def _program(model: Model, rows: int) -> Callable[..., Any]:
    """One for each count of rows, so that earlier runs have no say in how this one is computed."""
    from microbp.compiler import compile  # `backprop` need not wait for it to load

    return compile(value_and_grad(model.total_cost), frozen=True, check=False)


def flatten(matrices: list[Array]) -> Array:
    return np.concatenate(matrices, axis=None)


def unflatten(weights: Array, sizes: tuple[int, ...]) -> list[Array]:
    thetas, start = [], 0
    for before, after in pairwise(sizes):
        stop = start + after * (before + 1)
        thetas.append(weights[start:stop].reshape(after, before + 1))
        start = stop
    return thetas
