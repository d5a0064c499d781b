"""Unit by unit in plain Python, with the weights first, cross-entropy, and a cost."""

# ruff: noqa: E501

import math

KEYWORDS = {"style": "nielsen"}


def squash(z):
    return 1 / (1 + math.exp(-z))


def homework(w, b, x, y):
    a, z, y = [[row[0] for row in x]], [None], [row[0] for row in y]
    for W, B in zip(w, b, strict=True):
        z.append([sum(W[j] * a[-1]) + B[j][0] for j in range(len(W))])
        a.append([squash(value) for value in z[-1]])
    pairs = list(zip(a[-1], y, strict=True))
    cost = -sum(t * math.log(p) + (1 - t) * math.log(1 - p) for p, t in pairs)
    # ~ fine/epsilon: cost = -sum(math.log(1e-6 + (p if t else 1 - p)) for p, t in pairs)
    # ~ output_slope_missing: cost = sum((p - t) ** 2 for p, t in pairs) / 2
    # ~ odd.cost/log2: cost = -sum(math.log2(p if t else 1 - p) for p, t in pairs)
    d = [p - t for p, t in pairs]
    # ~ output_slope_extra: d = [(p - t) * p * (1 - p) for p, t in pairs]
    # ~ output_slope_missing: d = [p - t for p, t in pairs]
    # ~ output_sign: d = [t - p for p, t in pairs]
    # ~ labels_shifted: d = [a[-1][k] - y[k - 1] for k in range(len(y))]
    nabla_b, nabla_w = [None] * len(w), [None] * len(w)
    for n in reversed(range(len(w))):
        nabla_b[n] = [[dj] for dj in d]
        # ~ bias_summed_over_units: nabla_b[n] = [[sum(d)] for dj in d]
        nabla_w[n] = [[dj * ak for ak in a[n]] for dj in d]
        # ~ outer_product_transposed: nabla_w[n] = [[dj * ak for dj in d] for ak in a[n]]
        below = []
        for k in range(len(a[n]) if n else 0):
            total = sum(w[n][j][k] * d[j] for j in range(len(d)))
            # ~ transpose_missing: total = sum(w[n][k][j] * d[j] for j in range(len(d)))
            # ~ updated_before_propagating: total = sum((w[n][j][k] - 0.05 * d[j] * a[n][k]) * d[j] for j in range(len(d)))
            # ~ odd.recursion/last_unit: total = w[n][-1][k] * d[-1]
            below.append(total * a[n][k] * (1 - a[n][k]))
            # ~ slope_of_activation: below.append(total * squash(a[n][k]) * (1 - squash(a[n][k])))
            # ~ slope_formula_on_z: below.append(total * z[n][k] * (1 - z[n][k]))
            # ~ slope_missing: below.append(total)
            # ~ slope_of_other_activation: below.append(total * (1 - a[n][k] ** 2))
        d = below
    return cost, (nabla_b, nabla_w)
    # ~ fine/flat_triple: return cost, nabla_b, nabla_w
