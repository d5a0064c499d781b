"""What the first release pickled still opens, whole. `make_pickles.py` shows what is in them."""

import math
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import microbp as bp

OUTPUT = 0.25 + 2 * math.tanh(0.5)  # of the network, at 0.5


def load(name):
    path = Path(__file__).with_name("first_release") / f"{name}.pickle"
    return pickle.loads(path.read_bytes())


def test_nodes():
    x, y, W, data = load("nodes")
    assert (type(x), x.data, x.grad, x.label) == (bp.Value, 0.5, 3.0, "x")
    assert (y.data, y.grad, y._prev) == (0.75, 1.0, set())
    assert (type(W), W.label, data.requires_grad) == (bp.Tensor, "W", False)
    (x * W).sum().backward()
    assert x.grad == 3 + 10
    assert_array_equal(W.grad, 2 * np.array([[1, 2], [3, 4]]) + 0.5)


def test_a_model_still_has_relu():
    model = load("model")
    assert [p.data for p in model.parameters()] == [(k - 2) / 4 for k in range(9)]
    assert model([1.0, 2.0]).data == 1.5 + 1.0 * 0 + 1.25 * 2
    assert "ReLUNeuron(2)" in repr(model)


def test_an_optimizer_keeps_its_momentum():
    leaf, optimizer = load("optimizer")
    optimizer.step()
    assert_array_equal(leaf.data, np.array([1, -1]) - 0.25 * (1 + 1.5))


def test_a_network_and_what_was_done_with_it():
    assert_allclose(load("network").predict([[0.5]]), [[OUTPUT]])
    run, fit = load("run"), load("fit")
    assert_allclose([run.cost, fit.costs[0]], (OUTPUT - 1) ** 2 / 2)
    assert_allclose(run.delta[3], [[OUTPUT - 1]])
    assert fit.network.activation == "tanh"
    assert all(report.ok and str(report) for report in load("reports"))


@pytest.mark.parametrize("again", [lambda f: f, lambda f: pickle.loads(pickle.dumps(f))])
def test_functions(again):
    grad, value_and_grad, hessian, hvp = again(load("transforms"))
    sin, cos = math.sin(1), math.cos(1)
    found = [grad(1.0), *value_and_grad(1.0), hessian(1.0), hvp(1.0, 2.0)]
    assert_allclose(found, [cos, sin, cos, -sin, -2 * sin])
    assert_allclose(again(load("compiled"))(1.0), cos)
    assert_allclose(bp.grad(again(load("primitive")))(1.0), math.e)
    names = "sigmoid", "sum", "matmul", "stack", "grad", "check", "diagnose"
    assert load("functions") == [getattr(bp, name) for name in names]


def test_the_engines_released_names():
    from microbp.engine import Tensor, Value

    assert (Tensor, Value) == (bp.Tensor, bp.Value)


def test_diagnose_is_the_function_even_after_its_package_is_imported():
    script = "import microbp.diagnose, microbp as bp; print(type(bp.diagnose).__name__)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "function\n"
