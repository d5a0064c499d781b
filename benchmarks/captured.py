"""What it costs to check, at each call, the things that a compiled function reads from outside."""

from functools import partial
from typing import Any

import numpy as np

import microbp as bp
from benchmarks import workloads
from benchmarks.timing import Figures, race


def captured() -> Figures:
    """Seconds for a call, with the check and with `frozen=True`."""
    X, Y = workloads.data(10_000, 50, 1)

    def logistic(w: Any) -> Any:
        return workloads.cross_entropy(bp, X @ w, Y)

    problems = {
        "rosenbrock, nothing captured": (workloads.rosenbrock, np.linspace(0, 1, 10)),
        "ode, 200 pairs captured": (workloads.ode, workloads.ODE_PARAMETERS),
        "logistic, 4 MB captured": (logistic, np.full((50, 1), 0.01)),
    }
    figures = {}
    for name, (f, x) in problems.items():
        checked, frozen = (bp.compile(bp.value_and_grad(f), frozen=flag) for flag in (False, True))
        figures[name] = race({"checked": partial(checked, x), "frozen": partial(frozen, x)})
    return figures
