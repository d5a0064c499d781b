"""The distributions of `scipy.stats`, against differences."""

import numpy as np
import pytest

import microbp as bp
from tests.libraries.scipy.differences import check

pytest.importorskip("scipy")
from scipy import stats
from scipy.stats._distr_params import distcont

COMMON = [
    "norm",
    "t",
    "gamma",
    "beta",
    "expon",
    "lognorm",
    "weibull_min",
    "logistic",
    "laplace",
    "cauchy",
    "chi2",
    "f",
    "uniform",
    "invgamma",
    "gumbel_r",
    "genextreme",
    "genpareto",
    "pareto",
    "skewnorm",
    "truncnorm",
]
CHANCES = np.array([0.23, 0.81])


def check_method(law, shapes, method, **options):
    """In the point, the location, the scale and every shape at once."""
    x = CHANCES if method in ("ppf", "isf") else law.ppf(CHANCES, *shapes, 0.3, 1.2)
    f = getattr(law, method)
    check(
        lambda p: f(x * p[0], *p[3:], p[1], scale=p[2]),
        [1, 0.3, 1.2, *shapes],
        1e-5,
        1e-4,
        **options,
    )


@pytest.mark.parametrize("method", ["logpdf", "cdf", "ppf"])
@pytest.mark.parametrize("name", COMMON)
def test_continuous(name, method):
    check_method(getattr(stats, name), dict(distcont)[name], method, second=method == "logpdf")


@pytest.mark.parametrize("method", ["pdf", "sf", "logcdf", "logsf", "isf"])
def test_the_other_methods(method):
    check_method(stats.gamma, [2.5], method)


@pytest.mark.parametrize("method", ["pdf", "logpdf", "cdf", "logsf", "ppf", "isf"])
@pytest.mark.parametrize("name", ["skewnorm", "genextreme", "genpareto"])
def test_a_shape_of_zero_has_its_slope(name, method):
    check_method(getattr(stats, name), [0.0], method)


def test_or_else_it_is_refused():
    with pytest.raises(TypeError, match="shape is 0"):
        bp.grad(lambda skew: stats.pearson3.pdf(0.5, skew))(0.0)


COUNTS = np.array([-1, 0, 1, 2.5, 4, 7, 9])
X = np.array([[0.3, -1.0], [0.5, 0.1], [2.0, -0.4]])
DISCRETE = {
    "poisson": lambda p: (p[0],),
    "binom": lambda p: (7, p[1]),
    "bernoulli": lambda p: (p[1],),
    "nbinom": tuple,
    "geom": lambda p: (p[1],),
    "betabinom": lambda p: (7, *p),
}


@pytest.mark.parametrize("name", DISCRETE)
def test_discrete(name):
    def f(p):
        law = getattr(stats, name)(*DISCRETE[name](p))
        return [law.pmf(COUNTS), np.exp(law.logpmf(COUNTS)), law.cdf(COUNTS), law.sf(COUNTS)]

    check(f, [1.2, 0.4], 1e-6, compiles=name != "betabinom")


def covariance(p):
    return np.array([[p[0], p[1]], [p[1], 2.0]])


class Ramp(stats.rv_continuous):
    def _pdf(self, x, k):
        return (k + 1) * x**k


OTHERS = {
    "broadcast": lambda p: stats.norm.logpdf(X, p, [[p[0]], [1], [2]]),
    "outside": lambda p: (
        stats.gamma.pdf(X, 2 + p[0], scale=p[1]) + stats.uniform.cdf(X, -2 * p[1], p[0])
    ),
    "frozen": lambda p: [(law := stats.t(4 * p[0], scale=p[1])).logpdf(0.3), *law.interval(0.9)],
    "normal": lambda p: stats.multivariate_normal.logpdf(X, p, covariance(p)),
    "isotropic": lambda p: stats.multivariate_normal(p, p[0] * np.eye(2)).pdf(X),
    "equal variances": lambda p: stats.multivariate_normal.logpdf(
        X, cov=covariance(p + np.array([0.8, -0.4]))
    ),
    "student": lambda p: stats.multivariate_t.logpdf(X, p, covariance(p), df=3 * p[0]),
    "dirichlet": lambda p: stats.dirichlet.logpdf([p[1], 1 - p[1]], p + 1),
    "multinomial": lambda p: stats.multinomial.logpmf([2, 3], 5, [p[1], 1 - p[1]]),
    "wishart": lambda p: stats.wishart.logpdf(covariance(p), 3 * p[0], np.diag(p)),
    "moments": lambda p: [stats.gamma.mean(p[0], scale=p[1]), stats.norm(*p).entropy()],
    "a user's own": lambda p: [(ramp := Ramp(a=0, b=1)).cdf(p[1], p[0]), ramp.ppf(p[1], p[0])],
    "entropy": lambda p: stats.entropy(p, [0.3, 0.7]),
}


@pytest.mark.parametrize("name", OTHERS)
def test_others(name):
    check(OTHERS[name], [1.2, 0.4], 1e-6, compiles=name in list(OTHERS)[:6])


def test_values_outside_the_support_or_the_parameters_range_are_scipys():
    def f(a):
        x, scale = np.array([-1, 0, 0.5, 1, np.nan, np.inf]), np.array([[1.0], [-1.0]])
        methods = ["pdf", "logpdf", "cdf", "logcdf", "sf", "logsf", "ppf", "isf"]
        return np.array([getattr(stats.beta, name)(x, a, 3, scale=scale) for name in methods])

    np.testing.assert_allclose(bp.vjp(f, 2.0)[0], f(2.0))
    np.testing.assert_allclose(bp.compile(f)(2.0), f(2.0))
