"""Examples in columns, one hidden layer of tanh, one example at a time, and no cost."""

# ruff: noqa: E501

import numpy as np

KEYWORDS = {"style": "columns", "sizes": (2, 4, 3)}
# ~ output_slope_missing: KEYWORDS = {"style": "columns", "sizes": (2, 4, 3), "loss": "squared"}
# ~ softmax_diagonal_only: KEYWORDS = {"style": "columns", "output": "softmax"}
# ~ fine/no_sizes: KEYWORDS = {"style": "columns"}
# ~ fine/one_output: KEYWORDS = {"style": "columns", "sizes": (2, 4, 1)}


def homework(parameters, X, Y, lambd=0):
    W1, b1, W2, b2 = (parameters[key] for key in ("W1", "b1", "W2", "b2"))
    m = Y.shape[1]
    dW1 = db1 = dW2 = db2 = 0
    for i in range(m):
        x, y = X[:, [i]], Y[:, [i]]
        Z1 = W1 @ x + b1
        A1 = np.tanh(Z1)
        A2 = 1 / (1 + np.exp(-(W2 @ A1 + b2)))
        # ~ softmax_diagonal_only: A2 = np.exp(W2 @ A1 + b2); A2 /= A2.sum()
        # ~ odd.forward/no_bias: A2 = 1 / (1 + np.exp(-(W2 @ A1)))
        dZ2 = A2 - y
        # ~ output_slope_extra: dZ2 = (A2 - y) * A2 * (1 - A2)
        # ~ output_slope_missing: dZ2 = A2 - y
        # ~ output_sign: dZ2 = y - A2
        # ~ labels_shifted: dZ2 = A2 - np.vstack([y[1:], [[0]]])
        # ~ softmax_diagonal_only: dZ2 = -y * (1 - A2)
        dA1 = W2.T @ dZ2
        # ~ transpose_missing: dA1 = W2 @ dZ2
        # ~ updated_before_propagating: W2 -= 1.2 * dZ2 @ A1.T; dA1 = W2.T @ dZ2
        dZ1 = dA1 * (1 - A1**2)
        # ~ slope_of_activation: dZ1 = dA1 * (1 - np.tanh(A1) ** 2)
        # ~ slope_formula_on_z: dZ1 = dA1 * (1 - Z1**2)
        # ~ slope_missing: dZ1 = dA1
        # ~ slope_of_other_activation: dZ1 = dA1 * A1 * (1 - A1)
        # ~ averaged_every_layer: dZ1 = dA1 * (1 - A1**2) / m
        # ~ odd.recursion/no_square: dZ1 = dA1 * (1 - A1)
        w1, w2, c1, c2 = dZ1 @ x.T, dZ2 @ A1.T, dZ1, dZ2
        # ~ outer_product_transposed: w1, w2, c1, c2 = x @ dZ1.T, A1 @ dZ2.T, dZ1, dZ2
        # ~ bias_summed_over_units: w1, w2, c1, c2 = dZ1 @ x.T, dZ2 @ A1.T, dZ1.sum(0), dZ2.sum(0)
        dW1, db1, dW2, db2 = dW1 + w1, db1 + c1, dW2 + w2, db2 + c2
        # ~ last_example_only: dW1, db1, dW2, db2 = w1, c1, w2, c2
    dW1, db1, dW2, db2 = dW1 / m, db1 / m, dW2 / m, db2 / m
    # ~ not_averaged: pass
    dW1, dW2 = dW1 + lambd / m * W1, dW2 + lambd / m * W2
    # ~ bias_penalised: dW1, db1, dW2, db2 = dW1 + lambd / m * W1, db1 + lambd / m * b1, dW2 + lambd / m * W2, db2 + lambd / m * b2
    # ~ ridge_scale: dW1, dW2 = dW1 + lambd / m / m * W1, dW2 + lambd / m / m * W2
    # ~ ridge_missing: pass
    return {"dW1": dW1, "db1": db1, "dW2": dW2, "db2": db2}
