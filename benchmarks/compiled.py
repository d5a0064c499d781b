"""Compiled code beside CasADi, JAX and micrograd."""

import gc
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import casadi
import jax
import micrograd.engine
import micrograd.nn
import numpy as np
from scipy.optimize import least_squares

import microbp as bp
from benchmarks import peers, workloads
from benchmarks.eager import scalar_gradient, scalar_mlp
from benchmarks.timing import Figures, check_agreement, interleaved, race
from benchmarks.workloads import ROW_COUNTS

THURBER = Path(__file__).resolve().parents[2] / "shared" / "data" / "nist" / "Thurber.dat"

# The collector need not look through the peers' modules, which would slow micrograd.
gc.collect()
gc.freeze()


def _gradient_race(f: Any, x: np.ndarray, jax_forms: dict[str, Any]) -> dict[str, float]:
    contenders = {
        "native": partial(bp.compile(bp.value_and_grad(f), backend="native"), x),
        "Python": partial(bp.compile(bp.value_and_grad(f), backend="python"), x),
        "Value": scalar_gradient(bp.Value, f, x),
        "CasADi": peers.casadi_gradient(f, x),
        "micrograd": scalar_gradient(micrograd.engine.Value, f, x),
        **{f"JAX/{k}": peers.jitted(jax.value_and_grad(g), x) for k, g in jax_forms.items()},
    }
    return race(contenders, alone=partial(bp.compile(f, backend="native"), x))


def single() -> Figures:
    p = workloads.ODE_PARAMETERS
    scans = {f"unroll {n}": peers.jax_ode(n) for n in (1, 2, 4)}
    hessians = {
        "native": partial(bp.compile(bp.hessian(workloads.ode), backend="native"), p),
        "CasADi": peers.casadi_hessian(workloads.ode, p),
        "JAX/reverse": peers.jitted(jax.hessian(scans["unroll 1"]), p),
        "JAX/forward": peers.jitted(jax.jacfwd(jax.jacfwd(scans["unroll 1"])), p),
    }
    return {
        "ode": _gradient_race(workloads.ode, p, scans),
        "Rosenbrock": _gradient_race(
            workloads.rosenbrock, np.linspace(-1.2, 1, 10), {"arrays": peers.jax_rosenbrock}
        ),
        "Hessian of ode": race(hessians),
    }


def by_rows(name: str, gradient: bool = True, threads: int = 1) -> Callable[..., Any]:
    _, activation, loss = workloads.NETWORKS[name]

    def example(params: Any, x: Any, y: Any) -> Any:
        return loss(bp, workloads.last_z(params, x, getattr(bp, activation)), y)

    f = bp.value_and_grad(example) if gradient else example
    return bp.compile(f, backend="native", rows=(1, 2), reduce="mean", threads=threads)


def _problem(name: str, count: int) -> tuple[Any, Any, Any]:
    sizes = workloads.NETWORKS[name][0]
    return workloads.layers(*sizes), *workloads.data(count, sizes[0], 1)


def rows() -> Figures:
    figures = {}
    square = np.random.default_rng(0).normal(size=(1000, 1000))
    for name in workloads.NETWORKS:
        step, alone = by_rows(name), by_rows(name, gradient=False)
        for count in ROW_COUNTS:
            args = _problem(name, count)
            contenders = {"native": partial(step, *args), **peers.jax_network(name, *args)}
            extras = {"alone": partial(alone, *args)}
            if (name, count) == ("mlp", 100):
                contenders["CasADi"] = peers.casadi_mlp(*args)
                contenders["micrograd"] = scalar_mlp(micrograd.engine.Value, micrograd.nn)
            if count == ROW_COUNTS[-1]:
                extras["matmul"] = lambda: square @ square
            figures[f"{name}, {count:,} rows"] = race(contenders, 9, **extras)
    return figures


def threads() -> Figures:
    """Beside ours, two matrix products in turn and at once show what the two cores can give."""
    square, pool = np.random.default_rng(0).normal(size=(700, 700)), ThreadPoolExecutor(2)
    control = {
        "BLAS, one thread": lambda: [square @ square for _ in range(2)],
        "BLAS, two": lambda: list(pool.map(np.matmul, [square] * 2, [square] * 2)),
    }
    figures = {}
    for name in workloads.NETWORKS:
        args = _problem(name, 1_000_000)
        contenders = {
            "one thread": partial(by_rows(name, threads=1), *args),
            "two": partial(by_rows(name, threads=2), *args),
        }
        figures[f"{name}, threads"] = race(contenders, 31, **control)
    return figures


def building() -> Figures:
    """From the Python function to the first result. The first, cold build is not counted."""
    p, args = workloads.ODE_PARAMETERS, _problem("mlp", 100)
    gradient = bp.value_and_grad(workloads.ode)
    ode = {
        "native": lambda: bp.compile(gradient, backend="native")(p),
        "Python": lambda: bp.compile(gradient, backend="python")(p),
        "CasADi": lambda: peers.casadi_gradient(workloads.ode, p)(),
        "JAX": lambda: peers.jitted(jax.value_and_grad(peers.jax_ode(1)), p)(),
    }
    mlp = {
        "native": lambda: by_rows("mlp")(*args),
        "CasADi": lambda: peers.casadi_mlp(*args)(),
        "JAX": lambda: peers.jax_network("mlp", *args)["JAX/rows"](),
    }
    hessian = {
        "native": lambda: bp.compile(bp.hessian(workloads.ode), backend="native")(p),
        "CasADi": lambda: peers.casadi_hessian(workloads.ode, p)(),
        "JAX": lambda: peers.jitted(jax.jacfwd(jax.jacfwd(peers.jax_ode(1))), p)(),
    }
    return {
        "building ode": race(ode, 9),
        "building mlp": race(mlp, 5),
        "building the Hessian": race(hessian, 3),
    }


def nist() -> Figures:
    """Thurber's problem through SciPy, from the model's source to the certified parameters."""
    if not THURBER.exists():
        return {}
    y, x = np.loadtxt(THURBER, skiprows=60).T
    start, _, certified = np.loadtxt(THURBER, skiprows=40, max_rows=7, usecols=(2, 3, 4)).T

    def residuals(b: Any) -> Any:
        top = b[0] + b[1] * x + b[2] * x**2 + b[3] * x**3
        return top / (1 + b[4] * x + b[5] * x**2 + b[6] * x**3) - y

    def fit(jacobian: Any) -> Any:
        return least_squares(residuals, start, jacobian, xtol=1e-14, ftol=1e-14, gtol=1e-14).x

    def with_casadi() -> Any:
        b = casadi.SX.sym("b", 7)
        buffered = peers.Buffered(b, [casadi.jacobian(residuals(b), b).T], start)

        def jacobian(b: Any) -> Any:
            buffered.x[:] = b
            return buffered.run()[0].reshape(-1, 7).copy()

        return fit(jacobian)

    contenders = {
        "Tensor": lambda: fit(bp.jacobian(residuals)),
        "native": lambda: fit(bp.compile(bp.jacobian(residuals), backend="native")),
        "CasADi": with_casadi,
        "JAX": lambda: fit(jax.jit(jax.jacfwd(lambda b: residuals(b)))),
    }
    found = {name: run() / certified for name, run in contenders.items()}
    check_agreement({"NIST": np.ones(7), **found}, 1e-6)
    return {"NIST Thurber": interleaved(contenders, 7)}
