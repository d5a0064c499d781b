"""What `backprop` returns. That its numbers are right is shown in tests/equations/."""

import pickle

import numpy as np
import pytest

import microbp as bp
from microbp.textbook import equations
from microbp.textbook.problem import pose
from tests.equations.network import METHODS, Case, equal

CASE = Case.random((2, 4, 3, 2))


def backprop(method, net=None):
    return bp.backprop(net or bp.Network(CASE.thetas), CASE.X, CASE.Y, 0.7, "deviance", method)


@pytest.mark.parametrize("method", METHODS)
def test_a_run_holds_plain_arrays_by_layer_number(method):
    run = pickle.loads(pickle.dumps(backprop(method)))
    assert (run.method, run.loss, run.ridge, type(run.cost)) == (method, "deviance", 0.7, float)
    assert [(n, a.shape) for n, a in run.a.items()] == [
        (1, (7, 2)),
        (2, (7, 4)),
        (3, (7, 3)),
        (4, (7, 2)),
    ]
    assert list(run.z) == list(run.delta) == [2, 3, 4]
    assert {type(x) for x in [*run.gradients, *run.z.values(), *run.delta.values()]} == {np.ndarray}
    assert repr(run) == f"<Run of 2-4-3-2 on 7 rows by {method}, cost {run.cost:.6g}>"
    with pytest.raises(KeyError, match=r"no layer 1 here: choose from 2 to 4\. Layer 1 is the"):
        run.delta[1]


@pytest.mark.parametrize("method", METHODS)
def test_a_later_call_sees_new_weights_and_leaves_an_earlier_run_alone(method):
    net = bp.Network(CASE.thetas)
    first, expected = backprop(method, net), backprop("closed_form")
    net.thetas[0] += 1
    assert equal(backprop(method, net).cost, backprop("closed_form", net).cost)
    assert equal(first.network.thetas[0], CASE.thetas[0])
    assert equal(first.gradients[0], expected.gradients[0])
    assert equal(first.delta[2], expected.delta[2])


@pytest.mark.parametrize("method", METHODS[1:])
def test_the_engine_methods_use_none_of_the_closed_form(method, monkeypatch):
    expected = backprop("closed_form")
    for function in vars(equations).values():
        if getattr(function, "__module__", None) == equations.__name__:
            monkeypatch.setattr(function, "__code__", (lambda *_: 1 / 0).__code__)
    assert equal(backprop(method).delta[2], expected.delta[2])


@pytest.mark.parametrize("method", METHODS)
def test_a_linear_outputs_a_is_not_the_same_array_as_its_z(method):
    net = bp.Network(CASE.thetas, output="linear")
    run = bp.backprop(net, CASE.X, CASE.Y, loss="squared", method=method)
    assert not np.shares_memory(run.a[4], run.z[4])


@pytest.mark.parametrize("make", [bp.backprop, pose])
def test_runs_and_problems_are_read_only_and_compare_by_identity(make):
    one, other = (make(bp.Network(CASE.thetas), CASE.X, CASE.Y) for _ in range(2))
    assert len({one, other, one}) == 2
    with pytest.raises(AttributeError):
        one.ridge = 1.0


def test_an_unknown_method_is_named():
    with pytest.raises(ValueError, match=r"unknown method 'values'.* 'closed_form', 'value'"):
        backprop("values")


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("score", [1e8, 1e16, 1e20, -1e20, 1e300])
@pytest.mark.parametrize("classes", [2, 3])
def test_equal_scores_of_any_size_cost_the_log_of_their_count(method, score, classes):
    net = bp.Network([[[score, 0.0]] * classes], output="softmax")
    run = bp.backprop(net, [[1.0]], [0], method=method)
    assert equal(run.cost, np.log(classes))
    assert equal(run.delta[2], 1 / classes - np.eye(classes)[:1])
