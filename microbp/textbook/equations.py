"""Backpropagation in closed form: one small function per equation.

Layers are numbered from 1 (input) to L (output). Θ⁽ℓ⁾ leads from layer ℓ to ℓ+1, and its column 0
holds the biases. `z`, `a`, `delta` and `y` have one row per example, so a product that the
textbook writes as Θa appears here as `a @ theta.T`.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


# The forward pass


def with_constant(a: Array) -> Array:
    """Put the constant a₀ = 1 before each example's activations."""
    return np.hstack([np.ones((len(a), 1)), a])


def without_bias(theta: Array) -> Array:
    """Θ̃ is Θ without column 0."""
    return theta[:, 1:]


def weighted_input(theta: Array, a: Array) -> Array:
    """z⁽ℓ⁺¹⁾ = Θ⁽ℓ⁾ a⁽ℓ⁾"""
    return with_constant(a) @ theta.T


def sigmoid(z: Array) -> Array:
    """h(z) = 1 / (1 + e⁻ᶻ)"""
    h: Array = 1 / (1 + np.exp(-z))
    return h


def log_softmax(z: Array) -> Array:
    """log a_k = z_k − log Σ exp z, after a shift of z that keeps exp from overflowing."""
    shifted = z - z.max(axis=1, keepdims=True)
    log_a: Array = shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
    return log_a


def activate(z: Array, h: str) -> Array:
    """a = h(z)"""
    match h:
        case "sigmoid":
            return sigmoid(z)
        case "tanh":
            return np.tanh(z)
        case "relu":
            return np.maximum(z, 0.0)
        case "softmax":
            return np.exp(log_softmax(z))
        case _:  # a linear output
            return z.copy()


def slope(z: Array, h: str) -> Array:
    """h′(z) is h(1 − h) for the sigmoid, 1 − h² for tanh, and for relu 1 where z > 0."""
    match h:
        case "sigmoid":
            return sigmoid(z) * (1 - sigmoid(z))
        case "tanh":
            return 1 - activate(z, "tanh") ** 2
        case _:
            return np.where(z > 0, 1.0, 0.0)


def forward(
    thetas: Sequence[Array], X: Array, activation: str, output: str
) -> tuple[dict[int, Array], dict[int, Array]]:
    """Return z and a, by layer number."""
    L = len(thetas) + 1
    z, a = {}, {1: X}
    for layer, theta in enumerate(thetas, start=2):
        z[layer] = weighted_input(theta, a[layer - 1])
        a[layer] = activate(z[layer], output if layer == L else activation)
    return z, a


# The cost


def example_costs(z: Array, y: Array, output: str, loss: str) -> Array:
    """Each example's cost C, from the z of the output layer."""
    if loss == "squared":  # C = ½‖a − y‖²
        terms = (activate(z, output) - y) ** 2 / 2
    elif output == "softmax":  # C = −Σ y log a
        terms = -y * log_softmax(z)
    else:  # C = −Σ [y log a + (1 − y) log(1 − a)], in a form that holds where a rounds to 1
        terms = np.logaddexp(0, z) - y * z
    return np.asarray(terms.sum(axis=1))


def scales(loss: str, m: int, ridge: float) -> tuple[float, float]:
    """The factors of ΣC and of S: in J = (1/m) ΣC + λ/(2m) · S, or in D = (2/m) ΣC + λ · S."""
    if loss == "deviance":
        return 2 / m, ridge
    return 1 / m, ridge / (2 * m)


def squared_weights(thetas: Sequence[Array]) -> float:
    """S is the sum of all squared weights outside column 0, in every matrix."""
    return float(sum((without_bias(theta) ** 2).sum() for theta in thetas))


def objective(costs: Array, thetas: Sequence[Array], ridge: float, loss: str) -> float:
    """J or D, from the examples' costs."""
    of_costs, of_squares = scales(loss, len(costs), ridge)
    return of_costs * float(costs.sum()) + of_squares * squared_weights(thetas)


# The backward pass


def output_delta(z: Array, y: Array, output: str, loss: str) -> Array:
    """δ⁽ᴸ⁾ = a⁽ᴸ⁾ − y, times h′(z⁽ᴸ⁾) for squared error on a sigmoid."""
    error = activate(z, output) - y
    if loss == "squared" and output == "sigmoid":
        return error * slope(z, output)
    return error


def hidden_delta(theta: Array, next_delta: Array, z: Array, h: str) -> Array:
    """δ⁽ℓ⁾ = (Θ̃⁽ℓ⁾ᵀ δ⁽ℓ⁺¹⁾) ⊙ h′(z⁽ℓ⁾)"""
    return (next_delta @ without_bias(theta)) * slope(z, h)


def backward(
    thetas: Sequence[Array], z: dict[int, Array], y: Array, activation: str, output: str, loss: str
) -> dict[int, Array]:
    """Return δ by layer number, from the output layer back to layer 2."""
    L = len(thetas) + 1
    delta = {L: output_delta(z[L], y, output, loss)}
    for layer in range(L - 1, 1, -1):
        delta[layer] = hidden_delta(thetas[layer - 1], delta[layer + 1], z[layer], activation)
    return delta


def weight_gradient(next_delta: Array, a: Array) -> Array:
    """∂C/∂θ_jk⁽ℓ⁾ = δ_j⁽ℓ⁺¹⁾ a_k⁽ℓ⁾, summed over the examples."""
    return next_delta.T @ with_constant(a)


def ridge_gradient(theta: Array) -> Array:
    """∂S/∂θ_jk = 2θ_jk for k > 0. A bias is never penalised."""
    return np.hstack([np.zeros((len(theta), 1)), 2 * without_bias(theta)])


def gradient(theta: Array, next_delta: Array, a: Array, ridge: float, loss: str) -> Array:
    """∂J/∂θ_jk = (1/m) Σ δ_j a_k + (λ/m) θ_jk, or ∂D/∂θ_jk = (2/m) Σ δ_j a_k + 2λ θ_jk."""
    of_costs, of_squares = scales(loss, len(a), ridge)
    return of_costs * weight_gradient(next_delta, a) + of_squares * ridge_gradient(theta)
