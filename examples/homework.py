"""A homework with one slip in it. Find it with `microbp diagnose examples/homework.py`."""

import numpy as np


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
    X = np.array([[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]])
    Y = np.array([[0.0], [1.0], [1.0], [0.0]])
    generator = np.random.default_rng(0)
    theta1, theta2 = generator.normal(size=(4, 3)), generator.normal(size=(1, 5))
    for step in range(2000):
        cost, (gradient1, gradient2) = backprop([theta1, theta2], X, Y, ridge=0.0)
        theta1 -= 0.5 * gradient1
        theta2 -= 0.5 * gradient2
        if step % 500 == 0:
            print(f"step {step}: cost {cost:.3f}")
