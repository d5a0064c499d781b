"""check passes what is right, however hard, and names the first place where something is wrong."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits

import microbp as bp
from microbp.engine import table
from microbp.networks import methods
from microbp.textbook import equations
from microbp.verify.check import routes
from tests.equations.network import HEADS, Case, targets

CASE = Case.random((2, 4, 3, 2))
NET = bp.Network(CASE.thetas)


def check(**options):
    return bp.check(NET, CASE.X, CASE.Y, ridge=0.7, **options)


def statuses(report):
    """Of Value, Tensor, compiled code, differences, and any given gradients."""
    return [route["status"] for route in report.to_dict()["routes"]]


def assert_passes(report):
    report.assert_ok()
    assert statuses(report) == ["agrees"] * 4
    assert report.max_error < 1e-12


@pytest.mark.parametrize("spread", [1, 1e4])
@pytest.mark.parametrize(
    ("activation", "head"), list(zip(["sigmoid", "tanh", "relu"] * 2, HEADS, strict=True))
)
def test_every_kind_of_network_passes_even_when_saturated(activation, head, spread):
    output, loss = head
    net = bp.Network(CASE.thetas, activation, output)
    assert_passes(bp.check(net, spread * CASE.X, targets(CASE, output), 0.7, loss))


def test_a_gradient_that_cancels_at_a_minimum_passes():
    X, Y = CASE.X, CASE.Y[:, 0]
    best = np.linalg.lstsq(np.c_[np.ones(7), X], Y)[0]
    assert_passes(bp.check(bp.Network([[best]], output="linear"), X, Y, loss="squared"))


def test_a_perfect_fit_passes():
    net = bp.Network(CASE.thetas, "tanh", "linear")
    assert_passes(bp.check(net, CASE.X, net.predict(CASE.X), loss="squared"))


def test_slopes_too_small_for_differences_are_not_shown_as_passed():
    net = bp.Network([[[0, 1]], [[0, 1e-20]]])
    report = bp.check(net, [0.5], [1])
    assert report.ok
    assert "rounding hid 3 of the slopes" in str(report)
    assert str(report).splitlines()[7].endswith(" -")


def test_a_relu_on_its_kink_passes():
    net = bp.Network([[[0, 1, 1], [-1, 1, 1]], [[0.5, 1, -2]]], "relu", "linear")
    assert_passes(bp.check(net, [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0], loss="squared"))


def test_a_relu_that_rounding_puts_on_either_side_is_left_out():
    """0.1 + 0.2 + 0.3 − 0.6 is 0, or not, by the order in which it is added."""
    tenths = [[i / 10, j / 10, (6 - i - j) / 10] for i in range(7) for j in range(7)]
    net = bp.Network([[[-0.6, 1, 1, 1]], [[0.3, 1]]], "relu")
    report = bp.check(net, tenths, np.ones(49))
    assert_passes(report)
    assert "0 up to rounding" in str(report)


def test_the_table_shows_each_equation_beside_its_line():
    lines = str(check(loss="deviance")).splitlines()
    assert [line.split("  ")[0] for line in lines[4:11]] == [
        "D = (2/m) Σ C + λ·S",
        "δ⁽⁴⁾ = a⁽⁴⁾ − y",
        "∂D/∂Θ⁽³⁾ = (2/m) Σ δ⁽⁴⁾ a⁽³⁾ᵀ + 2λ Θ̃⁽³⁾",
        "δ⁽³⁾ = (Θ̃⁽³⁾ᵀ δ⁽⁴⁾) ⊙ h′(z⁽³⁾)",
        "∂D/∂Θ⁽²⁾ = (2/m) Σ δ⁽³⁾ a⁽²⁾ᵀ + 2λ Θ̃⁽²⁾",
        "δ⁽²⁾ = (Θ̃⁽²⁾ᵀ δ⁽³⁾) ⊙ h′(z⁽²⁾)",
        "∂D/∂Θ⁽¹⁾ = (2/m) Σ δ⁽²⁾ a⁽¹⁾ᵀ + 2λ Θ̃⁽¹⁾",
    ]
    assert lines[-1].startswith("OK")
    assert "sample" not in "".join(lines)


def test_a_slip_in_the_closed_form_is_seen_by_every_route(monkeypatch):
    right = equations.hidden_delta
    monkeypatch.setattr(equations, "hidden_delta", lambda *args: 1.0001 * right(*args))
    report = check()
    assert not report
    assert statuses(report) == ["differs"] * 4
    with pytest.raises(AssertionError, match="first at layer 3, δ of example 0, unit 0"):
        report.assert_ok()


def test_a_wrong_rule_in_the_engine_is_seen(monkeypatch):
    check()  # the compiled program is built now, from the right rule
    monkeypatch.setattr(table.sigmoid, "partials", (lambda h, x: h * (1 - h) + 1e-9,))
    assert statuses(check()) == ["differs", "differs", "agrees", "agrees"]


@pytest.mark.parametrize("fault", [1e-9, np.nan])
def test_one_wrong_entry_of_one_route_is_named(monkeypatch, fault):
    def faulty(problem):
        run = methods.by_tensor(problem)
        run.gradients[1][2, 3] += fault
        return run

    monkeypatch.setitem(methods._METHODS, "tensor", faulty)
    report = check()
    assert statuses(report) == ["agrees", "differs", "agrees", "agrees"]
    assert report.max_error > 1e-9
    assert "layer 2, gradient of Θ⁽²⁾, row 2, column 3: gradients[1][2][3]" in str(report)
    json.dumps(report.to_dict(), allow_nan=False)


def test_a_wrong_cost_is_named(monkeypatch):
    faulty = lambda problem: replace(methods.by_value(problem), cost=1.0)  # noqa: E731
    monkeypatch.setitem(methods._METHODS, "value", faulty)
    assert "MISMATCH, first at the cost" in str(check())


def test_a_vanishing_delta_is_still_held_to_its_own_size(monkeypatch):
    def faulty(problem):
        run = methods.by_tensor(problem)
        assert np.abs(run.delta[2]).max() < 1e-12
        run.delta[2][1] *= 1 + 1e-6
        return run

    monkeypatch.setitem(methods._METHODS, "tensor", faulty)
    report = bp.check(bp.Network.random([1] * 20, seed=0), [0.5, 1.0], [0, 1])
    assert statuses(report) == ["agrees", "differs", "agrees", "agrees"]
    assert "layer 2, δ of example 1, unit 0" in str(report)


@pytest.mark.parametrize(
    ("digits", "slip"), [(".2f", 0.02), (".5f", 2e-5), (".3g", 2e-3), (".17g", 1e-8)]
)
def test_given_gradients_are_judged_by_their_digits(digits, slip):
    exact = bp.backprop(NET, CASE.X, CASE.Y, 0.7, method="tensor").gradients
    typed = [np.vectorize(lambda g: float(format(g, digits)))(matrix) for matrix in exact]
    assert statuses(check(gradients=typed)) == ["agrees"] * 5
    typed[0][3, 1] = float(format(exact[0][3, 1] + slip, digits))
    assert "gradients[0][3][1]" in str(check(gradients=typed))


def test_zeros_do_not_pass_for_a_rounded_gradient():
    assert not check(gradients=[np.zeros_like(theta) for theta in NET.thetas]).ok


def test_a_route_that_did_not_run_is_not_shown_as_passed(monkeypatch):
    monkeypatch.setattr(routes, "_MOST_COMPILED_WEIGHTS", 10)
    monkeypatch.setattr(routes, "_MOST_VALUE_WEIGHTS", 10)
    report = check()
    assert statuses(report) == ["not run", "agrees", "not run", "agrees"]
    assert "compiled: not run" in str(report)
    assert "every route that ran" in str(report)


def test_generated_python_is_not_called_native(monkeypatch):
    monkeypatch.setattr(routes, "backend_name", lambda: "python")
    assert "native " not in str(check())
    assert "extra `native`" in str(check())


def test_an_overflow_is_bad_input_and_not_a_pass():
    with pytest.raises(ValueError, match="overflows"):
        bp.check(bp.Network([[[0, 1e200]]], output="linear"), [1e100], [0], loss="squared")


def test_pima_unscaled(shared_data):
    pima = pd.read_csv(shared_data / "Pima.tr.csv", index_col="rownames")
    X, Y = pima.drop(columns="type"), pima["type"] == "Yes"
    assert_passes(bp.check(bp.Network.random((7, 5, 1), seed=0), X, Y, 0.01, "deviance"))


def test_the_digits_are_sampled_and_the_report_says_so():
    X, Y = load_digits(return_X_y=True)
    report = bp.check(bp.Network.random((64, 25, 10), seed=0), X, Y, ridge=1)
    assert_passes(report)
    notes = {route["name"]: " ".join(route["notes"]) for route in report.to_dict()["routes"]}
    assert "of the 1,797 examples" in notes["Value"]
    assert "of the 1,885 weights" in notes["numeric"]
    assert not notes["Tensor"]
    assert notes["Value"] in str(report)


@pytest.mark.parametrize("score", [1e16, 1e20])
def test_huge_equal_scores_excuse_no_cost(monkeypatch, score):
    problem = bp.Network([[[score, 0.0]] * 2], output="softmax"), [[1.0]], [[1.0, 0.0]]
    assert bp.check(*problem).ok
    solve = routes.solve
    monkeypatch.setattr(routes, "solve", lambda *args: replace(solve(*args), cost=0.0))
    assert statuses(bp.check(*problem))[:3] == ["differs"] * 3
