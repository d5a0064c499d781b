"""A smooth function of a length has its curvature at 0, where the length itself has slope 0."""

import math

import numpy as np
import pytest
from numpy.linalg import norm
from numpy.testing import assert_allclose

import microbp as bp

K = np.array([[1.0, 2, 0, 0], [0, 1, 3, 0], [0, 0, 1, -1]])
C = np.array([1.0, 2, 3, 4])
I = np.eye(4)  # noqa: E741


def spring(x):
    r = norm(x)
    return 0.5 * 3 * r * r


def rows(x):
    return norm(x.reshape(2, 2), axis=1)


SQUARES = {
    "power": (lambda x: bp.norm(x) ** 2, 2 * I),
    "shifted": (lambda x: norm((x + C) - C) ** 2 / 2, I),
    "product": (spring, 3 * I),
    "two_calls": (lambda x: norm(K @ x) * norm(K @ x), 2 * K.T @ K),
    "square": (lambda x: np.square(norm(x)), 2 * I),
    "scaled": (lambda x: np.exp(-((norm(x) / 2) ** 2) / 2), -I / 4),
    "cosine": (lambda x: np.cos(norm(x)), -I),
    "pseudo_huber": (lambda x: np.hypot(1, norm(x)), I),
    "rows": (lambda x: rows(x) ** 2 @ [1, 2], np.diag([2.0, 2, 4, 4])),
    "rows_dot": (lambda x: rows(x) @ rows(x), 2 * I),
    "one_row": (lambda x: rows(x + C * [0, 0, 1, 1])[0] ** 2, np.diag([2.0, 2, 0, 0])),
    "norm_of_norms": (lambda x: norm(rows(x)) ** 2, 2 * I),
    "frobenius": (lambda x: norm(x.reshape(2, 2), "fro", keepdims=True).sum() ** 2, 2 * I),
    "hypot": (lambda x: np.hypot(x[0], x[1]) ** 2, np.diag([2.0, 2, 0, 0])),
    "hypot_arrays": (lambda x: np.sum(np.hypot(x[:2], x[2:]) ** 2), 2 * I),
    "math": (lambda x: math.hypot(*x) ** 2 + math.fabs(x[0]) ** 2, np.diag([4.0, 2, 2, 2])),
    "complex_norm": (lambda x: norm(x[:2] + 1j * x[2:]) ** 2, 2 * I),
    "std": (lambda x: np.std(x) ** 2, (I - 1 / 4) / 2),
    "abs": (lambda x: np.sum(abs(x) ** 2) + abs(x[0]) * abs(x[0]), np.diag([4.0, 2, 2, 2])),
    "complex": (lambda x: np.sum(abs(np.fft.fft(x)) ** 2), 8 * I),
    "many_uses": (lambda x: sum(r * r for r in [norm(x)] * 100), 200 * I),
    "cube": (lambda x: norm(x) ** 3, 0 * I),
    "kink": (lambda x: norm(x) + np.sum(abs(x)) + np.exp(-norm(x)), 0 * I),
    "unlike_lengths": (lambda x: abs(x[0]) * abs(x[1]), 0 * I),
}


@pytest.mark.parametrize("name", SQUARES)
def test_the_hessian_at_zero(name, route):
    f, expected = SQUARES[name]
    hessian = bp.hessian(f, check=name != "kink")  # whose smooth part the check would find
    assert_allclose(route(hessian)(np.zeros(4)), expected, atol=1e-14)
    assert not bp.grad(f)(np.zeros(4)).any()


def test_a_program_traced_elsewhere_is_right_at_zero(route):
    hessian = route(bp.hessian(spring))
    assert_allclose([hessian(C), hessian(0 * C)], [3 * I, 3 * I], atol=1e-14)


def test_the_hessians_of_several_results():
    hessians = bp.hessian(lambda x: rows(x) ** 2)(np.zeros(4))
    assert_allclose(hessians, [np.diag([2, 2, 0, 0]), np.diag([0, 0, 2, 2])])


def test_distances_between_points_that_include_a_point_and_itself():
    def energy(x, power):
        points = x.reshape(2, 2)
        return np.sum(norm(points[:, None] - points, axis=-1) ** power)

    assert np.isfinite(bp.hessian(energy)(C, 1.5)).all()
    assert_allclose(
        bp.hessian(energy)(C, 2), 4 * np.kron([[1, -1], [-1, 1]], np.eye(2)), atol=1e-14
    )
