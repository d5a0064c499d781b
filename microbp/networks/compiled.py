"""Backpropagation by compiled code: a program for one example, run over the rows."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, Literal

import numpy as np

from microbp.engine.op import Number
from microbp.networks.model import Model, squared_weights
from microbp.textbook.problem import Problem
from microbp.textbook.run import Run, record
from microbp.transforms.api import grad, value_and_grad

_MODELS_KEPT = 32


def by_compiled(problem: Problem) -> Run:
    model, thetas = Model.of(problem.network, problem.loss), problem.network.thetas
    of_costs, of_squares = model.factors(len(problem.X), problem.ridge)

    costs, of_examples = _summed_gradient(model)(thetas, problem.X, problem.Y)
    z, a, delta = _each_example(model)(thetas, problem.X, problem.Y)
    squares, of_penalty = value_and_grad(squared_weights, check=False)(thetas)

    gradients = [
        of_costs * g + of_squares * p for g, p in zip(of_examples, of_penalty, strict=True)
    ]
    cost = of_costs * costs + of_squares * squares
    return record(problem, "compiled", cost, gradients, z, a, dict(enumerate(delta, start=2)))


@lru_cache(maxsize=_MODELS_KEPT)
def _summed_gradient(model: Model) -> Any:
    """The compiled function from (thetas, X, Y) to ΣC and its gradient."""
    return _over_rows(value_and_grad(model.total_cost), reduce="sum")


@lru_cache(maxsize=_MODELS_KEPT)
def _each_example(model: Model) -> Any:
    return _over_rows(partial(_layers, model), reduce=None)


def backend_name() -> str:
    """The back end that the compiled method runs on: "native" or "python"."""
    return str(_over_rows(_layers, reduce=None).backend)


def _over_rows(function: Callable[..., Any], reduce: Literal["sum"] | None) -> Any:
    from microbp.compiler import compile  # the other methods need not wait for it to load

    return compile(function, rows=(1, 2), reduce=reduce, check=False)


def _layers(model: Model, thetas: list[Number], x: Number, y: Number) -> tuple[Any, Any, Any]:
    """z, a and δ of one example. δ = ∂C/∂z is the gradient by a zero that is added to z."""

    def nudged_cost(nudges: list[Number]) -> Number:
        return model.cost(*model.forward(thetas, x, nudges), y)

    z, a = model.forward(thetas, x)
    return z, a, grad(nudged_cost)([np.zeros(size) for size in model.sizes[1:]])
