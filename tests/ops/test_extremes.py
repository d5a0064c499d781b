"""Sizes, shapes and magnitudes at which an operation takes another way."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

import microbp as bp

rng = np.random.default_rng(0)


@pytest.mark.parametrize("size", [1e-120, 1e120])
def test_cofactors_are_finite_where_the_determinant_is_not(size):
    a = np.diag([1.0, 2.0, 3.0]) * size
    assert_allclose(bp.grad(np.linalg.det)(a), np.diag([6.0, 3.0, 2.0]) * size**2, rtol=1e-12)


def test_the_determinants_of_a_stack_of_large_singular_matrices():
    a = np.array([np.diag(np.roll(np.arange(10.0), k)) for k in (0, 3)])
    expected = (a + 1 - np.eye(10) == 0) * math.factorial(9)
    assert_allclose(bp.grad(lambda a: np.linalg.det(a).sum())(a), expected, atol=1e-6)


def test_the_log_determinants_of_a_stack_of_stacks():
    a = rng.normal(size=(2, 4, 3, 3))
    assert_allclose(bp.grad(lambda a: np.linalg.slogdet(a)[1].sum())(a), np.linalg.inv(a).mT)


@pytest.mark.parametrize(
    ("left", "right"), [((1001, 2, 2), (1001, 2, 2)), ((3, 4, 2), (2, 1001)), ((1001, 4), (4, 2))]
)
def test_matrix_products_with_a_long_side(left, right):
    x, y = bp.Tensor(rng.normal(size=left)), bp.Tensor(rng.normal(size=right))
    product = x @ y
    adjoint = rng.normal(size=product.shape)
    product.backward(adjoint)
    assert_allclose(x.grad, adjoint @ y.data.mT)
    assert_allclose(y.grad, (x.data.mT @ adjoint).reshape(-1, *right).sum(0))


def test_a_lone_zero_times_nan_is_nan_in_a_matrix_product():
    zero, row = bp.Tensor([[0.0]]), np.array([[np.nan, 1.0]])
    assert np.isnan((zero @ row).data).tolist() == [[True, False]]
    assert np.isnan((row.T @ zero).data).tolist() == [[True], [False]]


def test_the_norm_at_every_magnitude():
    sizes = 10.0 ** np.arange(-305, 306)
    assert_allclose(bp.norm(np.outer(sizes, [3, 4]), axis=1), 5 * sizes, rtol=1e-15)


def test_a_condition_receives_no_gradient(route):
    assert route(bp.grad(lambda x: bp.where(x, 2 * x, 5.0)))(3.0) == 2
