"""The hard cases, on every route."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import microbp as bp
from tests.engine.hard_cases import CASES

each_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)


def arguments(case):
    return [np.array(x) if isinstance(x, list) else x for x in case.args]


def gradient_of(case):
    return bp.value_and_grad(lambda *args: case.f(bp, *args), tuple(range(len(case.args))))


def assert_right(case, value, gradients):
    assert_allclose(value, case.value, rtol=1e-12)
    if case.grad is not None:
        for found, expected in zip(gradients, case.grad, strict=True):
            assert_allclose(found, expected, rtol=1e-12)


@each_case
def test_value_and_gradient(case, route):
    assert_right(case, *route(gradient_of(case))(*arguments(case)))


@each_case
def test_backward_on_values_and_tensors(case):
    for kind in (bp.Value, bp.Tensor):  # a Tensor with no axes takes the array kernels' route
        leaves = [bp.Tensor(x) if isinstance(x, list) else kind(x) for x in case.args]
        y = case.f(bp, *leaves)
        y.backward()
        assert_right(case, y.data, [leaf.grad for leaf in leaves])


@each_case
def test_in_lanes(case, backend):
    rows = [np.array([x] * 3) for x in case.args]
    fast = bp.compile(gradient_of(case), backend=backend, rows=range(len(rows)))
    values, gradients = fast(*rows)
    assert_right(case, values[2], [g[2] for g in gradients])


@pytest.mark.parametrize("case", [c for c in CASES if c.hessian], ids=lambda case: case.name)
def test_hessian(case, route):
    args = arguments(case)
    ends = np.cumsum([np.size(x) for x in args])

    def joined(v):
        parts = (
            v[end - np.size(x) : end].reshape(np.shape(x))
            for x, end in zip(args, ends, strict=True)
        )
        return case.f(bp, *parts)

    assert_allclose(route(bp.hessian(joined))(np.hstack([np.ravel(x) for x in args])), case.hessian)


def test_the_bell_curve_to_fourth_order(route):
    third = bp.grad(bp.grad(bp.grad(lambda x: bp.exp(-(x**2)))))
    assert route(third)(0.0) == 0
    assert route(bp.grad(third))(0.0) == 12
