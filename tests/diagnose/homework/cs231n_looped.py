"""The naive version at any depth, with sigmoid units and the penalty ½ reg · ΣW²."""

# ruff: noqa: E501

import numpy as np

KEYWORDS = {"style": "cs231n"}
# ~ output_slope_missing: KEYWORDS = {"style": "cs231n", "output": "sigmoid", "loss": "squared"}


def homework(params, X, y, reg):
    depth, num_train = len(params) // 2, len(y)
    loss, grads = 0.0, {key: np.zeros_like(value) for key, value in params.items()}
    for i in range(num_train):
        h, pre = [X[i]], [None]
        for n in range(1, depth + 1):
            pre.append(h[-1] @ params[f"W{n}"] + params[f"b{n}"])
            h.append(1 / (1 + np.exp(-pre[n])))
        p = np.exp(pre[-1]) / np.sum(np.exp(pre[-1]))
        # ~ output_slope_missing: p = h[-1]
        target = np.eye(len(p))[y[i]]
        # ~ labels_shifted: target = np.eye(len(p))[y[i] - 1]
        loss -= np.log(p @ target)
        # ~ output_slope_missing: loss += 0.5 * np.sum((p - target) ** 2)
        dout = p - target
        # ~ output_slope_missing: dout = p - target
        # ~ output_slope_extra: dout = (np.diag(p) - np.outer(p, p)) @ (p - target)
        # ~ output_sign: dout = target - p
        # ~ softmax_diagonal_only: dout = np.diag(p * (1 - p)) @ (-target / p)
        for n in range(depth, 0, -1):
            dW, db = np.outer(h[n - 1], dout), dout
            # ~ outer_product_transposed: dW, db = np.outer(dout, h[n - 1]), dout
            # ~ bias_summed_over_units: dW, db = np.outer(h[n - 1], dout), np.sum(dout) + 0 * dout
            grads[f"W{n}"], grads[f"b{n}"] = grads[f"W{n}"] + dW, grads[f"b{n}"] + db
            # ~ last_example_only: grads[f"W{n}"], grads[f"b{n}"] = dW, db
            # ~ averaged_every_layer: grads[f"W{n}"] += dW; grads[f"b{n}"] += db; dout = dout / num_train
            if n > 1:
                dout = params[f"W{n}"] @ dout
                # ~ transpose_missing: dout = dout @ params[f"W{n}"]
                # ~ updated_before_propagating: params[f"W{n}"] -= 0.2 * dW; dout = params[f"W{n}"] @ dout
                dout = dout * h[n - 1] * (1 - h[n - 1])
                # ~ slope_of_activation: s = 1 / (1 + np.exp(-h[n - 1])); dout = dout * s * (1 - s)
                # ~ slope_formula_on_z: dout = dout * pre[n - 1] * (1 - pre[n - 1])
                # ~ slope_missing: pass
                # ~ slope_of_other_activation: dout = dout * (pre[n - 1] > 0)
    loss /= num_train
    grads = {key: value / num_train for key, value in grads.items()}
    # ~ not_averaged: pass
    for n in range(1, depth + 1):
        W = params[f"W{n}"]
        loss += 0.5 * reg * np.sum(W * W)
        # ~ cost_without_ridge: pass
        grads[f"W{n}"] += reg * W
        # ~ bias_penalised: grads[f"W{n}"] += reg * W; grads[f"b{n}"] += reg * params[f"b{n}"]
        # ~ ridge_scale: grads[f"W{n}"] += 0.5 * reg * W
        # ~ ridge_missing: pass
    return loss, grads
