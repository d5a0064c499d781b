"""How time and memory grow from a job of size n to one of 10n. Linear growth gives 10."""

from functools import partial
from typing import Any

import numpy as np

import microbp as bp
from benchmarks import workloads
from benchmarks.timing import Figures, check_agreement, interleaved, peak_bytes


def chain(n: int) -> Any:
    y = x = bp.Value(1.0)
    for _ in range(n):
        y = y * 0.99999
    y.backward()
    return x.grad, 0.99999**n


def wide_sum(n: int) -> Any:
    leaves = [bp.Value(i) for i in range(n)]
    bp.sum([x * x for x in leaves]).backward()
    return leaves[-1].grad, 2 * (n - 1)


def elements(n: int) -> Any:
    x = bp.Tensor(np.arange(n))
    sum(x[i] * 3 for i in range(n)).backward()
    return x.grad.sum(), 3 * n


def build_loop(n: int) -> Any:
    f = partial(workloads.ode, observed=workloads.observations(n))
    p = workloads.ODE_PARAMETERS
    return bp.compile(bp.value_and_grad(f), backend="native")(p)[0], f(p)


def build_irregular(n: int) -> Any:
    """A program with no repeats to roll up."""
    choices = np.random.default_rng(0).integers(0, 3, n).tolist()

    def f(x: Any) -> Any:
        y = x
        for choice in choices:
            y = np.sin(y) + x if choice == 0 else y * x if choice == 1 else 1 - y
        return y

    return bp.compile(bp.value_and_grad(f), backend="native")(0.5)[0], f(0.5)


JOBS = {
    "a chain of n Values": (chain, 50_000),
    "a sum of n Values": (wide_sum, 20_000),
    "a Tensor's n elements, one by one": (elements, 20_000),
    "building `ode` with n steps": (build_loop, 200),
    "building n steps that never repeat": (build_irregular, 4_000),
}


def scaling() -> Figures:
    figures = {}
    for name, (job, n) in JOBS.items():
        runs = {"n": partial(job, n), "10n": partial(job, 10 * n)}
        for run in runs.values():
            check_agreement(dict(zip(("the job", "its exact answer"), run(), strict=True)))
        memory = {f"bytes {size}": peak_bytes(run) for size, run in runs.items()}
        figures[f"growth: {name}"] = {"size": n, **interleaved(runs, 3), **memory}
    return figures
