"""Every special function is right or refused, and the shape derivatives match mpmath's."""

import numpy as np
import pytest

import microbp as bp
from tests.libraries.scipy.differences import check

special = pytest.importorskip("scipy.special")

POINTS = {1: [0.37], 2: [1.7, 0.37], 3: [2.3, 1.7, 0.37], 4: [0.6, 2.3, 1.7, 0.37]}
POINTS_OF = {
    "chndtrix": [0.3, 1.7, 2.0],
    "ndtri_exp": [-0.6],
    "zetac": [2.5],
    "tklmbda": [0.4, 0.3],
    "nbdtr": [2.3, 3.4, 0.4],
}
POINTS_OF |= dict.fromkeys(["bdtr", "bdtrc", "bdtri"], (2.3, 6.0, 0.37))
UFUNCS = {
    f.__name__: f
    for f in map(special.__dict__.get, special.__all__)
    if isinstance(f, np.ufunc) and f.nin <= 4
}
EVERY_ARGUMENT = [
    "gamma",
    "gammaln",
    "loggamma",
    "rgamma",
    "psi",
    "beta",
    "betaln",
    "binom",
    "poch",
    "erf",
    "erfc",
    "erfcx",
    "erfi",
    "erfinv",
    "erfcinv",
    "dawsn",
    "ndtr",
    "log_ndtr",
    "ndtri",
    "ndtri_exp",
    "owens_t",
    "gammainc",
    "gammaincc",
    "gammaincinv",
    "gammainccinv",
    "betainc",
    "betaincc",
    "betaincinv",
    "betainccinv",
    "chdtr",
    "chdtrc",
    "chdtri",
    "fdtr",
    "fdtrc",
    "fdtri",
    "stdtr",
    "stdtrit",
    "iv",
    "ive",
    "kv",
    "kve",
    "i0",
    "i0e",
    "i1",
    "i1e",
    "k0",
    "k0e",
    "k1",
    "k1e",
    "j0",
    "j1",
    "y0",
    "y1",
    "airy",
    "xlogy",
    "xlog1py",
    "entr",
    "rel_entr",
    "kl_div",
    "huber",
    "pseudo_huber",
    "expit",
    "logit",
    "log_expit",
    "exprel",
    "boxcox",
    "boxcox1p",
    "inv_boxcox",
    "inv_boxcox1p",
    "expi",
    "exp1",
    "sici",
    "shichi",
    "fresnel",
    "spence",
    "ellipk",
    "ellipe",
    "ellipkinc",
    "ellipeinc",
    "voigt_profile",
    "wrightomega",
]
LAST_ARGUMENT = [
    "jv",
    "yv",
    "yn",
    "kn",
    "expn",
    "hyp0f1",
    "hyp1f1",
    "hyp2f1",
    "pdtr",
    "bdtr",
    "eval_legendre",
    "eval_chebyt",
    "eval_hermite",
    "eval_jacobi",
    "eval_genlaguerre",
]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", UFUNCS)
def test_a_ufunc_is_right_or_refused(name):
    ufunc = UFUNCS[name]
    point = list(POINTS_OF.get(name, POINTS[ufunc.nin]))
    if name.startswith("eval_") or name in ("yn", "kn", "expn"):
        point[0] = 3
    for i, x in enumerate(point):
        if name.startswith("bdtr") and i == 1:
            continue  # SciPy truncates it

        def f(x, i=i):
            return np.real(ufunc(*point[:i], x[0] * np.array([1.0, 0.9]), *point[i + 1 :]))

        try:
            bp.jacobian(f)(np.array([float(x)]))
        except TypeError as error:
            assert name in str(error)
            assert name not in EVERY_ARGUMENT
            assert name not in LAST_ARGUMENT or i < len(point) - 1
        else:
            check(f, [x], 1e-6, step=2e-5)


X = np.array([[0.3, -1.0, 2.0], [0.5, 0.1, -0.4]])
FUNCTIONS = {
    "logsumexp": lambda p: special.logsumexp(p[0] * X, axis=0) + special.logsumexp([p[0], p[1]]),
    "weighted": lambda p: special.logsumexp(p[0] * X, 1, b=p[1] * X, return_sign=True),
    "softmax": lambda p: special.softmax(p[0] * X) + special.log_softmax(p[1] * X, axis=1),
    "polygamma": lambda p: special.polygamma(2, p) + special.polygamma([0, 1], p),
    "zeta": lambda p: special.zeta(p[0] + 1, p[1]) + special.zeta(p[1]),
    "multigammaln": lambda p: special.multigammaln(p + 2, 3),
    "counting": lambda p: special.factorial(p[0]) + special.comb(p[0] + 3, p[1]),
    "zero binomial": lambda p: special.binom(p[0] - 0.2, p[1] + 2.6),
    "poles of gamma": lambda p: special.rgamma(p - [2.2, 0.4]) + special.poch(p[0] - 3.2, 3.5),
    "lambertw": lambda p: special.lambertw(p[0]).real + special.lambertw(-p[1] / 2, -1).real,
    "wofz": lambda p: abs(special.wofz(p[0] + 1j * p[1])),
    "spherical": lambda p: special.spherical_jn([0, 2], p) + special.spherical_kn(1, p, True),
    "boxcox at 0": lambda p: special.boxcox(p[0] + 2, p[1] - 0.4),
    "student at 0": lambda p: special.stdtr(3 * p[0], p[1] - 0.4),
    "far voigt": lambda p: 1e4 * special.voigt_profile(60 * p[0], *p),
    "far tails": lambda p: special.log_ndtr(-40 * p[0]) / 900 + 99 * special.erfcx(99 * p[1]),
    "derivatives": lambda p: special.jvp(1, p[0]) + special.kvp(p[1], p[0]),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_functions(name):
    check(FUNCTIONS[name], [1.2, 0.4], 1e-6, step=2e-4)


SHAPES = [("gammaincc", (a, x)) for a, x in [(1e-3, 2e-3), (0.5, 30), (40, 3), (3000, 3050)]]
SHAPES += [("betainc", at) for at in [(0.01, 0.02, 0.3), (200, 0.5, 0.99), (300, 500, 0.38)]]
SHAPES += [(f, at) for f in ("kv", "iv") for at in [(0.1, 1e-3), (2.5, 200), (40, 3), (-0.7, 2)]]


@pytest.mark.parametrize(("name", "point"), SHAPES)
def test_derivatives_by_a_shape_keep_their_digits(name, point):
    mpmath = pytest.importorskip("mpmath")
    exact = {
        "gammaincc": lambda a, x: mpmath.gammainc(a, x, regularized=True),
        "betainc": lambda a, b, x: mpmath.betainc(a, b, 0, x, regularized=True),
        "kv": mpmath.besselk,
        "iv": mpmath.besseli,
    }[name]
    derivative = getattr(special, name)
    for order in 1, 2:
        derivative = bp.grad(derivative)
        with mpmath.workdps(40):
            expected = mpmath.diff(lambda a: exact(a, *point[1:]), point[0], order)
        assert derivative(*map(float, point)) == pytest.approx(float(expected), rel=1e-8, abs=0)
