"""Calibrate a catchment model on ten years of flows. Its loop is compiled as it is written."""

import numpy as np
from scipy.optimize import minimize

import microbp as bp

NAMES = ["thaw", "capacity", "quick", "slow", "seepage"]
TRUTH, NOISE, DAYS = np.array([3.0, 150.0, 0.3, 0.05, 1.5]), 0.1, 3650

rng = np.random.default_rng(0)
rain = rng.gamma(0.4, 8, DAYS)
air = 6 + 12 * np.sin(np.arange(DAYS) * 2 * np.pi / 365) + 3 * rng.normal(size=DAYS)


def flows(params):
    """Snow melts into the soil, which feeds a quick reservoir, which seeps into a slow one."""
    thaw, capacity, quick, slow, seepage = params
    snow, soil, upper, lower, found = 0.0, 50.0, 0.0, 0.0, []
    for wet, warm in zip(rain, air, strict=True):
        if warm < 0:
            snow, water = snow + wet, 0.0
        else:
            melt = min(thaw * warm, snow)
            snow, water = snow - melt, wet + melt
        runoff = water * min(soil / capacity, 1.0) ** 2
        soil += water - runoff - max(0.2 * warm, 0.0) * soil / capacity
        down = min(seepage, upper + runoff)
        upper += runoff - down
        lower += down
        found.append(quick * upper + slow * lower)
        upper, lower = (1 - quick) * upper, (1 - slow) * lower
    return np.array(found)


def misfit(logs, gauged):
    """Half of χ². The parameters are logarithms, so they stay positive."""
    return np.sum(((flows(np.exp(logs)) - gauged) / NOISE) ** 2) / 2


gauged = flows(TRUTH) + rng.normal(0, NOISE, DAYS)
guess = np.log([2.0, 100.0, 0.2, 0.1, 1.0])
bounds = [(x - 1, x + 1) for x in guess]
fast = bp.compile(bp.value_and_grad(misfit))
result = minimize(fast, guess, (gauged,), "L-BFGS-B", jac=True, bounds=bounds)
found = np.exp(result.x)
curvature = bp.compile(bp.hessian(misfit))(result.x, gauged)
errors = found * np.sqrt(np.diag(np.linalg.inv(curvature)))

print(f"{result.nfev} calls of {fast!r}")
for name, value, error, truth in zip(NAMES, found, errors, TRUTH, strict=True):
    print(f"{name:9} {value:9.4f} +/- {error:.4f}  (true: {truth})")
assert np.all(np.abs(found - TRUTH) < 4 * errors), "the fit has missed the true parameters"
