"""Other libraries' Python code is followed, with no rule written for it."""

import numpy as np
import pytest

import microbp as bp
from tests.follow.tools import differences

pytestmark = pytest.mark.filterwarnings("error:.*runs uncompiled")
rng = np.random.default_rng(0)
X = np.column_stack([np.ones(30), 0.3 * rng.normal(size=(30, 3))])
Y, COUNTS = rng.normal(size=30), rng.poisson(2, 30)
POINT, GRID = np.array([0.7, 0.3, 0.5, 0.4]), np.linspace(0, 1, 4)

MODELS = {
    "least squares": lambda sm: sm.WLS(Y, X, weights=COUNTS + 1.0),
    "logit": lambda sm: sm.Logit(Y > 0, X),
    "probit": lambda sm: sm.Probit(Y > 0, X),
    "Poisson": lambda sm: sm.Poisson(COUNTS, X),
    "negative binomial": lambda sm: sm.NegativeBinomial(COUNTS, X[:, :3]),
    "multinomial": lambda sm: sm.MNLogit(COUNTS % 3, X[:, :2]),
    "zero-inflated": lambda sm: sm.ZeroInflatedPoisson(COUNTS, X[:, :3]),
    "binomial GLM": lambda sm: sm.GLM(1.0 * (Y > 0), X, sm.families.Binomial()),
    "gamma GLM": lambda sm: sm.GLM(COUNTS + 1.0, X, sm.families.Gamma(sm.families.links.Log())),
    "hazards": lambda sm: sm.PHReg(np.exp(Y), np.c_[X[:, 1:], COUNTS], 1.0 * (X[:, 1] < 0.2)),
    "autoregression": lambda sm: sm.tsa.AutoReg(Y, 3),
}


def check(f):
    np.testing.assert_allclose(bp.vjp(f, POINT)[0], f(POINT), rtol=1e-10)
    expected = differences(f, POINT)
    np.testing.assert_allclose(bp.jacobian(f)(POINT), expected, rtol=1e-5, atol=1e-6)
    fast = bp.compile(bp.jacobian(f), backend="python")
    np.testing.assert_allclose(fast(POINT), expected, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("name", MODELS)
def test_a_likelihood_of_statsmodels(name):
    check(MODELS[name](pytest.importorskip("statsmodels.api")).loglike)


@pytest.mark.parametrize("name", ["logit", "probit", "Poisson"])
def test_the_hessian_is_the_one_that_statsmodels_derives_by_hand(name):
    model = MODELS[name](pytest.importorskip("statsmodels.api"))
    np.testing.assert_allclose(bp.hessian(model.loglike)(POINT), model.hessian(POINT), rtol=1e-8)


def test_a_compiled_filter_that_keeps_a_tracked_buffer_is_refused():
    model = pytest.importorskip("statsmodels.api").tsa.SARIMAX(Y, order=(1, 0, 0))
    before = model.loglike(POINT[:2])
    with pytest.raises(TypeError, match=r"(?s)no derivative rule.*loglike"):
        bp.grad(lambda p: model.loglike(p))(POINT[:2])
    assert model.loglike(POINT[:2]) == before


@pytest.mark.parametrize(
    "name",
    [
        *("optimize.rosen", "optimize.rosen_der", "special.softmax", "integrate.simpson"),
        *("stats.skew", "stats.zscore", "stats.gmean", "linalg.toeplitz", "linalg.hankel"),
    ],
)
def test_a_function_of_scipy(name):
    module, function = name.split(".")
    check(getattr(pytest.importorskip(f"scipy.{module}"), function))


def test_fortran_is_never_given_the_plain_numbers_of_a_filled_array():
    blas = pytest.importorskip("scipy.linalg.blas")

    def f(x):
        a = np.zeros(2)
        a[0] = x
        return x + blas.dasum(a)

    with pytest.raises(TypeError, match="dasum"):
        bp.grad(f)(1.0)


def test_xarray_keeps_its_dimensions_and_skips_gaps():
    xarray = pytest.importorskip("xarray")
    a, b = xarray.DataArray([1.0, np.nan, 2.0], dims="x"), xarray.DataArray([3.0, 5.0], dims="y")
    found = bp.value_and_grad(lambda p: (np.exp(p * a) * b).mean("x").sum())(0.0)
    assert found == pytest.approx((8, 12))
