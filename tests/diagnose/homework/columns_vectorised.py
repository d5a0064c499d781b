"""Examples in columns, relu, any depth, with a cost and with every dZ in the result."""

# ruff: noqa: E501

import numpy as np

KEYWORDS = {"style": "columns"}
# ~ odd.forward/sigmoid: KEYWORDS = {"style": "columns", "activation": "relu"}


def homework(parameters, X, Y, lambd):
    L, m = len(parameters) // 2, X.shape[1]
    # ~ fine/float32: L, m = len(parameters) // 2, X.shape[1]; X = np.float32(X); parameters = {k: np.float32(v) for k, v in parameters.items()}
    A, Z = {0: X}, {}
    for n in range(1, L + 1):
        Z[n] = np.dot(parameters[f"W{n}"], A[n - 1]) + parameters[f"b{n}"]
        # ~ odd.forward/no_bias: Z[n] = np.dot(parameters[f"W{n}"], A[n - 1])
        A[n] = np.maximum(0, Z[n])
        # ~ odd.forward/sigmoid: A[n] = 1 / (1 + np.exp(-Z[n]))
        # ~ odd.forward/leaky: A[n] = np.maximum(0.01 * Z[n], Z[n])
    AL = 1 / (1 + np.exp(-Z[L]))
    # ~ softmax_diagonal_only: AL = np.exp(Z[L]) / np.exp(Z[L]).sum(axis=0)
    cost = -np.sum(Y * np.log(AL) + (1 - Y) * np.log(1 - AL)) / m
    # ~ fine/epsilon: cost = -np.sum(Y * np.log(AL + 1e-5) + (1 - Y) * np.log(1 - AL + 1e-5)) / m
    # ~ fine/one_output: cost = np.squeeze(-np.dot(Y, np.log(AL).T) - np.dot(1 - Y, np.log(1 - AL).T)) / m
    # ~ output_slope_missing: cost = np.sum(np.square(AL - Y)) / (2 * m)
    # ~ softmax_diagonal_only: cost = -np.sum(Y * np.log(AL)) / m
    cost += lambd / (2 * m) * sum(np.sum(np.square(parameters[f"W{n}"])) for n in Z)
    # ~ cost_without_ridge: pass

    dZ = -(np.divide(Y, AL) - np.divide(1 - Y, 1 - AL)) * AL * (1 - AL)
    # ~ fine/epsilon: dZ = -(Y / (AL + 1e-5) - (1 - Y) / (1 - AL + 1e-5)) * AL * (1 - AL)
    # ~ output_slope_extra: dZ = (AL - Y) * AL * (1 - AL)
    # ~ output_slope_missing: dZ = AL - Y
    # ~ output_sign: dZ = (np.divide(Y, AL) - np.divide(1 - Y, 1 - AL)) * AL * (1 - AL)
    # ~ labels_shifted: dZ = AL - np.roll(Y, 1, axis=0)
    # ~ softmax_diagonal_only: dZ = -np.divide(Y, AL) * AL * (1 - AL)
    # ~ odd.output_delta/dA: dZ = -(np.divide(Y, AL) - np.divide(1 - Y, 1 - AL))
    grads = {}
    for n in range(L, 0, -1):
        W = parameters[f"W{n}"]
        dW = np.dot(dZ, A[n - 1].T)
        # ~ outer_product_transposed: dW = np.dot(A[n - 1], dZ.T)
        db = np.sum(dZ, axis=1, keepdims=True)
        # ~ bias_summed_over_units: db = np.sum(dZ, axis=0, keepdims=True)
        # ~ bias_summed_over_units/all: db = np.sum(dZ)
        dW, db = dW / m, db / m
        # ~ not_averaged: pass
        # ~ averaged_every_layer: dW, db, dZ = dW / m, db / m, dZ / m
        # ~ odd.averaging/bias: dW = dW / m
        # ~ odd.averaging/wrong_axis: dW, db = dW / A[n - 1].shape[0], db / A[n - 1].shape[0]
        grads |= {f"dW{n}": dW + lambd / m * W, f"db{n}": db, f"dZ{n}": dZ}
        # ~ bias_penalised: grads |= {f"dW{n}": dW + lambd / m * W, f"db{n}": db + lambd / m * parameters[f"b{n}"]}
        # ~ ridge_scale: grads |= {f"dW{n}": dW + 1.5 * lambd / m * W, f"db{n}": db}
        # ~ ridge_missing: grads |= {f"dW{n}": dW, f"db{n}": db}
        if n > 1:
            dA = np.dot(W.T, dZ)
            # ~ transpose_missing: dA = np.dot(W, dZ)
            # ~ updated_before_propagating: W -= 0.0075 * grads[f"dW{n}"]; dA = np.dot(W.T, dZ)
            dZ = dA * (Z[n - 1] > 0)
            # ~ fine/mask_from_a: dZ = dA * np.int64(A[n - 1] > 0)
            # ~ slope_formula_on_z: dZ = dA * Z[n - 1] * (1 - Z[n - 1])
            # ~ slope_missing: dZ = dA
            # ~ slope_of_other_activation: dZ = dA * (1 - np.power(A[n - 1], 2))
            # ~ odd.recursion/mask_on_gradient: dZ = np.maximum(dA, 0)
            # ~ odd.recursion/mask_reversed: dZ = dA * (Z[n - 1] <= 0)
            # ~ odd.recursion/leaky: dZ = dA * np.where(Z[n - 1] > 0, 1, 0.01)
    return cost, grads
