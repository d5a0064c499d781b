"""From the slope of the sigmoid to the gradient of a batch, one equation at a time.

The left side of each equation is an adjoint that the engine's reverse pass left on its graph. The
right side is arithmetic on plain numbers. Where an equation leads from one layer's derivative to
the next, the layer above comes from `by_hand`, which never sees the graph either.

Each test runs for Value and for Tensor: on a 3-5-4-2 network, and on shapes that Hypothesis picks.
"""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import microbp as bp
from tests.equations.network import (
    UNEQUAL_WIDTHS,
    Numbers,
    TensorGraph,
    ValueGraph,
    cases,
    equal,
    h,
    h_prime,
    numbered_from_1,
)


def on_every_network(test):
    test = settings(max_examples=12)(given(case=cases)(example(case=UNEQUAL_WIDTHS)(test)))
    return pytest.mark.parametrize("Graph", [ValueGraph, TensorGraph])(test)


def by_hand(case, layer, wrt):
    """∂C/∂z or ∂C/∂a of one layer, from the definition of a derivative and no rule at all.

    For an analytic C, the imaginary part of C(x + iε) is ε·C′(x) to the last digit.
    """
    numbers, step = Numbers(case), 1e-30
    start = getattr(numbers, wrt)[layer][1:]
    nudged = start[:, np.newaxis] + 1j * step * np.eye(len(start))  # one column for each unit
    a = h(nudged) if wrt == "z" else nudged
    for theta in case.thetas[layer - 1 :]:
        a = h(theta[:, :1] + theta[:, 1:] @ a)
    y = case.Y[0]
    C = -(y @ np.log(a) + (1 - y) @ np.log(1 - a))
    return numbered_from_1(C.imag / step)


@pytest.mark.parametrize("make", [bp.Value, lambda x: bp.Tensor([x])], ids=["Value", "Tensor"])
@given(x=st.floats(-700, 700))
@example(x=0.0)
@example(x=1.3)
def test_sigmoid_slope(make, x):
    """h′(x) = h(x)(1 − h(x)), whether h is one op or is spelt out as 1 / (1 + e⁻ˣ)."""
    for sigmoid in (bp.sigmoid, lambda x: 1 / (1 + bp.exp(-x))):
        node = make(x)
        bp.sum(sigmoid(node)).backward()
        assert equal(np.sum(node.grad), h(x) * (1 - h(x)))


@on_every_network
def test_one_path_per_weight(Graph, case):
    """∂C/∂θ_jk = ∂C/∂a_j · ∂a_j/∂θ_jk, because θ_jk reaches no other unit of the next layer."""
    graph, numbers = Graph.of_cost(case), Numbers(case)
    for n in range(1, case.L):
        dC_da = by_hand(case, n + 1, "a")
        for j in case.units(n + 1):
            da_dtheta = h_prime(numbers.z[n + 1][j]) * numbers.a[n]
            assert equal(graph.d_theta(n)[j], dC_da[j] * da_dtheta)

        for t in case.units(n + 1):
            from_a_t = Graph.of_activation(case, n + 1, t).d_theta(n)
            assert [j for j in case.units(n + 1) if from_a_t[j].any()] == [t]


@on_every_network
def test_activation_by_weight(Graph, case):
    """∂a_j⁽ℓ⁺¹⁾/∂θ_jk⁽ℓ⁾ = h′(z_j⁽ℓ⁺¹⁾) a_k⁽ℓ⁾, for the bias (k = 0) too."""
    numbers = Numbers(case)
    for n in range(1, case.L):
        for j in case.units(n + 1):
            from_a_j = Graph.of_activation(case, n + 1, j).d_theta(n)
            for k in [0, *case.units(n)]:
                assert equal(from_a_j[j, k], h_prime(numbers.z[n + 1][j]) * numbers.a[n][k])


@on_every_network
def test_weight_gradient(Graph, case):
    """∂C/∂θ_jk⁽ℓ⁾ = δ_j⁽ℓ⁺¹⁾ a_k⁽ℓ⁾: the error above the weight, times the activation below."""
    graph, numbers = Graph.of_cost(case), Numbers(case)
    for n in range(1, case.L):
        delta = by_hand(case, n + 1, "z")
        for j in case.units(n + 1):
            for k in [0, *case.units(n)]:
                assert equal(graph.d_theta(n)[j, k], delta[j] * numbers.a[n][k])


@on_every_network
def test_chain_through_a_layer(Graph, case):
    """∂C/∂a_j⁽ℓ⁾ = Σ_t ∂C/∂a_t⁽ℓ⁺¹⁾ · h′(z_t⁽ℓ⁺¹⁾) θ_tj⁽ℓ⁾: one term for each unit it feeds."""
    graph, numbers = Graph.of_cost(case), Numbers(case)
    for n in range(1, case.L):
        above, z, theta = by_hand(case, n + 1, "a"), numbers.z[n + 1], numbers.theta[n]
        for j in case.units(n):
            paths = sum(above[t] * h_prime(z[t]) * theta[t, j] for t in case.units(n + 1))
            assert equal(graph.d_a(n)[j], paths)


@on_every_network
def test_recursion_by_unit(Graph, case):
    """δ_j⁽ℓ⁾ = [ Σ_t δ_t⁽ℓ⁺¹⁾ θ_tj⁽ℓ⁾ ] h′(z_j⁽ℓ⁾)"""
    graph, numbers = Graph.of_cost(case), Numbers(case)
    for n in range(2, case.L):
        above, theta = by_hand(case, n + 1, "z"), numbers.theta[n]
        for j in case.units(n):
            gathered = sum(above[t] * theta[t, j] for t in case.units(n + 1))
            assert equal(graph.d_z(n)[j], gathered * h_prime(numbers.z[n][j]))


@on_every_network
def test_recursion_by_matrix(Graph, case):
    """δ⁽ℓ⁾ = (Θ̃⁽ℓ⁾ᵀ δ⁽ℓ⁺¹⁾) ⊙ h′(z⁽ℓ⁾), carried all the way down from the output layer."""
    graph, numbers = Graph.of_cost(case), Numbers(case)
    delta = by_hand(case, case.L, "z")[1:]
    for n in range(case.L - 1, 1, -1):
        without_bias = case.thetas[n - 1][:, 1:]
        delta = (without_bias.T @ delta) * h_prime(numbers.z[n][1:])
        assert equal(graph.d_z(n)[1:], delta)


@on_every_network
def test_output_delta(Graph, case):
    """δ⁽ᴸ⁾ = a⁽ᴸ⁾ − y. The graph holds log and sigmoid, and their slopes cancel by themselves."""
    for Y in (case.Y, np.zeros_like(case.Y), np.ones_like(case.Y)):
        graph, numbers = Graph.of_cost(replace(case, Y=Y)), Numbers(replace(case, Y=Y))
        for k in case.units(case.L):
            assert equal(graph.d_z(case.L)[k], numbers.a[case.L][k] - numbers.y[k])


def gradient_of_one_example(case, i, n):
    return np.outer(by_hand(case.example(i), n + 1, "z")[1:], Numbers(case.example(i)).a[n])


@on_every_network
def test_sum_over_examples(Graph, case):
    """Without a ridge, the batch gradient is the mean of the examples' gradients."""
    graph, m = Graph.of_objective(replace(case, ridge=0.0)), len(case.X)
    for n in range(1, case.L):
        mean = sum(gradient_of_one_example(case, i, n) for i in range(m)) / m
        assert equal(graph.d_theta(n)[1:], mean)


@on_every_network
def test_ridge(Graph, case):
    """The ridge adds (λ/m) θ_jk to ∂J/∂θ_jk, and 2λ θ_jk to ∂D/∂θ_jk, but never to a bias."""
    J, D = Graph.of_objective(case), Graph.of_objective(case, "deviance")
    m, ridge = len(case.X), case.ridge
    for n, theta in enumerate(case.thetas, start=1):
        total = sum(gradient_of_one_example(case, i, n) for i in range(m))
        assert equal(J.d_theta(n)[1:, 0], total[:, 0] / m)
        assert equal(J.d_theta(n)[1:, 1:], total[:, 1:] / m + ridge / m * theta[:, 1:])
        assert equal(D.d_theta(n)[1:, 0], 2 / m * total[:, 0])
        assert equal(D.d_theta(n)[1:, 1:], 2 / m * total[:, 1:] + 2 * ridge * theta[:, 1:])


@on_every_network
def test_two_scales(Graph, case):
    """D with ridge λ is 2J with ridge mλ. The adjoint of z is δ/m under J, and 2δ/m under D."""
    m = len(case.X)
    D = Graph.of_objective(case, "deviance")
    J = Graph.of_objective(replace(case, ridge=m * case.ridge))
    assert equal(D.objective.data, 2 * J.objective.data)
    for n in range(2, case.L + 1):
        for i in range(m):
            delta = by_hand(case.example(i), n, "z")[1:]
            assert equal(J.d_z(n, i)[1:], delta / m)
            assert equal(D.d_z(n, i)[1:], 2 * delta / m)


@on_every_network
def test_the_closed_form_is_these_equations(Graph, case):
    """The library's own δ recursion gives what the literal graph gives."""
    graph, m = Graph.of_objective(case), len(case.X)
    run = bp.backprop(bp.Network(case.thetas), case.X, case.Y, case.ridge, method="closed_form")
    assert equal(run.cost, graph.objective.data)
    for n in range(1, case.L):
        assert equal(run.gradients[n - 1], graph.d_theta(n)[1:])
        assert equal(run.delta[n + 1], [m * graph.d_z(n + 1, i)[1:] for i in range(m)])
