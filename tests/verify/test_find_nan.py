"""find_nan names where a graph first stops being finite."""

import numpy as np
import pytest

import microbp as bp
from microbp import Tensor, Value


def test_a_finite_graph_has_nothing_to_find():
    x = Tensor([[1.0, 2.0], [3.0, 5.0]])
    assert bp.find_nan(np.linalg.det(x) * x[0, 1].log()) is None
    assert bp.find_nan(Value(1.0)) is None


def test_the_first_bad_value_is_named_with_its_inputs_and_labels():
    price, cost, rate = Value(2.0, label="price"), Value(5.0, label="cost"), Value(1, label="rate")
    score = bp.log(price - cost) * rate
    score.label = "score"
    total = bp.sqrt(score) + 1
    total.label = "total"
    found = bp.find_nan(total)
    assert (found.op, found.cause, found.inputs) == ("log", "value", (-3.0,))
    assert found.labels == ("price", "cost", "score")
    assert str(found).splitlines() == [
        "The value of log is nan.",
        "  input 0: -3.0",
        "  computed from: price, cost",
        "  used by: score",
    ]
    assert price.grad == 0


def test_an_infinite_slope_under_a_finite_value():
    x = Tensor([[4.0, 1.0], [0.0, 0.0]], label="x")
    found = bp.find_nan((x**0.5).sum())
    assert (found.op, found.cause) == ("power", "slope")
    assert "inf at [1, 0] (2 of 4 entries)" in str(found)
    assert "input 0: x = 0.0 there" in str(found)


def test_the_slope_of_a_constant_does_not_count():
    assert bp.find_nan(Value(-2.0) ** 2) is None  # the slope in the exponent would be NaN
    assert bp.find_nan(bp.sqrt(Value(0.0, requires_grad=False)) * Value(1.0)) is None


def test_an_overflow_that_a_later_op_hides_is_found():
    found = bp.find_nan(1 / (1 + bp.exp(-Value(-800.0))))
    assert (found.op, found.inputs) == ("exp", (800.0,))


def test_a_nan_in_the_data_is_pointed_at():
    X = Tensor([[1.0, 2.0], [3.0, np.nan]], label="X", requires_grad=False)
    found = bp.find_nan(bp.tanh(X @ Tensor([1.0, 1.0], label="w")).sum())
    assert found.op == "matmul"
    assert "X = nan at [1, 1] (1 of 4 entries)" in str(found)
    assert bp.find_nan(X).op == "input"


@pytest.mark.parametrize("hide", [lambda x: 0 * x, bp.relu, lambda x: bp.relu(x + 1)])
def test_a_nan_is_followed_back_through_a_slope_of_zero(hide):
    assert bp.find_nan(hide(bp.log(Value(-1.0))) + 1).op == "log"


def test_a_discarded_branch_is_blamed_only_when_nothing_else_is_wrong():
    x = Tensor([-3.0, 16.0])
    safe = bp.where(x > 0, bp.sqrt(x), 0.0)
    assert bp.find_nan(bp.log(safe).sum()).op == "log"
    found = bp.find_nan(safe.sum())
    assert found.op == "sqrt"
    assert "are still finite" in str(found)


def test_the_entry_named_is_one_that_matters():
    x = Tensor([-3.0, 0.0])
    found = bp.find_nan(bp.where(x >= 0, bp.sqrt(x), 0.0).sum())
    assert (found.op, found.cause) == ("sqrt", "slope")
    assert "inf at [1]" in str(found)


def test_a_gradient_that_overflows_between_finite_slopes():
    x = Value(1e-300, label="x")
    found = bp.find_nan(1e200 * (1e200 * x))
    assert (found.op, found.cause, found.labels) == ("multiply", "gradient", ("x",))


def test_the_inputs_are_those_that_the_op_saw():
    x = Value(0.0)
    y = 1 / x
    x.data = 5.0
    assert bp.find_nan(y).inputs == (1.0, 0.0)


def test_a_deep_graph_needs_no_recursion():
    y = Value(1.0, label="start")
    for _ in range(3000):
        y = y * 1.5
    assert bp.find_nan(y).labels == ("start",)


def test_a_plain_number_has_no_graph():
    with pytest.raises(TypeError, match="needs a Value or a Tensor"):
        bp.find_nan(float("nan"))
