"""The problems, each written once in plain Python or NumPy for every library that can run it."""

from itertools import pairwise
from typing import Any

import numpy as np

ROW_COUNTS = (100, 1_000, 10_000, 100_000)
STEP = 0.05
START = (1.0, 0.5)
ODE_PARAMETERS = np.array([1.1, 0.9, 1.05, 0.95])


def rk4_step(p: Any, x: Any, y: Any) -> tuple[Any, Any]:
    a, b, c, d = p

    def slopes(x: Any, y: Any) -> tuple[Any, Any]:
        return a * x - b * x * y, d * x * y - c * y

    x1, y1 = slopes(x, y)
    x2, y2 = slopes(x + STEP / 2 * x1, y + STEP / 2 * y1)
    x3, y3 = slopes(x + STEP / 2 * x2, y + STEP / 2 * y2)
    x4, y4 = slopes(x + STEP * x3, y + STEP * y3)
    return x + STEP / 6 * (x1 + 2 * x2 + 2 * x3 + x4), y + STEP / 6 * (y1 + 2 * y2 + 2 * y3 + y4)


def observations(steps: int) -> list[tuple[float, float]]:
    path = [START]
    for _ in range(steps):
        path.append(rk4_step((1.0, 1.0, 1.0, 1.0), *path[-1]))
    return path[1:]


OBSERVED = observations(200)


def ode(p: Any, observed: list[tuple[float, float]] = OBSERVED) -> Any:
    """Lotka–Volterra: 4 parameters, 200 RK4 steps, squared error at every step."""
    p, (x, y), loss = list(p), START, 0.0
    for seen_x, seen_y in observed:
        x, y = rk4_step(p, x, y)
        loss = loss + (x - seen_x) ** 2 + (y - seen_y) ** 2
    return loss


def rosenbrock(x: Any) -> Any:
    return sum(100 * (x[i + 1] - x[i] ** 2) ** 2 + (1 - x[i]) ** 2 for i in range(9))


def layers(*sizes: int) -> list[np.ndarray]:
    """W1, b1, W2, b2, …, for `a @ W + b`."""
    rng = np.random.default_rng(0)
    shapes = [shape for n, k in pairwise(sizes) for shape in ((n, k), (k,))]
    return [rng.uniform(-1, 1, shape) / np.sqrt(shape[0]) for shape in shapes]


def data(rows: int, inputs: int, outputs: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(1)
    return rng.normal(size=(rows, inputs)), rng.integers(0, 2, (rows, outputs)).astype(float)


def last_z(params: Any, a: Any, activation: Any) -> Any:
    for W, b in zip(params[:-2:2], params[1:-2:2], strict=True):
        a = activation(a @ W + b)
    return a @ params[-2] + params[-1]


def hinge(lib: Any, z: Any, y: Any) -> Any:
    return lib.relu(1 - (2 * y - 1) * z).sum()


def cross_entropy(lib: Any, z: Any, y: Any) -> Any:
    return (lib.softplus(z) - y * z).sum()


# By name: the layers' sizes, the hidden activation and the summed loss. `lib` is bp or jax.nn.
NETWORKS = {
    "mlp": ((2, 16, 16, 1), "relu", hinge),
    "7-5-1": ((7, 5, 1), "sigmoid", cross_entropy),
}
