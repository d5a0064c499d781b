"""An SIR fit through `solve_ivp`, with our gradient and with SciPy's finite differences."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.integrate import solve_ivp
from scipy.optimize import minimize

import microbp as bp
from benchmarks.timing import Figures, check_agreement, interleaved

DAYS = np.arange(1.0, 61.0)
TRUTH, GUESS = np.array([0.35, 0.1]), np.array([0.5, 0.2])


def sir(t: float, y: Any, spread: float, heal: float) -> list[float]:
    s, i, _ = y
    return [-spread * s * i, spread * s * i - heal * i, heal * i]


def infected(rates: Any, rtol: float) -> Any:
    tolerances = {"rtol": rtol, "atol": rtol / 100}
    return solve_ivp(sir, (0, 60), [0.99, 0.01, 0], t_eval=DAYS, args=rates, **tolerances).y[1]


SEEN = infected(TRUTH, 1e-12) + np.random.default_rng(0).normal(0, 0.01, len(DAYS))


def misfit(rates: Any, rtol: float) -> Any:
    return np.sum((infected(rates, rtol) - SEEN) ** 2)


def fit(objective: Callable[..., Any], rtol: float, jac: bool | None) -> np.ndarray:
    bounds = [(0.01, 2)] * 2
    return minimize(objective, GUESS, (rtol,), "L-BFGS-B", jac, bounds=bounds).x


def solvers() -> Figures:
    """Seconds for a whole fit. Both use one solver, tolerance and optimiser, and must agree."""
    figures = {}
    for rtol in 1e-6, 1e-9:
        contenders = {
            "microbp": partial(fit, bp.value_and_grad(misfit), rtol, True),
            "SciPy's differences": partial(fit, misfit, rtol, None),
        }
        check_agreement({name: run() for name, run in contenders.items()}, tolerance=1e-5)
        figures[f"SIR fit, rtol {rtol:.0e}"] = interleaved(contenders, rounds=5)
    return figures
