"""A censored survival model, written with `scipy.stats`: estimates and their standard errors."""

import numpy as np
from scipy import stats
from scipy.optimize import minimize

import microbp as bp

TRUTH = np.array([2.5, 0.3, -0.5])  # the gamma shape, then the intercept and the effect of a dose
END = 5.0  # of the study: later times are known only to be later

rng = np.random.default_rng(0)
dose = rng.normal(size=400)
times = rng.gamma(TRUTH[0], np.exp(TRUTH[1] + TRUTH[2] * dose))
is_seen = times < END


def cost(params):
    """The negative log-likelihood. A censored time counts by its chance of being later."""
    shape, intercept, effect = params
    scale = np.exp(intercept + effect * dose)
    terms = stats.gamma.logpdf(times, shape, scale=scale)
    terms[~is_seen] = np.log(stats.gamma.sf(END, shape, scale=scale[~is_seen]))
    return -terms.sum()


bounds = [(0.1, 20), (-3, 3), (-3, 3)]
result = minimize(bp.value_and_grad(cost), [1.0, 0.0, 0.0], jac=True, bounds=bounds)
errors = np.sqrt(np.diag(np.linalg.inv(bp.hessian(cost)(result.x))))

for name, value, error, truth in zip(
    ["shape", "intercept", "effect"], result.x, errors, TRUTH, strict=True
):
    print(f"{name:9} {value:7.3f} +/- {error:.3f}  (true: {truth})")
assert np.all(np.abs(result.x - TRUTH) < 4 * errors), "the fit has missed the true parameters"
