"""Fit a predator-prey model with SciPy, by differentiating straight through the solver."""

import numpy as np
from scipy.integrate import solve_ivp
from scipy.optimize import minimize

import microbp as bp

TRUE_RATES = np.array([1.1, 0.4, 0.4, 0.1])
START, STEP, STEPS, NOISE = np.array([10.0, 5.0]), 0.1, 100, 0.1


def lotka_volterra(state, rates):
    (prey, predators), (birth, eaten, death, fed) = state, rates
    return bp.stack([prey * (birth - eaten * predators), predators * (fed * prey - death)])


def runge_kutta(rates):
    state, path = START, []
    for _ in range(STEPS):
        k1 = lotka_volterra(state, rates)
        k2 = lotka_volterra(state + STEP / 2 * k1, rates)
        k3 = lotka_volterra(state + STEP / 2 * k2, rates)
        k4 = lotka_volterra(state + STEP * k3, rates)
        state = state + STEP / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
        path.append(state)
    return bp.stack(path)


def misfit(rates, observed):
    """Half of χ², which is the negative log-likelihood up to a constant."""
    return np.sum(((runge_kutta(rates) - observed) / NOISE) ** 2) / 2


# The observations come from another solver, with noise added.
times = STEP * np.arange(1, STEPS + 1)
exact = solve_ivp(
    lambda t, state: lotka_volterra(state, TRUE_RATES),
    (0, times[-1]),
    START,
    t_eval=times,
    rtol=1e-9,
)
observed = exact.y.T + np.random.default_rng(0).normal(0, NOISE, (STEPS, 2))

objective = bp.compile(bp.value_and_grad(misfit))
guess, bounds = [1.0, 0.5, 0.5, 0.15], [(0.01, 2)] * 4
result = minimize(objective, guess, (observed,), "L-BFGS-B", jac=True, bounds=bounds)
errors = np.sqrt(np.diag(np.linalg.inv(bp.hessian(misfit)(result.x, observed))))

print(f"{result.nfev} gradients on the {objective.backend} back end")
for found, error, truth in zip(result.x, errors, TRUE_RATES, strict=True):
    print(f"{found:.4f} +/- {error:.4f}  (true: {truth})")
assert np.allclose(result.x, TRUE_RATES, rtol=0.02), "the fit has missed the true rates"
assert np.all(np.abs(result.x - TRUE_RATES) < 4 * errors), "the standard errors are too small"
