"""Solves and determinants of one large matrix, against NumPy and the closed form."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import microbp as bp

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
N = 67
rng = np.random.default_rng(0)
G, Y = rng.normal(size=(N, N)), rng.normal(size=N)
DEFINITE = G @ G.T + np.eye(N)
MATRICES = {
    "definite": DEFINITE,
    "not symmetric": G,
    "not symmetric far from the first row": DEFINITE + 0.01 * np.diag(np.arange(N - 1), 1),
    "indefinite": G + G.T,
    "negative": -DEFINITE,
    "badly scaled": DEFINITE * np.outer(*[np.logspace(-4, 4, N)] * 2),
}


def likelihood(K, y):
    return y @ np.linalg.solve(K, y) + np.linalg.slogdet(K)[1]


def test_one_program_serves_every_kind_of_matrix(backend):
    fast = bp.compile(bp.value_and_grad(likelihood), backend=backend)
    for name, K in MATRICES.items():
        inverse = np.linalg.inv(K)
        value, gradient = fast(K, Y)
        assert_allclose(value, likelihood(K, Y), rtol=1e-9, err_msg=name)
        expected = inverse.T - np.outer(inverse.T @ Y, inverse @ Y)
        assert_allclose(gradient, expected, rtol=1e-6, err_msg=name)
    assert "1 program" in repr(fast)


def test_a_definite_matrix_is_factorised_once(backend, monkeypatch):
    fast = bp.compile(bp.value_and_grad(likelihood), backend=backend)
    fast(DEFINITE, Y)
    calls = []

    def counted(name, function):
        return lambda a, *rest: (calls.extend([name] * (len(a) == N)), function(a, *rest))[1]

    for name in ("cholesky", "solve", "inv", "slogdet"):
        monkeypatch.setattr(np.linalg, name, counted(name, getattr(np.linalg, name)))
    fast(DEFINITE, Y)
    assert calls == ["cholesky"]


def test_the_curvature_of_a_log_determinant(backend):
    curvature = bp.grad(bp.grad(lambda t: np.linalg.slogdet(DEFINITE + t * np.eye(N))[1]))
    expected = -np.sum((np.linalg.eigvalsh(DEFINITE) + 0.5) ** -2)
    assert_allclose([curvature(0.5), bp.compile(curvature, backend=backend)(0.5)], expected)


def test_a_singular_matrix_means_what_it_does_in_numpy(backend):
    K = np.ones((N, N))
    value, gradient = bp.compile(
        bp.value_and_grad(lambda K: np.linalg.slogdet(K)[1]), backend=backend
    )(K)
    assert value == -np.inf and np.isnan(gradient).all()
    fast = bp.compile(likelihood, backend=backend)
    fast(DEFINITE, Y)
    with pytest.raises(np.linalg.LinAlgError):
        fast(K, Y)
