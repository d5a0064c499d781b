"""What following plain code costs: beside bare nodes, at the first call, and as an array fills."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import microbp as bp
from benchmarks.timing import Figures, interleaved, race

rng = np.random.default_rng(0)
X, Y = rng.normal(size=(20, 5)), rng.normal(size=20)


def predation(p: Any) -> Any:
    a, b, c, d = p
    hare, lynx, cost = 1.0, 0.5, 0.0
    for _ in range(300):
        hare, lynx = hare + 0.01 * hare * (a - b * lynx), lynx + 0.01 * lynx * (d * hare - c)
        cost += (hare - 1) ** 2
    return cost


def swing(angle: Any, speed: Any, pull: Any) -> Any:
    return speed, -pull * np.sin(angle)


def pendulum(pull: Any) -> Any:
    angle, speed = 1.0, 0.0
    for _ in range(200):
        turn, gain = swing(angle, speed, pull)
        angle, speed = angle + 0.01 * turn, speed + 0.01 * gain
    return angle


def network(p: Any) -> Any:
    return np.mean((np.tanh(X @ p["W"] + p["b"]) @ p["v"] - Y) ** 2)


def rosenbrock(x: Any) -> Any:
    return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


WORKLOADS = {
    "scalar loop": (predation, np.array([1.0, 0.5, 0.8, 0.3])),
    "scalar loop with calls": (pendulum, 2.0),
    "small network": (network, {"W": rng.normal(size=(5, 4)), "b": np.zeros(4), "v": np.ones(4)}),
    "slices": (rosenbrock, np.full(10, 0.5)),
}


def _bare(run: Any) -> Any:
    """The same call, with the function run on the nodes as it is."""

    def bare() -> Any:
        following, bp.follow.run = bp.follow.run, lambda f, args, named, *_: f(*args, **named)
        try:
            return run()
        finally:
            bp.follow.run = following

    return bare


def _flat_gradient(gradient: Any, x: Any) -> Any:
    found = gradient(x)
    return list(found.values()) if isinstance(found, dict) else found


def fill(x: Any, n: int) -> Any:
    out = np.ones(n)
    for k in range(1, n):
        out[k] = x[0] * out[k - 1] + x[1]
    return out.sum()


_HELPER = """
def helper_{k}(x, steps=3):
    out = np.zeros(steps)
    for k in range(steps):
        out[k] = math.exp(-k * x[0]) + np.sum(x**2)
    return out.sum()
"""
_FIRST_CALL = """
def f(x):
    return helper_0(x) + helper_100(x) + helper_199(x)

gradient, times = bp.grad(f), []
for _ in range(2):
    start = time.perf_counter()
    gradient(np.ones(3))
    times.append(time.perf_counter() - start)
print(times[0] - times[1])
"""


def first_call() -> float:
    """The seconds that the first call adds in a new process, for a file of 1,200 lines."""
    helpers = "".join(_HELPER.format(k=k) for k in range(200))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.py")
        path.write_text(f"import math, time, numpy as np, microbp as bp\n{helpers}{_FIRST_CALL}")
        runs = [float(subprocess.check_output([sys.executable, path])) for _ in range(5)]
    return float(np.median(runs))


def following() -> Figures:
    figures: Figures = {}
    for name, (f, x) in WORKLOADS.items():
        run = partial(_flat_gradient, bp.grad(f), x)
        figures[name] = race({"followed": run, "bare nodes": _bare(run)})
    fills = {str(n): partial(bp.grad(fill), np.array([0.5, 1.0]), n) for n in (1000, 10000, 100000)}
    figures["filling, by entries"] = interleaved(fills, rounds=3)
    figures["first call"] = {"added": first_call()}
    return figures
