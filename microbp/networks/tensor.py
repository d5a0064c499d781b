"""Backpropagation by the tensor graph: one node for each layer, over all examples."""

from microbp.arrays.tensor import Tensor
from microbp.networks.model import Model, squared_weights
from microbp.textbook.problem import Problem
from microbp.textbook.run import Run, record


def by_tensor(problem: Problem) -> Run:
    model = Model.of(problem.network, problem.loss)
    of_costs, of_squares = model.factors(len(problem.X), problem.ridge)
    thetas = [Tensor(theta) for theta in problem.network.thetas]

    z, a = model.forward(thetas, Tensor(problem.X, requires_grad=False))
    objective = of_costs * model.cost(z, a, problem.Y) + of_squares * squared_weights(thetas)
    objective.backward()

    return record(
        problem,
        "tensor",
        objective.data,
        [theta.grad for theta in thetas],
        z={layer: node.data for layer, node in z.items()},
        a={layer: node.data.copy() for layer, node in a.items()},  # a linear output is its own z
        delta={layer: node.grad / of_costs for layer, node in z.items()},
    )
