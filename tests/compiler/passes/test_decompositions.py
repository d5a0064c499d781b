"""What native code computes without calling Python, against NumPy, SciPy and closed forms."""

import math

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import microbp as bp

pytest.importorskip("llvmlite")
pytest.importorskip("scipy")
from scipy import interpolate, linalg, ndimage, signal, special, stats

from microbp.compiler.backends.llvm.arrays import callbacks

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
@pytest.mark.parametrize("n", [4, 12])
def test_triangular_systems(lower, trans, unit, n):
    def f(a, b):
        return linalg.solve_triangular(a, b, trans, lower, unit)

    a, b = rng.normal(size=(n, n)), rng.normal(size=(n, 20))
    assert_allclose(bp.compile(f)(a, b), f(a, b))


@pytest.mark.parametrize(
    ("f", "bad"),
    [
        (np.linalg.cholesky, [1, -1]),
        (np.linalg.cholesky, [1, 0]),
        (lambda a: linalg.solve_triangular(a, np.zeros(2)), [1, 0]),
        (lambda a: linalg.solve_banded((1, 1), np.outer([0, 1, 0], np.diag(a)), [1, 1]), [1, 0]),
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
    for norm in (0, 1e-9, 0.99, 7, 250, 300):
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
    assert max(calls, default=0) <= 3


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


def test_a_loop_that_factorises_is_built_once(calls):
    def f(a):
        for _ in range(30):
            a = a + 0.1 * np.diag(np.linalg.eigvalsh(a))
        return a

    a = definite(4)
    assert_allclose(bp.compile(f)(a), f(a))
    assert len(calls) <= 3


@pytest.mark.parametrize(
    "f",
    [
        lambda x, k: np.convolve(k[0], x[0], "same"),
        lambda x, k: signal.convolve2d(x, k, "same", "wrap"),
        lambda x, k: signal.correlate2d(x, k, fillvalue=2),
        lambda x, k: signal.fftconvolve(k, x, "valid"),
        lambda x, k: signal.convolve(x[:2, :, None], k[:, None, :]),
        lambda x, k: ndimage.correlate(x, k, mode="mirror"),
    ],
)
def test_convolutions(f, calls):
    x, k, dx, dk = (rng.normal(size=shape) for shape in [(9, 11), (3, 4)] * 2)
    w = rng.normal(size=f(x, k).shape)

    def cost(x, k):
        return np.sum(w * f(x, k))

    value, (by_x, by_k) = bp.compile(bp.value_and_grad(cost, (0, 1)))(x, k)
    assert_allclose(value, cost(x, k))
    assert_allclose(np.sum(by_x * dx), cost(x + dx, k) - value)  # it is linear in each
    assert_allclose(np.sum(by_k * dk), cost(x, k + dk) - value)
    assert not calls


def test_stacks_of_small_matrices(calls):
    def f(a, b):
        return np.linalg.solve(a, b), np.linalg.det(a), *np.linalg.slogdet(a), np.linalg.cholesky(a)

    a, b = np.array([definite(3) for _ in range(20)]), rng.normal(size=(2, 1, 3, 2))
    fast = bp.compile(f)
    for found, expected in zip(fast(a, b), f(a, b), strict=True):
        assert_allclose(found, expected)
    assert not calls
    a[7] = 0
    with pytest.raises(np.linalg.LinAlgError):
        fast(a, b)


@pytest.mark.parametrize(("n", "columns"), [(7, 1), (8, 8), (3, 40), (47, 2)])
def test_dense_systems(n, columns, calls):
    fast = bp.compile(lambda a, b: np.linalg.solve(a, b))
    b = rng.normal(size=(n, columns))
    for a in (rng.normal(size=(n, n)), np.eye(n)[::-1], np.tri(n) - np.tri(n, k=-1).T):
        assert_allclose(fast(a, b), np.linalg.solve(a, b), atol=1e-11)
    assert not calls
    with pytest.raises(np.linalg.LinAlgError):
        fast(np.ones((n, n)), b)


@pytest.mark.parametrize("shape", [(30,), (2, 3), (30, 9)])
def test_tridiagonal_systems(shape, calls):
    fast = bp.compile(lambda bands, b: linalg.solve_banded((1, 1), bands, b))
    bands, b = rng.uniform(0.5, 1, (3, shape[0])) * [[1], [4], [-1]], rng.normal(size=shape)
    bands[0, 0] = bands[2, -1] = 1e300  # which are never read
    for corner in (3, 1e-14):
        bands[1, 0] = corner
        a = np.diag(bands[1]) + np.diag(bands[0, 1:], 1) + np.diag(bands[2, :-1], -1)
        assert_allclose(fast(bands, b), np.linalg.solve(a, b), atol=1e-13)
        assert bool(calls) == (corner < 1)


def test_the_pseudo_inverse_of_a_tall_matrix(calls):
    fast, (u, _, vt) = (
        bp.compile(lambda a: np.linalg.pinv(a)),
        np.linalg.svd(rng.normal(size=(30, 3)), False),
    )
    for smallest in (1, 1e-4, 1e-7, 0):
        expected = vt.T * [1, 2, 1 / smallest if smallest else 0] @ u.T
        found = fast(u * [1, 0.5, smallest] @ vt)
        assert_allclose(found, expected, atol=1e-14 * abs(expected).max() / (smallest or 1))
        assert bool(calls) == (smallest < 1e-5)


def test_a_search_among_knots():
    knots, y = np.arange(9.0), rng.normal(size=9)
    x = np.concatenate([knots, rng.uniform(-1, 9, 40), [np.nan]])

    def f(x, knots):
        line = interpolate.PPoly(np.stack([y[1:], y[:-1]]), np.arange(9.0)[::-1])
        return np.interp(x, knots, y) + np.interp(x, np.arange(9.0), y) + line(x)

    assert_allclose(bp.compile(f)(x, knots), f(x, knots))


def test_a_spline_is_read_and_differentiated(calls):
    t, x = np.arange(12.0), rng.uniform(3, 8, 50)
    gradient = bp.compile(bp.grad(lambda c, x: interpolate.BSpline(t, c, 3)(x).sum()))(
        np.ones(8), x
    )
    assert_allclose(gradient, interpolate.BSpline.design_matrix(x, t, 3).sum(0).ravel())
    assert not calls


SIZES = np.concatenate([np.logspace(-300, 6, 40), np.arange(0.5, 13, 0.5), rng.uniform(0, 12, 150)])
EXACT = {
    "gammaln": lambda x: mpmath.loggamma(x).real,
    "psi": mpmath.digamma,
    "erf": mpmath.erf,
    "erfc": mpmath.erfc,
    "erfcx": lambda x: mpmath.exp(x * x) * mpmath.erfc(x),
    "ndtr": mpmath.ncdf,
    "log_ndtr": lambda x: mpmath.log1p(-mpmath.ncdf(-x)) if x > 0 else mpmath.log(mpmath.ncdf(x)),
}


@pytest.mark.parametrize("name", EXACT)
def test_special_functions(name, calls):
    function = getattr(special, name)
    fast = bp.compile(lambda x: function(x))
    x = np.concatenate([SIZES, [1 - 1e-9, 1 + 1e-9, 2 - 1e-9, 1.4616321449683622, 26.1, 37.3]])
    x = x if name in ("gammaln", "psi") else np.concatenate([x, -x])
    with mpmath.workprec(120):
        expected = [float(EXACT[name](mpmath.mpf(k))) for k in x]
    assert_allclose(fast(x), expected, rtol=2e-15, atol=1e-320)
    assert_allclose([fast(k) for k in x], expected, rtol=2e-15, atol=1e-320)
    edges = np.array(
        [0, -0.0, -1, -2.25, -1e-9, -30.7, 1e200, -1e200, 1e308, np.inf, -np.inf, np.nan]
    )
    assert_allclose(fast(edges), function(edges), rtol=1e-13)
    assert not calls
