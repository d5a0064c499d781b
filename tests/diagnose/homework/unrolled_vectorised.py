"""The machine learning course's fourth exercise: by rows, with labels from 0."""

# ruff: noqa: E501

import numpy as np

KEYWORDS = {"style": "unrolled"}
# ~ labels_shifted: KEYWORDS = {"style": "unrolled", "first_label": 0}
# ~ labels_shifted/crash: KEYWORDS = {"style": "unrolled", "first_label": 1}
# ~ fine/digits: KEYWORDS = {"style": "unrolled", "sizes": (400, 25, 10)}


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


def homework(nn_params, input_layer_size, hidden_layer_size, num_labels, X, y, lambda_=0.0):
    cut = hidden_layer_size * (input_layer_size + 1)
    # ~ fine/float32: cut = hidden_layer_size * (input_layer_size + 1); nn_params = np.float32(nn_params)
    Theta1 = nn_params[:cut].reshape(hidden_layer_size, input_layer_size + 1)
    Theta2 = nn_params[cut:].reshape(num_labels, hidden_layer_size + 1)
    m = y.size
    a1 = np.insert(X, 0, 1, axis=1).astype(nn_params.dtype)
    z2 = a1 @ Theta1.T
    # ~ odd.forward/no_bias: z2 = X @ Theta1[:, 1:].T
    a2 = np.insert(sigmoid(z2), 0, 1, axis=1)
    h = sigmoid(a2 @ Theta2.T)
    # ~ softmax_diagonal_only: h = np.exp(a2 @ Theta2.T); h /= h.sum(axis=1, keepdims=True)
    Y = np.eye(num_labels, dtype=h.dtype)[y]
    # ~ fine/from_1: Y = np.eye(num_labels)[y - 1]
    # ~ fine/counts_classes: Y = (y[:, None] == np.unique(y)) * 1.0
    # ~ labels_shifted: Y = np.eye(num_labels)[y - 1]
    # ~ labels_shifted/crash: Y = np.eye(num_labels)[y]
    # ~ labels_shifted/plus: Y = np.eye(num_labels)[y + 1]

    J = np.sum(-Y * np.log(h) - (1 - Y) * np.log(1 - h)) / m
    # ~ fine/epsilon: J = np.sum(-Y * np.log(h + 1e-8) - (1 - Y) * np.log(1 - h + 1e-8)) / m
    # ~ output_slope_missing: J = np.sum((h - Y) ** 2) / 2 / m
    # ~ softmax_diagonal_only: J = np.sum(-Y * np.log(h)) / m
    J += lambda_ / (2 * m) * (np.sum(Theta1[:, 1:] ** 2) + np.sum(Theta2[:, 1:] ** 2))
    # ~ cost_without_ridge: pass
    # ~ odd.cost/skips_first: J += lambda_ / (2 * m) * np.sum(Theta2[:, 1:] ** 2)

    d3 = h - Y
    # ~ output_slope_extra: d3 = (h - Y) * h * (1 - h)
    # ~ output_slope_missing: d3 = h - Y
    # ~ output_sign: d3 = Y - h
    # ~ softmax_diagonal_only: d3 = (-Y / h) * h * (1 - h)
    # ~ odd.output_delta/labels: d3 = h - y[:, None]
    back = d3 @ Theta2[:, 1:]
    # ~ wrong_column_dropped: back = d3 @ Theta2[:, :-1]
    # ~ transpose_missing: back = d3 @ Theta2[:, 1:].T
    # ~ updated_before_propagating: back = d3 @ (Theta2 - 3 * d3.T @ a2 / m)[:, 1:]
    d2 = back * sigmoid(z2) * (1 - sigmoid(z2))
    # ~ slope_of_activation: d2 = back * sigmoid(a2[:, 1:]) * (1 - sigmoid(a2[:, 1:]))
    # ~ slope_formula_on_z: d2 = back * z2 * (1 - z2)
    # ~ slope_missing: d2 = back
    # ~ slope_of_other_activation: d2 = back / np.cosh(z2) ** 2
    # ~ odd.recursion/one_minus_a: d2 = back * (1 - sigmoid(z2))
    D1, D2 = d2.T @ a1, d3.T @ a2
    # ~ bias_summed_over_units: D1, D2 = d2.T @ a1, d3.T @ a2; D1[:, 0], D2[:, 0] = d2.sum(1), d3.sum(1)
    # ~ odd.weight_gradient/z: D1, D2 = d2.T @ a1, d3.T @ np.insert(z2, 0, 1, axis=1)
    Theta1_grad, Theta2_grad = D1 / m, D2 / m
    # ~ not_averaged: Theta1_grad, Theta2_grad = D1, D2
    # ~ averaged_every_layer: Theta1_grad, Theta2_grad = D1 / m / m, D2 / m
    # ~ odd.averaging/twice: Theta1_grad, Theta2_grad = D1 / m / m, D2 / m / m
    for grad, Theta in ((Theta1_grad, Theta1), (Theta2_grad, Theta2)):
        grad[:, 1:] += lambda_ / m * Theta[:, 1:]
        # ~ bias_penalised: grad += lambda_ / m * Theta
        # ~ ridge_scale: grad[:, 1:] += 2 * lambda_ / m * Theta[:, 1:]
        # ~ ridge_missing: pass
    return J, np.concatenate([Theta1_grad.ravel(), Theta2_grad.ravel()])
    # ~ unroll_order: return J, np.concatenate([Theta1_grad.ravel("F"), Theta2_grad.ravel("F")])
    # ~ unroll_order/one: return J, np.concatenate([Theta1_grad.ravel(), Theta2_grad.T.ravel()])
    # ~ odd.layout/backwards: return J, np.concatenate([Theta2_grad.ravel(), Theta1_grad.ravel()])
    # ~ fine/list: return J, [*Theta1_grad.flat, *Theta2_grad.flat]
