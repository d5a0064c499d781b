"""The two-layer net, with the data first and the penalty reg · ΣW²."""

# ruff: noqa: E501

import numpy as np

KEYWORDS = {"style": "cs231n", "sizes": (4, 10, 3)}
# ~ fine/no_sizes: KEYWORDS = {"style": "cs231n"}


def homework(X, model, y=None, reg=0.0):
    W1, b1, W2, b2 = model["W1"], model["b1"], model["W2"], model["b2"]
    # ~ fine/float32: W1, b1, W2, b2, X = map(np.float32, (*model.values(), X))
    N = X.shape[0]
    pre = X.dot(W1) + b1
    hidden = np.maximum(0, pre)
    scores = hidden.dot(W2) + b2
    # ~ odd.forward/relu_on_scores: scores = np.maximum(0, hidden.dot(W2) + b2)
    # ~ odd.forward/no_bias: scores = hidden.dot(W2)
    probs = np.exp(scores - scores.max(axis=1, keepdims=True))
    probs /= probs.sum(axis=1, keepdims=True)
    # ~ odd.forward/wrong_axis: probs /= probs.sum(axis=0, keepdims=True)
    # ~ odd.forward/no_axis: probs = np.exp(scores) / np.exp(scores).sum()
    loss = -np.log(probs[range(N), y]).mean()
    # ~ fine/epsilon: loss = -np.log(probs[range(N), y] + 1e-5).mean()
    # ~ odd.cost/no_log: loss = -probs[range(N), y].mean()
    loss += reg * (np.sum(W1 * W1) + np.sum(W2 * W2))
    # ~ fine/half: loss += 0.5 * reg * (np.sum(W1 * W1) + np.sum(W2 * W2))
    # ~ cost_without_ridge: pass

    dscores = probs.copy()
    dscores[range(N), y] -= 1
    # ~ output_slope_extra: dscores[range(N), y] -= 1; dscores *= probs * (1 - probs)
    # ~ output_sign: dscores[range(N), y] -= 1; dscores *= -1
    # ~ labels_shifted: dscores[range(N), y - 1] -= 1
    # ~ softmax_diagonal_only: dscores[:] = 0; dscores[range(N), y] = probs[range(N), y] - 1
    # ~ odd.output_delta/all: dscores -= 1
    # ~ odd.output_delta/forgotten: pass
    # ~ odd.averaging/every_label: dscores[:, y] -= 1
    dscores /= N
    # ~ not_averaged: pass
    # ~ averaged_every_layer: dscores /= N
    dhidden = dscores.dot(W2.T)
    # ~ averaged_every_layer: dhidden = dscores.dot(W2.T) / N
    # ~ transpose_missing: dhidden = dscores.dot(W2)
    # ~ updated_before_propagating: W2 -= 1e-3 * hidden.T.dot(dscores); dhidden = dscores.dot(W2.T)
    dhidden[hidden <= 0] = 0
    # ~ slope_missing: dhidden[hidden < 0] = 0
    # ~ slope_formula_on_z: dhidden *= pre * (1 - pre)
    # ~ slope_of_other_activation: dhidden *= hidden * (1 - hidden)
    # ~ odd.recursion/mask_on_gradient: dhidden[dhidden <= 0] = 0
    grads = {"W1": X.T.dot(dhidden), "W2": hidden.T.dot(dscores)}
    # ~ outer_product_transposed: grads = {"W1": dhidden.T.dot(X), "W2": dscores.T.dot(hidden)}
    # ~ odd.weight_gradient/before_relu: grads = {"W1": X.T.dot(dhidden), "W2": pre.T.dot(dscores)}
    grads["b1"], grads["b2"] = dhidden.sum(axis=0), dscores.sum(axis=0, keepdims=True)
    # ~ bias_summed_over_units: grads["b1"], grads["b2"] = dhidden.sum(axis=1), dscores.sum(axis=1)
    # ~ odd.weight_gradient/no_bias: grads["b1"], grads["b2"] = dhidden.sum(axis=0), 0 * b2
    # ~ odd.averaging/bias_mean: grads["b1"], grads["b2"] = dhidden.mean(axis=0), dscores.mean(axis=0)
    for key in ("W1", "W2"):
        # ~ bias_penalised: for key in model:
        grads[key] = grads[key] + 2 * reg * model[key]
        # ~ fine/half: grads[key] = grads[key] + reg * model[key]
        # ~ ridge_scale: grads[key] = grads[key] + 3 * reg * model[key]
        # ~ ridge_missing: pass
    return loss, grads
