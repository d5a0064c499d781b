"""Loops with branches, beside numba and JAX: `python -m benchmarks.simulations [NAME ...]`."""

import json
import re
import subprocess
import sys
from collections.abc import Callable, Iterable
from itertools import cycle
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np

import microbp as bp
from benchmarks.simulation_workloads import SIMULATIONS
from benchmarks.timing import Figures, check_agreement, interleaved, seconds

LONG_RUNS = {"bounce, 1,000,000 steps": ("bounce", 50), "waves, 10,000 steps": ("waves", 5)}
_POINTS = 64


def ours(f: Callable[..., Any], check: bool = False) -> Callable[..., Any]:
    return bp.compile(bp.value_and_grad(f, check=check), threads=1, check=check)


def _moving(function: Callable[..., Any], points: list[Any], others: Any) -> Callable[[], Any]:
    """Each call is at the next point, as under an optimiser."""
    turns = cycle(points)
    return lambda: function(next(turns), *others)


def _check_slope(f: Callable[..., Any], gradient: Any, x: Any, others: Any) -> None:
    way = np.random.default_rng(0).normal(size=x.shape) * abs(x)
    slope = (f(x + 1e-7 * way, *others) - f(x - 1e-7 * way, *others)) / 2e-7
    check_agreement({"differences": slope, "native": np.sum(gradient * way)}, 1e-4)


def measure(name: str) -> dict[str, float]:
    """Seconds for a call and for a build."""
    from benchmarks.suite_workloads import jax  # which sets XLA's flags

    # isort: split
    import numba

    f, (x, *others), rewritten = SIMULATIONS[name]()
    points = list(x * np.random.default_rng(1).uniform(0.97, 1.03, (_POINTS, *x.shape)))
    fast, checked, floor = ours(f), ours(f, check=True), numba.njit(getattr(f, "flat", f))
    first = seconds(lambda: fast(x, *others))
    again = seconds(lambda: ours(f)(x, *others))  # the source has now been rewritten
    first_checked = seconds(lambda: checked(x, *others))
    contenders = {"native": _moving(fast, points, others), "numba": _moving(floor, points, others)}
    for point in points[:3]:
        check_agreement({"numba": floor(point, *others), "native": fast(point, *others)[0]}, 1e-8)
    if rewritten is None:
        _check_slope(floor, fast(x, *others)[1], x, others)
    else:
        built = jax.jit(jax.value_and_grad(rewritten))
        placed = jax.device_put(points), jax.device_put(others)
        contenders["JAX"] = _moving(lambda *args: jax.block_until_ready(built(*args)), *placed)
        for point in points[:3]:
            check_agreement({"JAX": built(point, *others), "native": fast(point, *others)}, 1e-7)
    times = interleaved(contenders, rounds=5)
    return times | {
        "plain": seconds(lambda: f(x, *others)),
        "native build": first - times["native"],
        "check": max(first_checked - again, 0.0),
    }


def simulations(names: Iterable[str] = SIMULATIONS) -> Figures:
    bp.compile(bp.grad(bp.sum))(np.ones(50))  # loading the compiler is no part of a build
    return {name: measure(name) for name in names}


def first_call(name: str, scale: int) -> dict[str, float]:
    """Its seconds, and the most memory that the whole process has held."""
    f, args, _ = SIMULATIONS[name](scale)
    time = seconds(lambda: ours(f)(*args))
    peak = re.search(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())
    return {"first call": time, "memory": 1024 * int(peak[1])}


def long_runs() -> Figures:
    """Each in a new process."""
    code = "import json, benchmarks.simulations as s; print(json.dumps(s.first_call{!r}))"
    return {
        title: json.loads(subprocess.check_output([sys.executable, "-c", code.format(run)]))
        for title, run in LONG_RUNS.items()
    }


def main(names: list[str]) -> None:
    if unknown := [name for name in names if name not in SIMULATIONS]:
        sys.exit(f"there is no simulation {unknown[0]!r}; choose from {', '.join(SIMULATIONS)}")
    figures = []
    print("simulation   call, µs  ours/numba  JAX/ours  build, s  check, s")
    for name in names or SIMULATIONS:
        figures.append(x := simulations([name])[name])
        print(
            f"{name:10} {1e6 * x['native']:10.0f} {x['native'] / x['numba']:11.2f} "
            f"{x.get('JAX', np.nan) / x['native']:9.2f} {x['native build']:9.2f} {x['check']:9.2f}",
            flush=True,
        )
    over_numba = geometric_mean(x["native"] / x["numba"] for x in figures)
    print(f"geometric mean of ours/numba: {over_numba:.2f}")
    if ratios := [x["JAX"] / x["native"] for x in figures if "JAX" in x]:
        print(f"geometric mean of JAX/ours: {geometric_mean(ratios):.2f}")


if __name__ == "__main__":
    main(sys.argv[1:])
