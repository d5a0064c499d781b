"""What the check against the plain function adds to the first call, and to later ones."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import microbp as bp
from benchmarks import following, workloads
from benchmarks.timing import Figures, interleaved, race
from microbp.transforms.check import history
from microbp.transforms.check.probe import Probe

X, Y = workloads.data(1_000, 20, 1)


def rectified(params: Any) -> Any:
    """Its program must count the kinks that it meets."""
    return np.mean(np.abs(workloads.last_z(params, X, bp.relu) - Y))


WORKLOADS = following.WORKLOADS | {"relu network": (rectified, workloads.layers(20, 32, 32, 1))}


def _first_call(make: Callable[[], Any], x: Any) -> tuple[float, int]:
    """Its seconds, once the source has been rewritten, and its runs on plain numbers."""
    runs, plain, times = [], Probe._plain, []
    Probe._plain = lambda *args: runs.append(1) or plain(*args)
    try:
        for _ in range(6):
            history.forget()
            runs.clear()
            function, start = make(), time.perf_counter()
            function(x)
            times.append(time.perf_counter() - start)
    finally:
        Probe._plain = plain
    return min(times), len(runs)


def _eager(f: Any, check: bool) -> Any:
    return bp.value_and_grad(f, check=check)


def _compiled(f: Any, check: bool) -> Any:
    return bp.compile(bp.value_and_grad(f), check=check)


def checking() -> Figures:
    figures = {}
    for name, (f, x) in WORKLOADS.items():
        for route, make in {"uncompiled": _eager, "compiled": _compiled}.items():
            first, runs = _first_call(partial(make, f, True), x)
            later = {
                "checked": partial(make(f, True), x),
                "unchecked": partial(make(f, False), x),
            }
            figures[f"{name}, {route}"] = {
                **race(later, rounds=41),
                **interleaved({"plain": partial(f, x)}),
                "first": first,
                "first, unchecked": _first_call(partial(make, f, False), x)[0],
                "runs": runs,
            }
    return figures
