"""HIPS autograd and PyTorch, which share nothing with microbp, agree with it to 1e-12."""

from functools import cache

import autograd
import autograd.numpy as anp
import numpy as np
import pytest

import microbp as bp
from tests.equations.network import METHODS, Case, equal, targets

CASE = Case.random((2, 4, 3, 2), seed=1)
KINDS = [
    ("sigmoid", "sigmoid", "cross_entropy"),
    ("sigmoid", "sigmoid", "deviance"),
    ("sigmoid", "sigmoid", "squared"),
    ("tanh", "softmax", "cross_entropy"),
    ("relu", "softmax", "deviance"),
    ("relu", "linear", "squared"),
]


def objective(xp, thetas, nudges, X, Y, activation, output, loss):
    """J or D in the library `xp`. A zero nudge is added to each z, and its gradient gives δ."""
    functions = {
        "sigmoid": lambda z: 1 / (1 + xp.exp(-z)),
        "tanh": xp.tanh,
        "relu": lambda z: xp.maximum(z, 0 * z),
        "softmax": lambda z: xp.exp(z) / xp.sum(xp.exp(z), axis=1, keepdims=True),
        "linear": lambda z: z,
    }
    a = X
    for theta, nudge in zip(thetas, nudges, strict=True):
        z = a @ theta[:, 1:].T + theta[:, 0] + nudge
        a = functions[activation](z)
    a = functions[output](z)
    if loss == "squared":
        C = xp.sum((a - Y) ** 2) / 2
    elif output == "softmax":
        C = -xp.sum(Y * xp.log(a))
    else:
        C = -xp.sum(Y * xp.log(a) + (1 - Y) * xp.log(1 - a))
    S, m = sum(xp.sum(theta[:, 1:] ** 2) for theta in thetas), len(X)
    return 2 / m * C + CASE.ridge * S if loss == "deviance" else C / m + CASE.ridge / (2 * m) * S


def zero_nudges():
    return [np.zeros((len(CASE.X), len(theta))) for theta in CASE.thetas]


@cache
def by_autograd(*kind):
    def f(leaves):
        return objective(anp, *leaves, CASE.X, targets(CASE, kind[1]), *kind)

    cost, (gradients, adjoints) = autograd.value_and_grad(f)((CASE.thetas, zero_nudges()))
    return cost, gradients, adjoints


@cache
def by_pytorch(*kind):
    torch = pytest.importorskip("torch", reason="PyTorch is not installed")
    thetas = [torch.tensor(theta, requires_grad=True) for theta in CASE.thetas]
    nudges = [torch.tensor(nudge, requires_grad=True) for nudge in zero_nudges()]
    X, Y = torch.tensor(CASE.X), torch.tensor(targets(CASE, kind[1]))
    cost = objective(torch, thetas, nudges, X, Y, *kind)
    cost.backward()
    return cost.item(), [t.grad.numpy() for t in thetas], [n.grad.numpy() for n in nudges]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("activation", "output", "loss"), KINDS)
@pytest.mark.parametrize("other_engine", [by_autograd, by_pytorch])
def test_another_engine_agrees(other_engine, activation, output, loss, method):
    cost, gradients, adjoints = other_engine(activation, output, loss)
    net = bp.Network(CASE.thetas, activation, output)
    run = bp.backprop(net, CASE.X, targets(CASE, output), CASE.ridge, loss, method)
    scale = (2 if loss == "deviance" else 1) / len(CASE.X)
    assert equal(run.cost, cost)
    for n in range(1, CASE.L):
        assert equal(run.gradients[n - 1], gradients[n - 1])
        assert equal(run.delta[n + 1], adjoints[n - 1] / scale)
