"""Any depth, one example at a time, with no cost."""

# ruff: noqa: E501

import numpy as np

KEYWORDS = {}
# ~ output_slope_missing: KEYWORDS = {"loss": "squared"}
# ~ softmax_diagonal_only: KEYWORDS = {"output": "softmax"}
# ~ fine/one_output: KEYWORDS = {"sizes": (2, 1, 1)}
# ~ fine/no_hidden_layer: KEYWORDS = {"sizes": (3, 2)}


def g(z):
    return 1.0 / (1.0 + np.exp(-z))


def homework(Theta, X, Y, lam):
    m, n = len(X), len(Theta)
    Delta = [np.zeros(T.shape) for T in Theta]
    # ~ fine/float32: Delta = [np.zeros(T.shape, np.float32) for T in Theta]
    for t in range(m):
        # ~ odd.averaging/from_1: for t in range(1, m):
        # ~ odd.averaging/stops_short: for t in range(m - 1):
        # ~ odd.averaging/first_only: for t in range(1):
        a, z = [np.append(1, X[t])], [None]
        # ~ odd.layout/bias_last: a, z = [np.append(X[t], 1)], [None]
        for T in Theta:
            z.append(T.dot(a[-1]))
            # ~ odd.forward/no_bias: z.append(T[:, 1:].dot(a[-1][1:]))
            a.append(np.append(1, g(z[-1])))
            # ~ odd.layout/bias_last: a.append(np.append(g(z[-1]), 1))
            # ~ odd.forward/tanh: a.append(np.append(1, np.tanh(z[-1])))
            # ~ odd.forward/squashed_constant: a.append(g(np.append(1, z[-1])))
            # ~ odd.forward/none: a.append(np.append(1, z[-1]))
        h = g(z[-1])
        # ~ softmax_diagonal_only: h = np.exp(z[-1]) / sum(np.exp(z[-1]))
        d = h - Y[t]
        # ~ output_slope_extra: d = (h - Y[t]) * h * (1 - h)
        # ~ output_slope_missing: d = h - Y[t]
        # ~ output_sign: d = Y[t] - h
        # ~ labels_shifted: d = h - np.roll(Y[t], 1)
        # ~ softmax_diagonal_only: d = -Y[t] * (1 - h)
        # ~ odd.output_delta/squared: d = (h - Y[t]) ** 2
        # ~ odd.output_delta/double: d = 2 * (h - Y[t])
        # ~ odd.averaging/first_target: d = h - Y[0]
        for k in range(n - 1, -1, -1):
            # ~ odd.recursion/stops_short: for k in range(n - 1, 0, -1):
            step = np.outer(d, a[k])
            # ~ outer_product_transposed: step = np.outer(a[k], d)
            # ~ outer_product_transposed/weights: step = np.c_[d, np.outer(a[k][1:], d)]
            # ~ bias_summed_over_units: step = np.outer(d, a[k]); step[:, 0] = sum(d)
            # ~ odd.weight_gradient/plus: step = np.add.outer(d, a[k])
            # ~ odd.weight_gradient/next_a: step = np.outer(d, a[k + 1])
            Delta[k] += step
            # ~ last_example_only: Delta[k] = step
            # ~ averaged_every_layer: Delta[k] += step; d = d / m
            if k == 0:
                break
            e = Theta[k].T.dot(d)[1:]
            # ~ odd.layout/bias_last: e = Theta[k].T.dot(d)[:-1]
            # ~ wrong_column_dropped: e = Theta[k].T.dot(d)[:-1]
            # ~ transpose_missing: e = Theta[k][:, 1:].dot(d)
            # ~ updated_before_propagating: Theta[k] -= 0.1 * np.outer(d, a[k]); e = Theta[k].T.dot(d)[1:]
            # ~ odd.recursion/wrong_width: e = sum(Theta[k][j, 1:] * d[j] for j in range(len(z[k])))
            d = e * g(z[k]) * (1 - g(z[k]))
            # ~ slope_of_activation: d = e * g(a[k][1:]) * (1 - g(a[k][1:]))
            # ~ slope_formula_on_z: d = e * z[k] * (1 - z[k])
            # ~ slope_missing: d = e
            # ~ slope_of_other_activation: d = e * (1 - a[k][1:] ** 2)
            # ~ slope_of_other_activation/relu: d = e * (z[k] > 0)
            # ~ odd.recursion/plus: d = e + g(z[k]) * (1 - g(z[k]))
    D = []
    for k in range(n):
        R = Theta[k].copy()
        R[:, 0] = 0
        # ~ odd.layout/bias_last: R[:, -1] = 0
        # ~ bias_penalised: pass
        # ~ ridge_scale: R[:, 0] = 0; R = 2 * R
        # ~ ridge_missing: R = 0
        # ~ odd.ridge/last_column: R[:, -1] = 0
        D.append(Delta[k] / m + lam / m * R)
        # ~ not_averaged: D.append(Delta[k] + lam / m * R)
    return D
    # ~ fine/prints: print(D); X[:] = 0; Y[:] = 9; Theta.clear(); return D
