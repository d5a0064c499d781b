"""Slips that course notes print, and the networks that hide them.

A test that passes proves little unless it can fail. So each slip is planted in the library's own
closed form, which must then disagree with the engine's literal graph. Where some networks hide a
slip, that is shown too: it is why the other tests use unequal widths, several examples, a ridge,
and nonzero biases.
"""

from dataclasses import replace

import numpy as np
import pytest

import microbp as bp
from microbp.textbook import equations
from microbp.textbook.equations import sigmoid, slope
from tests.equations.network import METHODS, UNEQUAL_WIDTHS, Case, TensorGraph, ValueGraph, equal

EQUAL_WIDTHS = Case.random((3, 3, 3, 3))
WIDENING = Case.random((2, 3, 4, 5))


@pytest.fixture(params=[ValueGraph, TensorGraph])
def Graph(request):
    return request.param


@pytest.fixture
def agrees(Graph):
    def agrees(case, loss="cross_entropy"):
        run = bp.backprop(bp.Network(case.thetas), case.X, case.Y, case.ridge, loss)
        graph = Graph.of_objective(case, loss)
        gradients = zip(run.gradients, graph.gradients(), strict=True)
        return equal(run.cost, graph.objective.data) and all(equal(*pair) for pair in gradients)

    return agrees


@pytest.fixture
def plant(monkeypatch):
    """Replace the closed form's equation of the same name."""
    return lambda slip: monkeypatch.setattr(equations, slip.__name__, slip)


@pytest.mark.parametrize("loss", ["cross_entropy", "deviance"])
@pytest.mark.parametrize("case", [UNEQUAL_WIDTHS, EQUAL_WIDTHS, WIDENING], ids=repr)
def test_without_a_slip_the_two_agree(agrees, case, loss):
    assert agrees(case, loss)


def test_trap_1_the_sum_runs_over_the_wrong_layers_width(agrees, plant):
    @plant
    def hidden_delta(theta, next_delta, z, h):
        width = z.shape[1]  # s_ℓ, where s_{ℓ+1} belongs
        return (next_delta[:, :width] @ theta[:width, 1:]) * slope(z, h)

    assert not agrees(WIDENING)
    assert agrees(EQUAL_WIDTHS)


def test_trap_1_the_units_range_over_the_wrong_layers_width(agrees, plant):
    @plant
    def hidden_delta(theta, next_delta, z, h):
        delta = (next_delta @ theta[:, 1:]) * slope(z, h)
        delta[:, len(theta) :] = 0  # j stops at s_{ℓ+1}, where s_ℓ belongs
        return delta

    assert not agrees(UNEQUAL_WIDTHS)
    assert agrees(EQUAL_WIDTHS)


@pytest.mark.parametrize(
    ("cost", "right"),
    [
        (lambda a, y: -(y * np.log(a) + (1 - y) * np.log(1 - a)), True),
        (lambda a, y: -(y * np.log(a) + (1 - y) * np.log(a)), False),
        (lambda a, y: -y * np.log(a) + (1 - y) * np.log(1 - a), False),
    ],
    ids=["as it should be", "log a twice", "the bracket is lost"],
)
def test_trap_2_the_cost_is_misprinted(agrees, plant, cost, right):
    @plant
    def example_costs(z, y, output, loss):
        return cost(sigmoid(z), y).sum(axis=1)

    assert agrees(UNEQUAL_WIDTHS) == right


def test_trap_3_the_factor_before_the_sum_is_dropped(agrees, plant):
    @plant
    def gradient(theta, next_delta, a, ridge, loss):
        _, of_squares = equations.scales(loss, len(a), ridge)
        penalty = of_squares * equations.ridge_gradient(theta)
        return equations.weight_gradient(next_delta, a) + penalty

    assert not agrees(UNEQUAL_WIDTHS)
    assert not agrees(UNEQUAL_WIDTHS, "deviance")
    assert agrees(UNEQUAL_WIDTHS.example(0))  # 1/m is 1
    assert not agrees(UNEQUAL_WIDTHS.example(0), "deviance")  # but 2/m is not


def test_trap_4_the_ridge_skips_the_first_matrix(agrees, plant):
    @plant
    def squared_weights(thetas):
        return sum((theta[:, 1:] ** 2).sum() for theta in thetas[1:])

    assert not agrees(UNEQUAL_WIDTHS)
    assert agrees(replace(UNEQUAL_WIDTHS, ridge=0.0))


def test_trap_5_the_output_delta_divides_by_one_minus_y(agrees, plant):
    @plant
    def output_delta(z, y, output, loss):
        a = sigmoid(z)
        return (1 - y) * (a - y / (1 - y) * (1 - a))  # a − y, wherever y is not 1

    assert agrees(UNEQUAL_WIDTHS)
    assert not agrees(replace(UNEQUAL_WIDTHS, Y=UNEQUAL_WIDTHS.Y.round()))


def test_trap_6_a_missing_transpose_is_silent_only_in_a_square_layer(agrees, plant):
    @plant
    def hidden_delta(theta, next_delta, z, h):
        return (theta[:, 1:] @ next_delta.T).T * slope(z, h)  # Θ̃δ

    assert not agrees(EQUAL_WIDTHS)
    with pytest.raises(ValueError, match="matmul"):
        agrees(UNEQUAL_WIDTHS)


def test_trap_6_zero_biases_hide_a_penalised_bias(agrees, plant):
    @plant
    def ridge_gradient(theta):
        return 2 * theta

    no_biases = [theta * (np.arange(theta.shape[1]) > 0) for theta in UNEQUAL_WIDTHS.thetas]
    assert not agrees(UNEQUAL_WIDTHS)
    assert agrees(replace(UNEQUAL_WIDTHS, thetas=no_biases))


def test_trap_7_the_literal_cost_is_infinite_from_z_37_on(Graph):
    def literal_cost(z):
        case = Case([np.array([[0.0, 1.0]])], np.array([[z]]), np.array([[0.0]]), ridge=0.0)
        return Graph(case).sum_of_costs.data

    assert literal_cost(36.0) == pytest.approx(36, rel=0.01)
    assert literal_cost(37.0) == np.inf


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("z", [37.0, 800.0, 1e6])
def test_trap_7_the_librarys_costs_work_from_z(method, z):
    """A sure and wrong answer costs |z|, a sure and right one nothing, and δ is still a − y."""
    run = bp.backprop(bp.Network([[[0, 1]]]), [z, -z, z, -z], [0, 1, 1, 0], method=method)
    assert equal(run.cost, z / 2)
    assert equal(run.delta[2], [[1], [-1], [0], [0]])
    assert equal(run.gradients[0], [[0, z / 2]])
