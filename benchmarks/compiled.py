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
from benchmarks.timing import Figures, Forms, build_and_race, check_agreement, interleaved, race
from benchmarks.workloads import ROW_COUNTS

THURBER = Path(__file__).resolve().parents[2] / "shared" / "data" / "nist" / "Thurber.dat"

# The collector need not look through the peers' modules, which would slow micrograd.
gc.collect()
gc.freeze()


def _compiled(f: Any, x: np.ndarray, backend: str = "native") -> Callable[[], Any]:
    return partial(bp.compile(f, backend=backend), x)


def _warm_up() -> None:
    """Loading a library is no part of a build."""
    _compiled(bp.grad(np.sin), 1.0)()
    peers.jitted(jax.grad(jax.numpy.sin), 1.0)()


def _gradient_race(f: Any, x: np.ndarray, of_peers: Forms) -> dict[str, Any]:
    forms = {
        "native": partial(_compiled, bp.value_and_grad(f), x),
        "Python": partial(_compiled, bp.value_and_grad(f), x, "python"),
        "Value": partial(scalar_gradient, bp.Value, f, x),
        "micrograd": partial(scalar_gradient, micrograd.engine.Value, f, x),
    }
    return build_and_race(forms | of_peers)


def single() -> Figures:
    _warm_up()
    p, x = workloads.ODE_PARAMETERS, np.linspace(-1.2, 1, 10)
    rosenbrock = peers.casadi_gradient(workloads.rosenbrock, x, peers.FAST_C)
    hessians = {"native": partial(_compiled, bp.hessian(workloads.ode), p)}
    return {
        "ode": _gradient_race(workloads.ode, p, peers.casadi_ode(p) | peers.jax_ode(p)),
        "Rosenbrock": _gradient_race(workloads.rosenbrock, x, rosenbrock | peers.jax_rosenbrock(x)),
        "Hessian of ode": build_and_race(
            hessians | peers.casadi_ode_hessian(p) | peers.jax_ode_hessian(p)
        ),
    }


def by_rows(name: str, threads: int = 1) -> Callable[..., Any]:
    _, activation, loss = workloads.NETWORKS[name]

    def example(params: Any, x: Any, y: Any) -> Any:
        return loss(bp, workloads.last_z(params, x, getattr(bp, activation)), y)

    f = bp.value_and_grad(example)
    return bp.compile(f, backend="native", rows=(1, 2), reduce="mean", threads=threads)


def _problem(name: str, count: int) -> tuple[Any, Any, Any]:
    sizes = workloads.NETWORKS[name][0]
    return workloads.layers(*sizes), *workloads.data(count, sizes[0], 1)


def _step(name: str, args: tuple[Any, ...]) -> Callable[[], Any]:
    return partial(by_rows(name), *args)


def rows() -> Figures:
    _warm_up()
    figures = {}
    for name in workloads.NETWORKS:
        for count in ROW_COUNTS:
            args = _problem(name, count)
            forms = {"native": partial(_step, name, args), **peers.jax_network(name, *args)}
            if (name, count) == ("mlp", 100):
                forms |= peers.casadi_mlp(*args)
                forms["micrograd"] = partial(scalar_mlp, micrograd.engine.Value, micrograd.nn)
            figures[f"{name}, {count:,} rows"] = build_and_race(forms, 7)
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
