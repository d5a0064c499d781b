"""One example as a column, with the quadratic cost and no cost returned."""

# ruff: noqa: E501

import numpy as np

KEYWORDS = {"style": "nielsen"}
# ~ output_slope_extra: KEYWORDS = {"style": "nielsen", "loss": "cross_entropy"}
# ~ softmax_diagonal_only: KEYWORDS = {"style": "nielsen", "output": "softmax"}


def logistic(z):
    return 1.0 / (1.0 + np.exp(-z))


def logistic_slope(z):
    return logistic(z) * logistic(-z)


def homework(biases, weights, x, y):
    outs, sums = [x], []
    # ~ fine/float32: outs, sums = [np.float32(x)], []; weights = [np.float32(w) for w in weights]; biases = [np.float32(b) for b in biases]
    for i in range(len(weights)):
        sums.append(weights[i] @ outs[i] + biases[i])
        # ~ odd.forward/no_bias: sums.append(weights[i] @ outs[i])
        # ~ odd.forward/minus: sums.append(weights[i] @ outs[i] - biases[i])
        # ~ odd.forward/transposed: sums.append(weights[i].T @ outs[i] + biases[i])
        outs.append(logistic(sums[i]))
    error = (outs[-1] - y) * logistic_slope(sums[-1])
    # ~ output_slope_extra: error = (outs[-1] - y) * logistic_slope(sums[-1])
    # ~ output_slope_missing: error = outs[-1] - y
    # ~ output_sign: error = (y - outs[-1]) * logistic_slope(sums[-1])
    # ~ labels_shifted: error = (outs[-1] - np.roll(y, -1)) * logistic_slope(sums[-1])
    # ~ softmax_diagonal_only: p = np.exp(sums[-1]) / np.exp(sums[-1]).sum(); error = -y / p * p * (1 - p)
    # ~ odd.output_delta/slope_of_a: error = (outs[-1] - y) * logistic_slope(outs[-1])
    nabla_b, nabla_w = [], []
    for i in range(len(weights) - 1, -1, -1):
        nabla_b.insert(0, error)
        # ~ fine/flat_biases: nabla_b.insert(0, error.ravel())
        # ~ bias_summed_over_units: nabla_b.insert(0, error.sum(axis=0))
        # ~ odd.weight_gradient/bias_is_a: nabla_b.insert(0, outs[i + 1])
        nabla_w.insert(0, error @ outs[i].T)
        # ~ outer_product_transposed: nabla_w.insert(0, outs[i] @ error.T)
        # ~ odd.weight_gradient/own_a: nabla_w.insert(0, error @ outs[i + 1].T)
        if i:
            error = weights[i].T @ error
            # ~ transpose_missing: error = weights[i] @ error
            # ~ updated_before_propagating: weights[i] -= 3.0 * nabla_w[0]; error = weights[i].T @ error
            error = error * logistic_slope(sums[i - 1])
            # ~ slope_of_activation: error = error * logistic_slope(outs[i])
            # ~ slope_formula_on_z: error = error * sums[i - 1] * (1 - sums[i - 1])
            # ~ slope_missing: pass
            # ~ slope_of_other_activation: error = error * (1 - np.tanh(sums[i - 1]) ** 2)
            # ~ odd.recursion/divided: error = error / logistic_slope(sums[i - 1])
    return nabla_b, nabla_w
    # ~ fine/weights_first: return nabla_w, nabla_b
    # ~ odd.layout/backwards: return nabla_b[::-1], nabla_w[::-1]
