"""A homework with one slip in it.

Run this file, or `microbp diagnose examples/homework.py:backprop`.
"""

import numpy as np

import microbp as bp


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


def sigmoid_gradient(z):
    return sigmoid(z) * (1 - sigmoid(z))


def backprop(thetas, X, Y, ridge):
    m = len(X)
    a = [X]
    for theta in thetas:
        a.append(sigmoid(theta[:, 0] + a[-1] @ theta[:, 1:].T))

    cost = -np.sum(Y * np.log(a[-1]) + (1 - Y) * np.log(1 - a[-1])) / m
    cost += ridge / (2 * m) * sum(np.sum(theta[:, 1:] ** 2) for theta in thetas)

    gradients = []
    delta = a[-1] - Y
    for theta, below in zip(thetas[::-1], a[-2::-1], strict=True):
        for_biases = delta.mean(axis=0)
        for_weights = (delta.T @ below + ridge * theta[:, 1:]) / m
        gradients.insert(0, np.column_stack([for_biases, for_weights]))
        delta = (delta @ theta[:, 1:]) * sigmoid_gradient(below)
    return cost, gradients


if __name__ == "__main__":
    report = bp.diagnose(backprop)
    print(report)
    raise SystemExit(0 if report.mistakes == ["slope_of_activation"] else 1)
