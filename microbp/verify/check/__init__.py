"""`check`: hold the closed form against the engine, compiled code and central differences."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from microbp.textbook import Network
from microbp.textbook.digits import allowances
from microbp.textbook.problem import Problem, as_gradients, pose
from microbp.textbook.run import closed_form
from microbp.verify.check import numeric, routes
from microbp.verify.check.comparison import lines, read
from microbp.verify.check.report import CheckReport

__all__ = ["CheckReport", "check", "check_problem"]


def check(
    net: Network,
    X: ArrayLike,
    Y: ArrayLike,
    ridge: float = 0.0,
    loss: str = "cross_entropy",
    *,
    gradients: Iterable[ArrayLike] | None = None,
) -> CheckReport:
    """Compare textbook backpropagation with four other routes to the same numbers.

    The cost, and each layer's δ and gradient, are computed in closed form and held against the
    scalar graph, the tensor graph, compiled code and central differences. On a large problem the
    slow routes use a sample, and the report says so.

    Args:
        net: The network.
        X: One row of inputs per example.
        Y: One row of targets per example, or flat: one output's targets, or class numbers from 0.
        ridge: λ, the strength of the penalty on the weights.
        loss: `"cross_entropy"`, `"deviance"` or `"squared"`.
        gradients: Your own answer, shaped like `net.thetas`, to be judged too.

    Examples:
        >>> net = Network.random((2, 3, 1), seed=0)
        >>> report = check(net, [[0, 1], [1, 1]], [1, 0], ridge=0.7)
        >>> report.ok, report.max_error < 1e-12
        (True, True)
    """
    problem = pose(net, X, Y, ridge, loss)
    if gradients is not None:
        given = as_gradients(gradients, problem.network)
        digits = allowances([matrix.tolist() for matrix in given])
        problem = replace(problem, gradients=given, allowances=digits)
    return check_problem(problem)


def check_problem(problem: Problem) -> CheckReport:
    """`check`, for a problem that is already posed."""
    run = closed_form(problem)
    if not all(np.isfinite(read(run, line)).all() for line in lines(run)):
        raise ValueError(
            "the cost or its gradient overflows float64, so there is nothing to compare. "
            "Scale down X, Y or the weights."
        )
    exact = [routes.by_value(problem), routes.by_tensor(problem), routes.by_compiled(problem)]
    others = [numeric.by_differences(problem)]
    if problem.gradients is not None and problem.allowances is not None:
        others.append(routes.as_given(run, problem.gradients, problem.allowances))
    return CheckReport(run, exact, others)
