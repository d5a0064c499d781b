"""Routines with compiled parts of their own: assignments, trees, fits, Gaussians and rotations."""

import numpy as np
import pytest

import microbp as bp
from tests.libraries.scipy.differences import check

pytest.importorskip("scipy")
import scipy
from scipy import optimize, signal, spatial, stats
from scipy.spatial.transform import Rotation

rng = np.random.default_rng(0)
CLOUD, T = rng.normal(size=(8, 3)), np.linspace(0.1, 3, 12)
DECAY = np.exp(-0.6 * T) + rng.normal(0, 0.02, 12)
KDE = stats.gaussian_kde(CLOUD[:, :2].T)
POINT = [0.7, 0.4]


def moved(p):
    return CLOUD * p[0] + p[1] * CLOUD[::-1] ** 2


def matched(p):
    costs = spatial.distance.cdist(moved(p), CLOUD[:5])
    rows, columns = optimize.linear_sum_assignment(costs)
    return costs[rows, columns]


def neighbours(p):
    x = moved(p)
    i, j = spatial.cKDTree(x).query_pairs(1.5, output_type="ndarray").T
    return np.sum((x[i] - x[j]) ** 2)


def fitted(p, **options):
    y = DECAY + 0.1 * p[0] * T ** p[1]
    tight = {"xtol": 1e-15, "ftol": 1e-15, "gtol": 1e-15} | options
    found, spread = optimize.curve_fit(lambda t, a, k: a * np.exp(-k * t), T, y, (1, 0.5), **tight)
    return np.r_[found, np.sqrt(np.diag(spread))]


UNCOMPILED = {
    "nnls": lambda p: np.hstack(optimize.nnls(np.exp(-np.outer(T, [*p, 5.0, 0.0])), DECAY)),
    "nearest": lambda p: spatial.KDTree(CLOUD).query(moved(p))[0],
    "nearest to one": lambda p: spatial.cKDTree(CLOUD).query(moved(p)[0], p=1)[0],
    "tracked tree": lambda p: spatial.KDTree(moved(p)).query(CLOUD, k=2)[0],
    "within reach": lambda p: np.exp(-spatial.KDTree(moved(p)).query(CLOUD, 3, 0, 2, 1.2)[0]),
    "in a box": lambda p: spatial.KDTree(moved(p) % 2, boxsize=2).query(CLOUD % 2)[0],
    "pairs": neighbours,
    "peaks": lambda p: signal.find_peaks(np.sin(9 * T * p[0]), p[1], distance=2)[1]["peak_heights"],
}
COMPILED = {
    "assignment": matched,
    "kde": lambda p: stats.gaussian_kde(moved(p)[:, :2].T, p[1])(CLOUD[:3, :2].T),
    "kde, log": lambda p: stats.gaussian_kde(DECAY, weights=T ** p[0]).logpdf(p[1] * T),
    "kde, made before": lambda p: KDE.pdf(p),
    "cdf": lambda p: stats.multivariate_normal.cdf(moved(p)[:, :2], p, [[1, p[1]], [p[1], 2]]),
    "cdf of a box": lambda p: stats.multivariate_normal([0, 0], [[p[0], p[1]], [p[1], 1]]).cdf(
        [p[1], np.inf], lower_limit=[-np.inf, -p[0]]
    ),
}


@pytest.mark.parametrize("name", UNCOMPILED | COMPILED)
def test_against_differences(name):
    check((UNCOMPILED | COMPILED)[name], POINT, 1e-6, step=1e-4, compiles=name in COMPILED)


@pytest.mark.parametrize("options", [{}, {"sigma": 1 + T}, {"bounds": (0, 5)}])
def test_curve_fit(options):
    check(lambda p: fitted(p, **options), POINT, 1e-4, step=1e-2, second=False, compiles=False)


def test_the_orthant_of_three_normals():
    """It is 1/8 + Σ arcsin(ρ) / 4π."""

    def orthant(r):
        cov = [[1, r[0], r[1]], [r[0], 1, r[2]], [r[1], r[2], 1]]
        return stats.multivariate_normal(cov=cov).cdf([0, 0, 0])

    r = np.array([0.3, -0.2, 0.5])
    value, gradient = bp.value_and_grad(orthant)(r)
    assert value == pytest.approx(1 / 8 + np.arcsin(r).sum() / (4 * np.pi), abs=1e-4)
    np.testing.assert_allclose(gradient, 1 / (4 * np.pi * np.sqrt(1 - r * r)))


ROTATIONS = {
    "vector": lambda p: Rotation.from_rotvec([*p, 0.2]).apply(CLOUD),
    "Euler": lambda p: (
        Rotation.from_euler("zy", p) * Rotation.from_quat([1, 2, 3, 4])
    ).as_matrix(),
    "back": lambda p: Rotation.from_quat([*p, 0.1, 1]).inv().as_rotvec(),
    "constant": lambda p: Rotation.from_rotvec(CLOUD[0]).apply(moved(p)),
}


@pytest.mark.skipif(np.lib.NumpyVersion(scipy.__version__) < "1.17.0", reason="it is all compiled")
@pytest.mark.parametrize("name", ROTATIONS)
def test_rotations(name):
    check(ROTATIONS[name], POINT, compiles=False)


@pytest.mark.skipif(np.lib.NumpyVersion(scipy.__version__) < "1.17.0", reason="it is all compiled")
def test_a_rotation_from_rest():
    """A small turn w moves x by w × x."""
    found = bp.jacobian(lambda w: Rotation.from_rotvec(w).apply(CLOUD[0]))(np.zeros(3))
    np.testing.assert_allclose(found, np.cross(np.eye(3), CLOUD[0]).T, atol=1e-15)
