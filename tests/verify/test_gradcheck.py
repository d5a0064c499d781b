"""gradcheck: no false alarms, no missed faults, and a kink told from a wrong rule."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import microbp as bp

WELL_POSED = {
    "log near 0": (np.log, 1e-12),
    "root near 0": (np.sqrt, 1e-200),
    "pole nearby": (lambda x: 1 / (x - 1), 1 + 1e-7),
    "huge argument": (lambda x: x**3, 1e12),
    "huge argument, short waves": (np.sin, 1e8),
    "tiny argument": (lambda x: np.exp(x) - 1 + x, 1e-13),
    "short waves at 0": (lambda x: np.sin(1e7 * x), 0.0),
    "narrow bump": (lambda x: np.exp(-((1e5 * (x - 2)) ** 2)), 2 + 1e-5),
    "huge offset": (lambda x: 1e10 + np.sin(x), 0.3),
    "cancellation": (lambda x: (x * x + 1e8) - 1e8, 0.3),
    "near overflow": (np.exp, 700.0),
    "tiny result": (lambda x: 1e-40 * x**2, 3.0),
    "at a minimum": (lambda x: (np.exp(x) - 1) ** 2, 0.0),
    "constant but for rounding": (lambda x: bp.softmax(x).sum() - 1, np.array([0.3, 1.7, -2.0])),
    "saturated": (bp.sigmoid, np.array([-40.0, 20.0, 40.0])),
    "just off a kink": (bp.relu, np.array([-1e-6, 1e-6])),
    "mixed scales": (lambda p: p[0] * np.exp(-p[1] * 3e8) + p[2] ** 2, np.array([1e9, 2e-9, 1e-4])),
    "ignored argument": (lambda p: p["a"] ** 2, {"a": 2, "b": [1.0, np.ones(2)]}),
    "node methods": (lambda x: x.tanh() * x.exp(), 0.5),
    "matrix": (np.linalg.inv, np.array([[2e-6, 1.0], [1e-6, 3.0]])),
}


@pytest.mark.parametrize("name", WELL_POSED)
def test_a_right_derivative_passes_at_any_scale(name):
    report = bp.gradcheck(*WELL_POSED[name])
    report.assert_ok()
    assert str(report).startswith("OK")
    assert "kink" not in str(report).lower()


@given(st.floats(-12, 12), st.floats(-30, 30), st.sampled_from([0.0, 0.999, 1.0, 2.0, -1.0]))
def test_scaling_the_argument_or_the_result_changes_no_verdict(across, up, factor):
    width, height = 10**across, 10**up

    def f(x):
        return height * np.sin(x / width)

    report = bp.gradcheck(f, 0.7 * width, gradient=lambda x: factor * bp.grad(f)(x))
    assert report.ok == (factor == 1)


def test_long_steps_that_jump_over_a_dip_raise_no_alarm():
    def dip(x):
        return bp.softplus(bp.tanh((1e9 * x) ** 2))

    assert bp.gradcheck(dip, 3.43e-9).ok
    assert bp.gradcheck(lambda x: np.log1p(np.arctan(1e9 * x) ** 2) * 1e9 * x**2, 0.0).ok


def test_the_worst_entry_is_named():
    def f(p, scale):
        return scale * np.sum(p["w"] ** 2) + p["b"]

    def gradient(p, scale):
        slip = np.array([[1.0, 1.001], [1.5, 1.0]])
        return {"b": 1.0, "w": 2 * scale * p["w"] * slip}, np.sum(p["w"] ** 2)

    point = {"w": np.array([[1e6, 1e6], [1e2, 1e6]]), "b": 0.0}
    report = bp.gradcheck(f, point, 3.0, gradient=gradient)
    assert not report
    assert report.worst == "∂f/∂args[0]['w'][1, 0]"
    assert report.max_error == pytest.approx(1 / 3, rel=1e-3)
    assert "2 of 6 derivatives" in str(report)
    with pytest.raises(
        AssertionError, match=r"\[1, 0\] is 900, and finite differences give (6|59)"
    ):
        report.assert_ok()


def test_an_entry_of_a_jacobian_is_named_by_output_and_input():
    report = bp.gradcheck(lambda x: [x[0], x[0] * bp.stop_gradient(x[1])], np.array([2.0, 3.0]))
    assert (report.ok, report.worst) == (False, "∂f[1]/∂args[0][1]")


def test_a_wrong_primitive_is_wrong_and_not_a_kink():
    cube = bp.primitive("cube", lambda x: x**3, lambda h, x: 2 * x**2)
    report = bp.gradcheck(cube, 1.5)
    assert (report.ok, report.kinks) == (False, 0)
    assert "kink" not in str(report).lower()


def test_a_rule_that_is_wrong_only_at_second_order():
    cube = bp.primitive("cube", lambda x: x**3, lambda h, x: 3 * x * bp.stop_gradient(x))
    assert bp.gradcheck(cube, 1.5).ok
    report = bp.gradcheck(lambda x, y: cube(y) + x * y, 1.0, 1.5, order=2)
    assert (report.ok, report.worst) == (False, "∂²f/∂args[1] ∂args[1]")
    assert "order 2" in str(report)


def test_higher_orders_pass_where_the_rules_are_right():
    report = bp.gradcheck(lambda x: np.tanh(x[0] * x[1]), np.array([0.3, -1.2]), order=3)
    assert "14 of 14 derivatives up to order 3 agree" in str(report)
    assert report.max_error < 1e-6


@pytest.mark.parametrize(
    ("f", "x", "kinks", "sides"),
    [
        (bp.relu, 0.0, 1, "0 to the left and 1 to the right"),
        (lambda x: abs(x - 1e6) + 1e-6 * x**2, 1e6, 1, "1 to the left and 3 to the right"),
        (bp.max, np.array([7.0, 1.0, 7.0, 7.0]), 3, "0 to the left and 1 to the right"),
        (bp.norm, np.zeros(2), 2, "-1 to the left and 1 to the right"),
    ],
)
def test_a_kink_is_reported_and_is_no_fault(f, x, kinks, sides):
    report = bp.gradcheck(f, x)
    assert (report.ok, report.kinks) == (True, kinks)
    assert str(report).startswith("KINK")
    assert sides in str(report)


def test_a_kink_excuses_neither_a_wild_slope_nor_another_entry():
    assert "outside the range" in str(bp.gradcheck(abs, 0.0, gradient=lambda x: 2.0))
    report = bp.gradcheck(lambda x: np.abs(x).sum(), np.array([0.0, 1.0]), gradient=np.zeros_like)
    assert (report.ok, report.kinks, report.worst) == (False, 1, "∂f/∂args[0][1]")


@pytest.mark.parametrize(
    ("f", "x"), [(bp.sign, 0.0), (lambda x: x**1.5, 0.0), (lambda x: 1e25 + x, 1.0)]
)
def test_what_differences_cannot_see_is_not_shown_as_passed(f, x):
    assert str(bp.gradcheck(f, x)).startswith("NOT JUDGED")


@pytest.mark.parametrize(("f", "x"), [(np.log, -1.0), (np.sqrt, 0.0), (np.tanh, np.inf)])
def test_a_number_that_is_not_finite_fails(f, x):
    report = bp.gradcheck(f, x)
    assert not report.ok
    assert "find_nan" in str(report)


def test_a_given_gradient_needs_no_engine():
    assert bp.gradcheck(math.log, 1e-9, gradient=lambda x: 1 / x).ok
    assert bp.gradcheck(math.asin, 0.999999, gradient=lambda x: (1 - x * x) ** -0.5).ok
    assert not bp.gradcheck(math.log, 2.0, gradient=lambda x: math.nan).ok


def test_a_gradient_in_scipys_style_is_for_the_first_argument():
    def f(w, X):
        return np.sum((X @ w) ** 2)

    w, X = np.array([1.0, 2.0]), np.arange(6.0).reshape(3, 2)
    report = bp.gradcheck(f, w, X, gradient=lambda w, X: 2 * X.T @ X @ w, order=2)
    assert report.ok
    assert "only that argument" in str(report)
    assert not bp.gradcheck(f, w, X, gradient=lambda w, X: X.T @ X @ w).ok


def test_the_point_is_left_as_it_was():
    def spoiling(x):
        x *= 2
        return x.sum()

    x = np.array([1.0, 2.0])
    assert bp.gradcheck(spoiling, x, gradient=lambda x: np.full(2, 2.0)).ok
    assert x.tolist() == [1.0, 2.0]


@pytest.mark.parametrize(
    ("args", "options", "message"),
    [
        ((np.ones(2),), {"order": 0}, "order must be"),
        ((np.ones(0),), {}, "needs arguments"),
        ((np.ones((2, 3)),), {"gradient": np.transpose}, r"shape \(2, 3\) for args\[0\]"),
    ],
)
def test_bad_arguments_are_refused(args, options, message):
    with pytest.raises(ValueError, match=message):
        bp.gradcheck(np.sum, *args, **options)


def test_a_value_that_changes_under_differentiation_fails():
    report = bp.gradcheck(lambda x: x * x + isinstance(x, bp.Value), 3.0)
    assert not report.ok
    assert "f is 10, and 9 on plain numbers" in str(report)
