"""What native code computes without calling Python, against NumPy, SciPy and closed forms."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import microbp as bp

pytest.importorskip("llvmlite")
linalg, stats = pytest.importorskip("scipy.linalg"), pytest.importorskip("scipy.stats")
special = pytest.importorskip("scipy.special")
from microbp.compiler.native.arrays import callbacks  # noqa: E402

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
rng = np.random.default_rng(0)


@pytest.fixture
def calls(monkeypatch):
    """For each call to Python that has been built, the size of its largest input."""
    found, receiver = [], callbacks.receiver

    def noted(step):
        found.append(max(math.prod(view.shape) for view in step.views))
        return receiver(step)

    monkeypatch.setattr(callbacks, "receiver", noted)
    return found


def definite(n):
    g = rng.normal(size=(n, n))
    return g @ g.T + np.eye(n)


@pytest.mark.parametrize("shape", [(50,), (1, 9, 1), (3, 20), (9, 2, 8)])
def test_running_sums_and_products(shape, calls):
    x, axes = rng.normal(size=shape), range(len(shape))

    def f(x):
        return [run(x[::-1] * 2, k) for run in (np.cumsum, np.cumprod) for k in axes]

    assert_array_equal(bp.compile(f)(x), f(x))
    assert not calls


@pytest.mark.parametrize("n", [1, 3, 10, 11, 70])
def test_a_gaussian_likelihood_by_cholesky(n, calls):
    def f(K, y):
        factor = linalg.cho_factor((K + K.T) / 2)
        return y @ linalg.cho_solve(factor, y) + 2 * np.log(np.diag(factor[0])).sum()

    K, y = definite(n), rng.normal(size=n)
    value, gradient = bp.compile(bp.value_and_grad(f))(K, y)
    inverse = np.linalg.inv(K)
    assert_allclose(value, f(K, y))
    assert_allclose(gradient, inverse - np.outer(inverse @ y, inverse @ y), atol=1e-12)
    assert bool(calls) == (n > 10)


@pytest.mark.parametrize("lower", [True, False])
@pytest.mark.parametrize("trans", [0, 1])
@pytest.mark.parametrize("unit", [True, False])
def test_triangular_systems(lower, trans, unit):
    def f(a, b):
        return linalg.solve_triangular(a, b, trans, lower, unit)

    a, b = rng.normal(size=(4, 4)), rng.normal(size=(4, 20))
    assert_allclose(bp.compile(f)(a, b), f(a, b))


@pytest.mark.parametrize(
    ("f", "bad"),
    [
        (np.linalg.cholesky, [1, -1]),
        (np.linalg.cholesky, [1, 0]),
        (lambda a: linalg.solve_triangular(a, np.zeros(2)), [1, 0]),
        (lambda a: stats.multivariate_normal.logpdf(np.ones(2), cov=a), [1, 1e-12]),
    ],
)
def test_a_matrix_that_lapack_or_scipy_refuses(f, bad):
    fast = bp.compile(lambda d: f(np.diag(d)))
    assert_allclose(fast(np.ones(2)), f(np.eye(2)))
    with pytest.raises(np.linalg.LinAlgError):
        fast(np.array(bad, float))


@pytest.mark.parametrize("n", [1, 3, 9])
def test_the_exponential_of_a_matrix(n, calls):
    w, g = rng.normal(size=(2, n, n))
    fast = bp.compile(lambda a: (linalg.expm(a), bp.grad(lambda a: np.sum(w * linalg.expm(a)))(a)))
    for norm in (0, 1e-9, 0.99, 7, 250, 900):
        a = g * norm / max(np.linalg.norm(g, 1), np.linalg.norm(g.T, 1))
        for found, expected in zip(
            fast(a), (linalg.expm(a), linalg.expm_frechet(a.T, w)[1]), strict=True
        ):
            assert_allclose(found, expected, atol=1e-11 * abs(expected).max())
        assert bool(calls) == (norm > 256)


def test_the_parameters_of_a_distribution_are_not_stretched(calls):
    y = rng.normal(size=(300, 1))
    fast = bp.compile(bp.value_and_grad(lambda df, y: stats.t.logpdf(y, df).sum()))
    for df in (np.array(3.0), np.array([2.0, 4.5, 9.0])):
        value, gradient = fast(df, y)
        slope = special.psi((df + 1) / 2) - special.psi(df / 2) - 1 / df - np.log1p(y * y / df)
        slope += (df + 1) * y * y / (df * (df + y * y))
        assert_allclose(value, stats.t.logpdf(y, df).sum())
        assert_allclose(gradient, slope.sum(0) / 2)
    assert max(calls) <= 3


def test_elementwise_ops_on_arrays_that_are_stretched_in_different_ways():
    def f(u, v):
        rows, columns = np.broadcast_arrays(u[:, None], v)
        flat = np.exp(rows).ravel() * np.sin(rows.ravel()) + np.cos(columns.ravel()) * u[0]
        turned = np.tanh(rows.reshape(9, 8) + v[:, None]) - np.exp(rows.reshape(9, 8) + u)
        return flat + turned.ravel() + (np.exp(columns * v) * np.exp(rows.T).T).ravel()

    u, v = rng.normal(size=8), rng.normal(size=9)
    assert_allclose(bp.compile(f)(u, v), f(u, v), rtol=1e-12)


def test_lengths_in_vectors_neither_overflow_nor_underflow():
    sizes = [0, 5e-324, 1e-200, 1e-150, 0.3, -7, 1e150, 1e300, np.inf, np.nan]
    x, y = np.meshgrid(sizes, sizes)
    assert_allclose(bp.compile(lambda x, y: np.hypot(x, y))(x, y), np.hypot(x, y), rtol=5e-16)
