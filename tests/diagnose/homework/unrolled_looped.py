"""The same exercise carried over from Octave: by columns, with labels from 1, and no cost."""

# ruff: noqa: E501

import numpy as np

KEYWORDS = {"style": "unrolled"}
# ~ labels_shifted: KEYWORDS = {"style": "unrolled", "first_label": 1}
# ~ output_slope_missing: KEYWORDS = {"style": "unrolled", "loss": "squared"}
# ~ softmax_diagonal_only: KEYWORDS = {"style": "unrolled", "output": "softmax"}


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


def sigmoidGradient(z):
    return sigmoid(z) * (1 - sigmoid(z))
    # ~ slope_formula_on_z: return z * (1 - z)
    # ~ slope_missing: return np.ones_like(z)
    # ~ slope_of_other_activation: return 1 - np.tanh(z) ** 2


def homework(p, n, s, K, X, y, L):
    T1 = np.reshape(p[: s * (n + 1)], (s, n + 1), order="F")
    T2 = np.reshape(p[s * (n + 1) :], (K, s + 1), order="F")
    m = X.shape[0]
    G1, G2 = np.zeros(T1.shape), np.zeros(T2.shape)
    # ~ fine/float32: G1, G2 = np.zeros(T1.shape, "f4"), np.zeros(T2.shape, "f4")
    for t in range(m):
        a1 = np.vstack([[1], X[t].reshape(-1, 1)])
        z2 = T1 @ a1
        a2 = np.vstack([[1], sigmoid(z2)])
        # ~ odd.forward/relu: a2 = np.vstack([[1], np.maximum(z2, 0)])
        a3 = sigmoid(T2 @ a2)
        # ~ softmax_diagonal_only: a3 = np.exp(T2 @ a2) / np.exp(T2 @ a2).sum()
        yk = (np.arange(1, K + 1) == y[t]).reshape(-1, 1) * 1
        # ~ labels_shifted: yk = (np.arange(K) == y[t]).reshape(-1, 1) * 1
        d3 = a3 - yk
        # ~ output_slope_extra: d3 = (a3 - yk) * a3 * (1 - a3)
        # ~ output_slope_missing: d3 = a3 - yk
        # ~ output_sign: d3 = yk - a3
        # ~ softmax_diagonal_only: d3 = yk * (a3 - 1)
        d2 = (T2.T @ d3 * sigmoidGradient(np.vstack([[1], z2])))[1:]
        # ~ slope_of_activation: d2 = (T2.T @ d3 * sigmoidGradient(a2))[1:]
        # ~ wrong_column_dropped: d2 = (T2.T @ d3 * sigmoidGradient(np.vstack([[1], z2])))[:-1]
        # ~ wrong_column_dropped/from_a: d2 = (T2.T @ d3 * a2 * (1 - a2))[:-1]
        # ~ transpose_missing: d2 = T2[:, 1:] @ d3 * sigmoidGradient(z2)
        # ~ updated_before_propagating: T2 -= 0.01 * d3 @ a2.T; d2 = (T2.T @ d3)[1:] * sigmoidGradient(z2)
        g1, g2 = d2 @ a1.T, d3 @ a2.T
        # ~ unroll_order/outer_product: g1, g2 = a1 @ d2.T, a2 @ d3.T
        # ~ bias_summed_over_units: g1, g2 = d2 @ a1.T, d3 @ a2.T; g1[:, 0], g2[:, 0] = d2.sum(), d3.sum()
        G1, G2 = G1 + g1, G2 + g2
        # ~ last_example_only: G1, G2 = g1, g2
        # ~ averaged_every_layer: G1, G2 = G1 + g1 / m, G2 + g2
    G1, G2 = G1 / m, G2 / m
    # ~ not_averaged: pass
    for G, T in ((G1, T1), (G2, T2)):
        G[:, 1:] += L / m * T[:, 1:]
        # ~ bias_penalised: G += L / m * T
        # ~ ridge_scale: G[:, 1:] += L / (2 * m) * T[:, 1:]
        # ~ ridge_missing: pass
    return np.hstack([G1.flatten("F"), G2.flatten("F")]).reshape(-1, 1)
    # ~ unroll_order: return np.hstack([G1.flatten(), G2.flatten()])
