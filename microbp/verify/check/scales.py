"""The size of the terms behind each quantity, against which a difference is measured.

Rounding leaves an error in proportion to the terms that were added, not to their sum. At a minimum
a gradient is a sum that cancels, and at a saturated unit 1 − h keeps few digits; measured against
the result alone, correct code would fail at both. So the sizes are carried through the network
beside the numbers. Errors from different weights add as independent ones do, in squares.
"""

import numpy as np

from microbp.textbook import Run, equations
from microbp.textbook.equations import Array, with_constant, without_bias
from microbp.verify.check.comparison import Line, read

_EPSILON = float(np.finfo(float).eps)
_FLOOR = 1e-290  # beneath this, a float64 runs out of digits


@np.errstate(all="ignore")
def sizes_of_z(run: Run) -> dict[int, Array]:
    return _forward(run)[0]


@np.errstate(all="ignore")
def line_scales(run: Run) -> dict[Line, float]:
    """One positive, finite scale for each line of the report."""
    net, L = run.network, len(run.a)
    z, a = _forward(run)
    of_costs, of_squares = equations.scales(run.loss, len(run.X), run.ridge)

    size_of_error = np.hypot(a[L], run.Y)
    error = np.abs(run.a[L] - run.Y) + _EPSILON * size_of_error  # even a perfect fit is rounded
    cost_terms = error * size_of_error if run.loss == "squared" else z[L] + 1
    sizes = {Line("cost", L): of_costs * cost_terms.sum(keepdims=True)}
    delta = size_of_error
    if run.loss == "squared" and net.output == "sigmoid":
        delta = np.hypot(delta * equations.slope(run.z[L], "sigmoid"), error * a[L])

    for layer in range(L - 1, 0, -1):
        theta, next_delta = net.thetas[layer - 1], np.abs(run.delta[layer + 1])
        terms = delta.T @ with_constant(np.abs(run.a[layer]))
        terms += next_delta.T @ with_constant(a[layer])
        penalty = np.abs(equations.ridge_gradient(theta))
        sizes[Line("delta", layer + 1)] = delta
        sizes[Line("gradient", layer)] = of_costs * terms + of_squares * penalty
        if layer > 1:
            size_of_slope = 0.0 if net.activation == "relu" else a[layer]
            slope = equations.slope(run.z[layer], net.activation)
            delta = np.hypot(
                _through(delta, without_bias(theta)) * slope,
                _through(next_delta, without_bias(theta)) * size_of_slope,
            )
    return {line: _largest(size, np.abs(read(run, line))) for line, size in sizes.items()}


def _forward(run: Run) -> tuple[dict[int, Array], dict[int, Array]]:
    net, L = run.network, len(run.a)
    z, a = {}, {1: np.abs(run.X)}
    for layer, theta in enumerate(net.thetas, start=2):
        z[layer] = _through(with_constant(a[layer - 1]), theta.T)
        h = net.output if layer == L else net.activation
        if h == "linear":
            carried = z[layer]
        elif h == "softmax":
            carried = run.a[L] * (1 - run.a[L]) * z[L].max(axis=1, keepdims=True)
        else:
            carried = equations.slope(run.z[layer], h) * z[layer]
        a[layer] = np.hypot(run.a[layer], carried)
    return z, a


def _through(sizes: Array, weights: Array) -> Array:
    return np.sqrt(sizes**2 @ weights**2)


def _largest(*sizes: Array) -> float:
    """A size that overflowed is left out: it would let any error pass."""
    return max(float(size.max(where=np.isfinite(size), initial=_FLOOR)) for size in sizes)
