"""CasADi and JAX, each set up for its fastest call."""

from collections.abc import Callable
from typing import Any

import casadi
import jax
import jax.numpy as jnp
import numpy as np

from benchmarks import workloads

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_cpu_enable_async_dispatch", False)


class Buffered:
    """A CasADi SX function behind its buffer interface: `run()` converts and allocates nothing."""

    def __init__(self, symbols: Any, outputs: list[Any], x: np.ndarray) -> None:
        self._function = casadi.Function("f", [symbols], [casadi.densify(y) for y in outputs])
        self._buffer, self._evaluate = self._function.buffer()
        self.x = x.copy()
        self._results = [np.zeros(y.numel()) for y in outputs]
        self._buffer.set_arg(0, memoryview(self.x))
        for i, result in enumerate(self._results):
            self._buffer.set_res(i, memoryview(result))

    def run(self) -> list[np.ndarray]:
        self._evaluate()
        return self._results


def casadi_gradient(f: Callable[[Any], Any], x: np.ndarray) -> Callable[[], Any]:
    symbols = casadi.SX.sym("x", len(x))
    y = f(casadi.vertsplit(symbols))
    return Buffered(symbols, [y, casadi.gradient(y, symbols)], x).run


def casadi_hessian(f: Callable[[Any], Any], x: np.ndarray) -> Callable[[], Any]:
    symbols = casadi.SX.sym("x", len(x))
    return Buffered(symbols, [casadi.hessian(f(casadi.vertsplit(symbols)), symbols)[0]], x).run


def casadi_mlp(params: list[np.ndarray], X: np.ndarray, Y: np.ndarray) -> Callable[[], Any]:
    symbols = [casadi.SX.sym("p", *np.atleast_2d(p).shape) for p in params]
    a = casadi.SX(X)
    for k in range(0, len(params), 2):
        a = a @ symbols[k] + casadi.repmat(symbols[k + 1], len(X))
        a = casadi.fmax(a, 0) if k + 2 < len(params) else a
    y = casadi.sum1(casadi.fmax(1 - (2 * Y - 1) * a, 0)) / len(X)
    joined = casadi.vertcat(*(casadi.vec(s.T) for s in symbols))
    start = np.concatenate([p.ravel() for p in params])
    return Buffered(joined, [y, casadi.gradient(y, joined)], start).run


def jitted(f: Callable[..., Any], *args: Any) -> Callable[[], Any]:
    """`f` compiled, on arguments that are already on the device."""
    compiled, on_device = jax.jit(f), jax.device_put(args)

    def run() -> Any:
        result = compiled(*on_device)
        (result[0] if isinstance(result, tuple) else result).block_until_ready()
        return result

    return run


def jax_ode(unroll: int) -> Callable[[Any], Any]:
    def loss(p: Any) -> Any:
        def step(state: Any, seen: Any) -> Any:
            x, y = workloads.rk4_step(tuple(p), *state)
            return (x, y), (x - seen[0]) ** 2 + (y - seen[1]) ** 2

        return jax.lax.scan(step, workloads.START, np.array(workloads.OBSERVED), unroll=unroll)[
            1
        ].sum()

    return loss


def jax_network(name: str, params: Any, X: Any, Y: Any) -> dict[str, Callable[[], Any]]:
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
        "JAX/rows": jitted(jax.value_and_grad(by_rows), params, X, Y),
        "JAX/columns": jitted(jax.value_and_grad(by_columns), params, X.T.copy(), Y.T.copy()),
    }


def jax_rosenbrock(x: Any) -> Any:
    return jnp.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)
