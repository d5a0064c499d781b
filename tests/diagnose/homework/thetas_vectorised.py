"""Any depth, all examples at once, with a cost."""

# ruff: noqa: E501

import numpy as np

KEYWORDS = {}
# ~ output_slope_missing: KEYWORDS = {"loss": "squared"}
# ~ odd.forward/tanh: KEYWORDS = {"activation": "sigmoid"}


def sigmoid(z):
    return 1 / (1 + np.exp(-z))
    # ~ odd.forward/sign: return 1 / (1 + np.exp(z))


def sigmoid_gradient(z):
    return sigmoid(z) * (1 - sigmoid(z))
    # ~ slope_formula_on_z: return z * (1 - z)
    # ~ slope_of_other_activation: return 1 - np.tanh(z) ** 2
    # ~ odd.recursion/plus: return sigmoid(z) * (1 + sigmoid(z))
    # ~ odd.recursion/no_bracket: return sigmoid(z) * 1 - sigmoid(z) ** 3
    # ~ odd.recursion/activation: return sigmoid(z)


def homework(thetas, X, Y, ridge):
    m = X.shape[0]
    # ~ fine/float32: m = len(X); thetas = [t.astype("f4") for t in thetas]; X, Y = X.astype("f4"), Y.astype("f4")
    ones = np.ones((m, 1), X.dtype)
    # ~ odd.forward/zeros: ones = np.zeros((m, 1))
    A, Z = [], [None]
    a = X
    # ~ odd.forward/scaled: a = X / 255
    for theta in thetas:
        A.append(np.hstack([ones, a]))
        Z.append(A[-1] @ theta.T)
        # ~ odd.forward/no_bias: Z.append(a @ theta[:, 1:].T)
        # ~ odd.forward/top_bias: Z.append(a @ theta[:, 1:].T + theta[:, 0] * (theta is not thetas[-1]))
        a = sigmoid(Z[-1])
        # ~ odd.forward/tanh: a = np.tanh(Z[-1]) if theta is not thetas[-1] else sigmoid(Z[-1])
        # ~ odd.forward/softplus: a = np.log1p(np.exp(Z[-1])) if theta is not thetas[-1] else sigmoid(Z[-1])
        # ~ odd.forward/steep: a = sigmoid(2 * Z[-1])
        # ~ softmax_diagonal_only: a = np.exp(Z[-1]) / np.exp(Z[-1]).sum(1, keepdims=True) if theta is thetas[-1] else sigmoid(Z[-1])

    J = -np.sum(Y * np.log(a) + (1 - Y) * np.log(1 - a)) / m
    # ~ fine/epsilon: J = -np.sum(Y * np.log(a + 1e-5) + (1 - Y) * np.log(1 - a + 1e-5)) / m
    # ~ fine/deviance: J = -2 * np.sum(Y * np.log(a) + (1 - Y) * np.log(1 - a)) / m
    # ~ fine/sum: J = -np.sum(Y * np.log(a) + (1 - Y) * np.log(1 - a))
    # ~ fine/squared: J = np.sum((a - Y) ** 2) / (2 * m)
    # ~ fine/mse: J = np.mean((a - Y) ** 2)
    # ~ output_slope_missing: J = np.sum((a - Y) ** 2) / (2 * m)
    # ~ softmax_diagonal_only: J = -np.sum(Y * np.log(a)) / m
    # ~ odd.cost/bracket: J = np.sum(-Y * np.log(a) + (1 - Y) * np.log(1 - a)) / m
    # ~ odd.cost/log_a: J = -np.sum(Y * np.log(a) + (1 - Y) * np.log(a)) / m
    # ~ odd.cost/half_missing: J = -np.sum(Y * np.log(a)) / m
    # ~ odd.cost/no_mean: J = -np.sum(Y * np.log(a) + (1 - Y) * np.log(1 - a))
    J += ridge / (2 * m) * sum(np.sum(t[:, 1:] ** 2) for t in thetas)
    # ~ fine/deviance: J += ridge * sum(np.sum(t[:, 1:] ** 2) for t in thetas)
    # ~ fine/sum: J += ridge / 2 * sum(np.sum(t[:, 1:] ** 2) for t in thetas)
    # ~ cost_without_ridge: pass
    # ~ odd.cost/biases: J += ridge / (2 * m) * sum(np.sum(t**2) for t in thetas)
    # ~ odd.cost/doubled: J = 2 * J + ridge / m * sum(np.sum(t[:, 1:] ** 2) for t in thetas)
    # ~ odd.cost/no_half: J += ridge / m * sum(np.sum(t[:, 1:] ** 2) for t in thetas)

    delta = a - Y
    # ~ fine/epsilon: delta = ((1 - Y) / (1 - a + 1e-7) - Y / (a + 1e-7)) * a * (1 - a)
    # ~ fine/deviance: delta = 2 * (a - Y)
    # ~ fine/squared: delta = (a - Y) * a * (1 - a)
    # ~ fine/mse: delta = 2 * (a - Y) * a * (1 - a) / Y.shape[1]
    # ~ output_slope_extra: delta = (a - Y) * a * (1 - a)
    # ~ output_slope_extra/shared: delta = (a - Y) * sigmoid(Z[-1]) * sigmoid(-Z[-1])
    # ~ output_slope_missing: delta = a - Y
    # ~ output_sign: delta = Y - a
    # ~ labels_shifted: delta = a - np.eye(Y.shape[1])[Y.argmax(axis=1) - 1]
    # ~ softmax_diagonal_only: delta = -Y / a * a * (1 - a)
    # ~ odd.output_delta/z: delta = Z[-1] - Y
    # ~ odd.output_delta/plus: delta = a + Y
    # ~ odd.output_delta/abs: delta = np.abs(a - Y)
    # ~ odd.output_delta/triple: delta = 3 * (a - Y)
    # ~ odd.output_delta/rounded: delta = np.round(a) - Y + 0.1
    grads = [None] * len(thetas)
    for i in reversed(range(len(thetas))):
        total = delta.T @ A[i]
        # ~ outer_product_transposed: total = A[i].T @ delta
        # ~ bias_summed_over_units: total = delta.T @ A[i]; total[:, 0] = delta.sum(axis=1)
        # ~ bias_summed_over_units/all: total = delta.T @ A[i]; total[:, 0] = delta.sum()
        # ~ odd.weight_gradient/z: total = delta.T @ (np.hstack([ones, Z[i]]) if i else A[0])
        # ~ odd.weight_gradient/squared: total = delta.T @ A[i] ** 2
        # ~ odd.weight_gradient/no_bias: total = delta.T @ A[i]; total[:, 0] = 0
        # ~ odd.weight_gradient/squashed: total = delta.T @ sigmoid(A[i])
        # ~ odd.weight_gradient/bias_last: total = delta.T @ np.roll(A[i], -1, axis=1)
        # ~ odd.weight_gradient/abs: total = np.abs(delta.T @ A[i])
        grads[i] = total / m
        # ~ fine/sum: grads[i] = total
        # ~ not_averaged: grads[i] = total
        # ~ not_averaged/ridge_too: grads[i] = total
        # ~ averaged_every_layer: delta = delta / m; grads[i] = total / m
        # ~ odd.averaging/m_minus_1: grads[i] = total / (m - 1)
        # ~ odd.averaging/m_plus_1: grads[i] = total / (m + 1)
        # ~ odd.averaging/features: grads[i] = total / X.shape[1]
        # ~ odd.averaging/twice: grads[i] = total / m / m
        # ~ odd.averaging/fixed: grads[i] = total / 5000
        # ~ odd.averaging/root: grads[i] = total / np.sqrt(m)
        # ~ odd.averaging/width: grads[i] = total / A[i].shape[1]
        grads[i][:, 1:] += ridge / m * thetas[i][:, 1:]
        # ~ fine/deviance: grads[i][:, 1:] += 2 * ridge * thetas[i][:, 1:]
        # ~ fine/sum: grads[i][:, 1:] += ridge * thetas[i][:, 1:]
        # ~ not_averaged/ridge_too: grads[i][:, 1:] += ridge * thetas[i][:, 1:]
        # ~ bias_penalised: grads[i] += ridge / m * thetas[i]
        # ~ ridge_scale/half: grads[i][:, 1:] += ridge / (2 * m) * thetas[i][:, 1:]
        # ~ ridge_scale/minus: grads[i][:, 1:] -= 3 * ridge / m * thetas[i][:, 1:]
        # ~ ridge_missing: pass
        # ~ odd.ridge/squared: grads[i][:, 1:] += ridge / m * thetas[i][:, 1:] ** 2
        # ~ odd.ridge/no_lambda: grads[i][:, 1:] += 1 / m * thetas[i][:, 1:]
        # ~ odd.ridge/lasso: grads[i][:, 1:] += ridge / m * np.sign(thetas[i][:, 1:])
        # ~ odd.ridge/rows: grads[i][1:] += ridge / m * thetas[i][1:]
        # ~ odd.ridge/skips_first: grads[i][:, 1:] += (i > 0) * ridge / m * thetas[i][:, 1:]
        # ~ odd.ridge/lambda_squared: grads[i][:, 1:] += ridge**2 / m * thetas[i][:, 1:]
        if i > 0:
            back = delta @ thetas[i][:, 1:]
            # ~ wrong_column_dropped: back = delta @ thetas[i][:, :-1]
            # ~ transpose_missing: back = delta @ thetas[i][:, 1:].T
            # ~ updated_before_propagating: thetas[i] -= 0.5 * grads[i]; back = delta @ thetas[i][:, 1:]
            # ~ updated_before_propagating/tiny: back = delta @ (thetas[i] - 1e-6 * grads[i])[:, 1:]
            # ~ odd.recursion/abs: back = delta @ np.abs(thetas[i][:, 1:])
            # ~ odd.recursion/minus: back = -delta @ thetas[i][:, 1:]
            # ~ odd.recursion/other_theta: back = delta @ thetas[i - 1][:, 1:]
            # ~ odd.recursion/sum: back = delta.sum(axis=1, keepdims=True)
            delta = back * sigmoid_gradient(Z[i])
            # ~ slope_of_activation: delta = back * sigmoid_gradient(A[i][:, 1:])
            # ~ slope_missing: delta = back
            # ~ odd.recursion/other_z: delta = back * sigmoid_gradient(Z[i + 1])
    return J, grads
    # ~ odd.layout/backwards: return J, grads[::-1]
    # ~ fine/cost_last: return tuple(grads), np.array([[J]])
