"""Where kinks cancel, or a zero meets a pole, a smooth function has its true derivatives.

The rules alone would give a convention there. Each case is tried at a first call, and after calls
at an ordinary point, when only the events of the run can bring the check back.
"""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

import microbp as bp

DATA, Y = np.array([[1.0, 2], [3, -1], [0.5, 0.5]]), np.array([1.0, 0, 1])
ORDINARY = np.array([0.3, 0.7])


def tail(size):
    return np.log1p(np.exp(-size))


def by_branches(z):
    return np.array([x + math.log1p(math.exp(-x)) if x > 0 else math.log1p(math.exp(x)) for x in z])


def far_behind(z):
    size = abs(z)
    for _ in range(120):
        size = (size + 0.25) - 0.25
    return np.maximum(z, 0) + tail(size)


def shifted(z):
    both = np.stack([z, 0 * z])
    top = both.max(0)
    return top + np.log(np.exp(both - top).sum(0))


SOFTPLUS = {
    "maximum": lambda z: np.maximum(z, 0) + tail(np.abs(z)),
    "relu": lambda z: bp.relu(z) + tail(abs(z)),
    "two_relus": lambda z: bp.relu(z) + tail(bp.relu(z) + bp.relu(-z)),
    "clip": lambda z: z.clip(0) + tail(abs(z)),
    "minimum": lambda z: z - np.minimum(z, 0) + tail(np.fabs(z)),
    "half_sum": lambda z: (z + abs(z)) / 2 + tail(abs(z)),
    "mask": lambda z: z * (z > 0) + tail(abs(z)),
    "sign": lambda z: np.maximum(z, 0) + tail(z * np.sign(z)),
    "root": lambda z: np.maximum(z, 0) + tail(np.sqrt(z * z)),
    "heaviside": lambda z: z * np.heaviside(z, 0.5) + tail(np.copysign(z, 1)),
    "where": lambda z: np.where(z >= 0, z, 0) + tail(np.where(z > 0, z, -z)),
    "builtins": lambda z: np.array([max(x, 0) + math.log1p(math.exp(-abs(x))) for x in z]),
    "branches": by_branches,
    "far_behind": far_behind,
    "shifted": shifted,
    "logaddexp": lambda z: np.logaddexp(0, z),
}


def right(derivative, expected, is_later, at=0.0):
    if is_later:
        derivative(ORDINARY), derivative(ORDINARY / 2)
    assert_allclose(derivative(np.full(2, at)), expected, rtol=1e-6, atol=1e-6)


each_moment = pytest.mark.parametrize("is_later", [False, True], ids=["first", "later"])


@each_moment
@pytest.mark.parametrize("name", SOFTPLUS)
def test_the_stable_logistic_loss_at_zero_weights(name, is_later, route):
    softplus = SOFTPLUS[name]

    def loss(w):
        z = DATA @ w
        return np.sum(softplus(z) - z * Y)

    right(route(bp.grad(loss)), DATA.T @ (0.5 - Y), is_later)
    right(route(bp.hessian(loss)), DATA.T @ DATA / 4, is_later)


@each_moment
def test_its_fourth_derivative(is_later):
    third = bp.grad(bp.grad(bp.grad(SOFTPLUS["maximum"])))
    right(bp.grad(lambda w: third(w[0]) + 2 * third(w[1])), [-1 / 8, -1 / 4], is_later)


POLES = {
    "square_of_a_root": (bp.grad, lambda x: np.sum(np.sqrt(x) ** 2), [1, 1], 0),
    "of_a_value": (bp.grad, lambda x: math.sqrt(x[0]) * math.sqrt(x[0]) + 2 * x[1], [1, 2], 0),
    "powers": (bp.grad, lambda x: np.sum((x**0.25) ** 4), [1, 1], 0),
    "cube": (bp.grad, lambda x: np.sum(np.cbrt(x) ** 3), [1, 1], 0),
    "cosine": (bp.grad, lambda x: np.sum(np.cos(np.sqrt(x))), [-0.5, -0.5], 0),
    "exp_of_log": (bp.grad, lambda x: np.sum(np.exp(np.log(x))), [1, 1], 0),
    "chebyshev": (bp.grad, lambda x: np.sum(np.cos(3 * np.arccos(x))), [9, 9], 1),
    "gaussian": (bp.hessian, lambda x: np.exp(-(np.sqrt(x @ x) ** 2)), -2 * np.eye(2), 0),
}


@each_moment
@pytest.mark.filterwarnings("ignore:.* encountered in")
@pytest.mark.parametrize("name", POLES)
def test_a_zero_that_meets_a_pole(name, is_later, route):
    transform, f, expected, at = POLES[name]
    right(route(transform(f)), expected, is_later, float(at))


@each_moment
def test_a_true_kink_keeps_its_convention(is_later, route):
    def kinked(x):
        return abs(x[0]) + 2 * bp.relu(x[1]) + 4 * np.max(x) + 8 * np.linalg.norm(x)

    right(route(bp.grad(kinked)), [2, 2], is_later)


@each_moment
def test_equal_eigenvalues_that_are_read_from_the_vectors(is_later):
    def entry(x):
        a = np.eye(2) + np.array([[x[0], x[1]], [x[1], 0]])
        v = np.linalg.eigh(a).eigenvectors
        return ((v * np.exp(np.diag(v.T @ a @ v))) @ v.T)[0].sum()  # of expm(a)

    right(bp.grad(entry), [math.e, math.e], is_later)
