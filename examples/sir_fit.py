"""Fit an epidemic model through SciPy's `solve_ivp`, with no change to the model's code."""

import numpy as np
from scipy.integrate import solve_ivp
from scipy.optimize import minimize

import microbp as bp

TRUTH = np.array([0.35, 0.1, 0.01])  # spread, recovery, and the share infected at the start
DAYS, NOISE = np.arange(1.0, 61.0), 0.005


def sir(t, y, spread, recovery):
    s, i, _ = y
    return [-spread * s * i, spread * s * i - recovery * i, recovery * i]


def infected(params):
    spread, recovery, first = params
    start = [1 - first, first, 0]
    path = solve_ivp(
        sir, (0, 60), start, t_eval=DAYS, args=(spread, recovery), rtol=1e-8, atol=1e-10
    )
    return path.y[1]


def misfit(logs, seen):
    """Half of χ². The parameters are logarithms, so they stay positive."""
    return np.sum(((infected(np.exp(logs)) - seen) / NOISE) ** 2) / 2


seen = infected(TRUTH) + np.random.default_rng(0).normal(0, NOISE, len(DAYS))
guess, bounds = np.log([0.5, 0.2, 0.02]), [(-7, 0)] * 3
result = minimize(bp.value_and_grad(misfit), guess, (seen,), "L-BFGS-B", jac=True, bounds=bounds)
found = np.exp(result.x)
errors = found * np.sqrt(np.diag(np.linalg.inv(bp.hessian(misfit)(result.x, seen))))

for name, value, error, truth in zip(
    ["spread", "recovery", "first"], found, errors, TRUTH, strict=True
):
    print(f"{name:9} {value:.4f} +/- {error:.4f}  (true: {truth})")
assert np.all(np.abs(found - TRUTH) < 4 * errors), "the fit has missed the true parameters"
