"""CasADi and JAX, in each of the forms that their experts would try.

A form is a function that builds the peer's program, and returns the call to time.
"""

import contextlib
import tempfile
from collections.abc import Callable
from functools import partial
from typing import Any

import casadi
import jax
import jax.numpy as jnp
import numpy as np

from benchmarks import workloads
from benchmarks.timing import Forms

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_cpu_enable_async_dispatch", False)

FAST_C, PLAIN_C = ("-O3", "-march=native"), ("-O2",)


class Buffered:
    """A CasADi function behind its buffer interface: `run()` converts and allocates nothing.

    With `flags` the system's C compiler builds it. Without, it runs in CasADi's interpreter.
    """

    def __init__(
        self, symbols: Any, outputs: list[Any], x: np.ndarray, flags: tuple[str, ...] = ()
    ) -> None:
        jit = {"jit": True, "jit_cleanup": False, "compiler": "shell"}
        jit["jit_options"] = {"flags": list(flags), "cleanup": False}
        dense = [casadi.densify(y) for y in outputs]
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            self._function = casadi.Function("f", [symbols], dense, jit if flags else {})
        self._buffer, self._evaluate = self._function.buffer()
        self.x = x.copy()
        self._results = [np.zeros(y.numel()) for y in outputs]
        self._buffer.set_arg(0, memoryview(self.x))
        for i, result in enumerate(self._results):
            self._buffer.set_res(i, memoryview(result))

    def run(self) -> list[np.ndarray]:
        self._evaluate()
        return self._results


def _with_gradient(y: Any, symbols: Any) -> list[Any]:
    return [y, casadi.gradient(y, symbols)]


def _hessian(y: Any, symbols: Any) -> list[Any]:
    return [casadi.hessian(y, symbols)[0]]


def _unrolled(f: Any, x: np.ndarray, derive: Any, flags: tuple[str, ...]) -> Callable[[], Any]:
    symbols = casadi.SX.sym("x", len(x))
    return Buffered(symbols, derive(f(casadi.vertsplit(symbols)), symbols), x, flags).run


def _ode_as_loop(x: np.ndarray, derive: Any) -> Callable[[], Any]:
    state, seen, p = (casadi.SX.sym(name, n) for name, n in (("state", 2), ("seen", 2), ("p", 4)))
    after = casadi.vertcat(*workloads.rk4_step(casadi.vertsplit(p), state[0], state[1]))
    step = casadi.Function("step", [state, seen, p], [after, casadi.sumsqr(after - seen)])
    symbols, observed = casadi.MX.sym("p", 4), np.array(workloads.OBSERVED).T
    errors = step.mapaccum(observed.shape[1])(workloads.START, observed, symbols)[1]
    return Buffered(symbols, derive(casadi.sum2(errors), symbols), x, FAST_C).run


def casadi_gradient(f: Any, x: np.ndarray, flags: tuple[str, ...]) -> Forms:
    return {
        "CasADi/interpreted": partial(_unrolled, f, x, _with_gradient, ()),
        f"CasADi/C, unrolled, {' '.join(flags)}": partial(_unrolled, f, x, _with_gradient, flags),
    }


def casadi_ode(x: np.ndarray) -> Forms:
    as_loop = {"CasADi/C, mapaccum": partial(_ode_as_loop, x, _with_gradient)}
    return casadi_gradient(workloads.ode, x, PLAIN_C) | as_loop


def casadi_ode_hessian(x: np.ndarray) -> Forms:
    return {
        "CasADi/interpreted": partial(_unrolled, workloads.ode, x, _hessian, ()),
        "CasADi/C, mapaccum": partial(_ode_as_loop, x, _hessian),
    }


def casadi_mlp(params: list[np.ndarray], X: np.ndarray, Y: np.ndarray) -> Forms:
    start = np.concatenate([p.ravel() for p in params])

    def loss_of(a: Any, y: Any) -> tuple[Any, Any]:
        symbols = [casadi.SX.sym("p", *np.atleast_2d(p).shape) for p in params]
        for k in range(0, len(params), 2):
            a = a @ symbols[k] + casadi.repmat(symbols[k + 1], a.shape[0])
            a = casadi.fmax(a, 0) if k + 2 < len(params) else a
        loss = casadi.sum1(casadi.fmax(1 - (2 * y - 1) * a, 0)) / len(X)
        return loss, casadi.vertcat(*(casadi.vec(s.T) for s in symbols))

    def interpreted() -> Callable[[], Any]:
        loss, joined = loss_of(casadi.SX(X), Y)
        return Buffered(joined, _with_gradient(loss, joined), start).run

    def mapped() -> Callable[[], Any]:
        x, y = casadi.SX.sym("x", X.shape[1]), casadi.SX.sym("y")
        loss, joined = loss_of(x.T, y)
        one = casadi.Function("one", [joined, x, y], _with_gradient(loss, joined))
        symbols = casadi.MX.sym("p", len(start))
        summed = one.map(len(X), [True, False, False], [True, True])
        return Buffered(symbols, list(summed(symbols, X.T, Y.T)), start, FAST_C).run

    return {"CasADi/interpreted": interpreted, "CasADi/C, map": mapped}


def jitted(f: Callable[..., Any], *args: Any) -> Callable[[], Any]:
    """`f` compiled, on arguments that are already on the device."""
    compiled, on_device = jax.jit(f), jax.device_put(args)

    def run() -> Any:
        result = compiled(*on_device)
        (result[0] if isinstance(result, tuple) else result).block_until_ready()
        return result

    return run


def _scanned_ode(unroll: int = 1, checkpoint: bool = False) -> Callable[[Any], Any]:
    def loss(p: Any) -> Any:
        def step(state: Any, seen: Any) -> Any:
            x, y = workloads.rk4_step(tuple(p), *state)
            return (x, y), (x - seen[0]) ** 2 + (y - seen[1]) ** 2

        body = jax.checkpoint(step, prevent_cse=False) if checkpoint else step
        observed = np.array(workloads.OBSERVED)
        return jax.lax.scan(body, workloads.START, observed, unroll=unroll)[1].sum()

    return loss


def _by_forward_mode(f: Any) -> Any:
    return lambda p: jax.jacfwd(lambda p: (f(p),) * 2, has_aux=True)(p)[::-1]


def jax_ode(p: np.ndarray) -> Forms:
    forms = {}
    for unroll in (1, 2):
        loss, checkpointed = _scanned_ode(unroll), _scanned_ode(unroll, checkpoint=True)
        for name, f in {
            "scan": jax.value_and_grad(loss),
            "scan, checkpoint": jax.value_and_grad(checkpointed),
            "scan, jacfwd": _by_forward_mode(loss),
        }.items():
            forms[f"JAX/{name}, unroll {unroll}"] = partial(jitted, f, p)
    return forms


def jax_ode_hessian(p: np.ndarray) -> Forms:
    return {
        "JAX/scan, checkpoint": partial(jitted, jax.hessian(_scanned_ode(checkpoint=True)), p),
        "JAX/scan, jacfwd": partial(jitted, jax.jacfwd(jax.jacfwd(_scanned_ode())), p),
    }


def jax_network(name: str, params: Any, X: Any, Y: Any) -> Forms:
    """The whole batch as matrices, with the examples in rows and in columns."""
    _, activation, loss = workloads.NETWORKS[name]
    h = getattr(jax.nn, activation)

    def by_rows(params: Any, X: Any, Y: Any) -> Any:
        return loss(jax.nn, workloads.last_z(params, X, h), Y) / len(X)

    def by_columns(params: Any, a: Any, Y: Any) -> Any:
        for k in range(0, len(params), 2):
            a = params[k].T @ (h(a) if k else a) + params[k + 1][:, None]
        return loss(jax.nn, a, Y) / Y.shape[1]

    return {
        "JAX/rows": partial(jitted, jax.value_and_grad(by_rows), params, X, Y),
        "JAX/columns": partial(
            jitted, jax.value_and_grad(by_columns), params, X.T.copy(), Y.T.copy()
        ),
    }


def jax_rosenbrock(x: np.ndarray) -> Forms:
    def f(x: Any) -> Any:
        return jnp.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)

    return {"JAX/arrays": partial(jitted, jax.value_and_grad(f), x)}
