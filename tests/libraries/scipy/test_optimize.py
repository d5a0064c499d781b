"""SciPy takes the transforms as they are, and with them reaches NIST's certified values.

The problems and their certified values are from the NIST Statistical Reference Datasets for
nonlinear regression.
"""

from typing import NamedTuple

import numpy as np
import pytest
from scipy import optimize

import microbp as bp


class Certified(NamedTuple):
    model: object
    starts: list
    parameters: list
    deviations: list
    residual_sum_of_squares: float


def thurber(b, x):
    above = b[0] + b[1] * x + b[2] * x**2 + b[3] * x**3
    return above / (1 + b[4] * x + b[5] * x**2 + b[6] * x**3)


# fmt: off
NIST = {
    "Misra1a": Certified(
        lambda b, x: b[0] * (1 - np.exp(-b[1] * x)),
        [[500.0, 0.0001], [250.0, 0.0005]],
        [2.3894212918e02, 5.5015643181e-04],
        [2.7070075241e00, 7.2668688436e-06],
        1.2455138894e-01,
    ),
    "Rat42": Certified(
        lambda b, x: b[0] / (1 + np.exp(b[1] - b[2] * x)),
        [[100.0, 1.0, 0.1], [75.0, 2.5, 0.07]],
        [7.2462237576e01, 2.6180768402e00, 6.7359200066e-02],
        [1.7340283401e00, 8.8295217536e-02, 3.4465663377e-03],
        8.0565229338e00,
    ),
    "Thurber": Certified(
        thurber,
        [[1000.0, 1000.0, 400.0, 40.0, 0.7, 0.3, 0.03],
         [1300.0, 1500.0, 500.0, 75.0, 1.0, 0.4, 0.05]],
        [1.2881396800e03, 1.4910792535e03, 5.8323836877e02, 7.5416644291e01,
         9.6629502864e-01, 3.9797285797e-01, 4.9727297349e-02],
        [4.6647963344e00, 3.9571156086e01, 2.8698696102e01, 5.5675370270e00,
         3.1333340687e-02, 1.4984928198e-02, 6.5842344623e-03],
        5.6427082397e03,
    ),
}
# fmt: on


@pytest.fixture(params=NIST)
def nist(request, shared_data):
    """A problem's certified values, and its residuals as a function in plain NumPy."""
    y, x = np.loadtxt(shared_data / "nist" / f"{request.param}.dat", skiprows=60).T
    certified = NIST[request.param]
    return certified, lambda b: certified.model(b, x) - y


@pytest.mark.parametrize("start", [0, 1])
def test_least_squares_reaches_the_certified_parameters(nist, start):
    certified, residuals = nist
    tolerances = {"ftol": 1e-14, "xtol": 1e-14, "gtol": 1e-14}
    jacobian = bp.jacobian(residuals)
    result = optimize.least_squares(residuals, certified.starts[start], jacobian, **tolerances)
    np.testing.assert_allclose(result.x, certified.parameters, rtol=1e-6)
    np.testing.assert_allclose(2 * result.cost, certified.residual_sum_of_squares, rtol=1e-9)


def test_the_jacobian_gives_the_certified_standard_deviations(nist):
    certified, residuals = nist
    J = bp.jacobian(residuals)(np.array(certified.parameters))
    variance = certified.residual_sum_of_squares / (J.shape[0] - J.shape[1])
    deviations = np.sqrt(np.diag(np.linalg.inv(J.T @ J)) * variance)
    np.testing.assert_allclose(deviations, certified.deviations, rtol=1e-8)


def test_gradcheck_passes_these_badly_scaled_problems_even_at_their_minimum(nist):
    certified, residuals = nist
    for point in (certified.starts[0], certified.parameters):
        bp.gradcheck(lambda b: np.sum(residuals(b) ** 2), np.array(point)).assert_ok()


def rosenbrock(x, steepness):
    return np.sum(steepness * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


START = np.array([1.3, 0.7, 0.8, 1.9])


def test_the_transforms_match_scipys_own_rosenbrock():
    value, gradient = bp.value_and_grad(rosenbrock)(START, 100.0)
    np.testing.assert_allclose(value, optimize.rosen(START), rtol=1e-14)
    np.testing.assert_allclose(gradient, optimize.rosen_der(START), rtol=1e-14)
    hessian, product = bp.hessian(rosenbrock)(START, 100.0), bp.hvp(rosenbrock)(START, START, 100.0)
    np.testing.assert_allclose(hessian, optimize.rosen_hess(START), rtol=1e-14)
    np.testing.assert_allclose(product, optimize.rosen_hess_prod(START, START), rtol=1e-13)


def assert_minimize_takes(prepare, method, second_order):
    options = {name: prepare(transform(rosenbrock)) for name, transform in second_order.items()}
    objective = prepare(bp.value_and_grad(rosenbrock))
    result = optimize.minimize(objective, START, (100.0,), method, jac=True, **options)
    assert result.success
    np.testing.assert_allclose(result.x, 1, atol=1e-3)


every_minimizer = pytest.mark.parametrize(
    ("method", "second_order"),
    [
        ("L-BFGS-B", {}),
        ("trust-exact", {"hess": bp.hessian}),
        ("Newton-CG", {"hessp": bp.hvp}),
        ("trust-constr", {"hessp": bp.hvp}),
    ],
)


@every_minimizer
def test_minimize_takes_the_transforms(method, second_order):
    assert_minimize_takes(lambda f: f, method, second_order)


@every_minimizer
def test_minimize_takes_the_compiled_transforms(method, second_order, backend):
    assert_minimize_takes(lambda f: bp.compile(f, backend=backend), method, second_order)
