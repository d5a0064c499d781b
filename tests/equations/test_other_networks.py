"""The other outputs, losses and hidden units, by all four of the library's methods.

The reference is the definition of a derivative: the imaginary part of C(x + iε) is ε·C′(x).
"""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import microbp as bp
from tests.equations.network import HEADS, METHODS, Case, cases, equal, h, targets

ACTIVATIONS = ["sigmoid", "tanh", "relu"]
FUNCTIONS = {
    "sigmoid": h,
    "tanh": np.tanh,
    "relu": lambda z: z * (z.real > 0),
    "softmax": lambda z: np.exp(z) / np.exp(z).sum(axis=1, keepdims=True),
    "linear": lambda z: z,
}
STEP = 1e-30


def costs(a, y, output, loss):
    if loss == "squared":
        return ((a - y) ** 2).sum(axis=1) / 2
    if output == "softmax":
        return -(y * np.log(a)).sum(axis=1)
    return -(y * np.log(a) + (1 - y) * np.log(1 - a)).sum(axis=1)


def assert_matches_the_definition(case, activation, output, loss, method):
    Y, m = targets(case, output), len(case.X)

    def forward(thetas, nudged_layer=None, nudge=0):
        z, a = {}, {1: case.X}
        for n, theta in enumerate(thetas, start=2):
            z[n] = a[n - 1] @ theta[:, 1:].T + theta[:, 0] + (nudge if n == nudged_layer else 0)
            a[n] = FUNCTIONS[output if n == case.L else activation](z[n])
        return z, a, costs(a[case.L], Y, output, loss)

    def objective(thetas):
        C, S = forward(thetas)[2].sum(), sum((theta[:, 1:] ** 2).sum() for theta in thetas)
        if loss == "deviance":
            return 2 / m * C + case.ridge * S
        return C / m + case.ridge / (2 * m) * S

    def slope_of_weight(n, j, k):
        thetas = [theta.astype(complex) for theta in case.thetas]
        thetas[n - 1][j, k] += 1j * STEP
        return objective(thetas).imag / STEP

    net = bp.Network(case.thetas, activation, output)
    run = bp.backprop(net, case.X, Y, case.ridge, loss, method)
    z, a, _ = forward(case.thetas)
    assert equal(run.cost, objective(case.thetas))
    assert equal(net.predict(case.X), a[case.L])
    assert equal(run.a[1], case.X)
    for n, theta in enumerate(case.thetas, start=1):
        assert equal(run.z[n + 1], z[n + 1])
        assert equal(run.a[n + 1], a[n + 1])
        nudges = 1j * STEP * np.eye(len(theta))
        delta = [forward(case.thetas, n + 1, nudge)[2].imag / STEP for nudge in nudges]
        assert equal(run.delta[n + 1], np.transpose(delta))
        slopes = [slope_of_weight(n, j, k) for j, k in np.ndindex(theta.shape)]
        assert equal(run.gradients[n - 1], np.reshape(slopes, theta.shape))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize(("output", "loss"), HEADS)
def test_every_kind_of_network(activation, output, loss, method):
    assert_matches_the_definition(Case.random((2, 4, 3, 2)), activation, output, loss, method)


@pytest.mark.parametrize("method", METHODS)
@settings(max_examples=10)
@given(cases, st.sampled_from(ACTIVATIONS), st.sampled_from(HEADS))
def test_any_depth_and_widths(method, case, activation, head):
    assert_matches_the_definition(case, activation, *head, method)


@pytest.mark.parametrize("method", METHODS)
def test_the_slope_of_relu_at_zero_is_zero(method):
    net = bp.Network([[[0, 1]], [[1, 1]]], "relu", "linear")
    run = bp.backprop(net, [-1, 0, 0.5], [0, 0, 0], loss="squared", method=method)
    assert run.delta[2].tolist() == [[0], [0], [1.5]]


@pytest.mark.parametrize("method", METHODS)
def test_a_saturated_softmax_has_a_finite_cost(method):
    net = bp.Network([[[0, 1], [0, -1]]], output="softmax")
    run = bp.backprop(net, [1000, 1000], [0, 1], method=method)
    assert equal(run.cost, (0 + 2000) / 2)
    assert equal(run.a[2], [[1, 0], [1, 0]])
    assert equal(run.delta[2], [[0, 0], [1, -1]])
