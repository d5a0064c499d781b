import numpy as np


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


def sigmoid_prime(z):
    return sigmoid(z) * (1 - sigmoid(z))


X = np.random.randn(30, 3)
Y = np.sin(X[:, :2])
W1, b1 = np.random.randn(3, 5), np.zeros(5)
W2, b2 = np.random.randn(5, 2), np.zeros(2)
vW1 = vW2 = vb1 = vb2 = 0
lr, mu, decay = 0.05, 0.9, 0.01

for epoch in range(100):
    order = np.random.permutation(len(X))
    for start in range(0, len(X), 8):
        x, y = X[order[start : start + 8]], Y[order[start : start + 8]]
        n = len(x)
        z1 = x @ W1 + b1
        a1 = sigmoid(z1)
        out = a1 @ W2 + b2
        d2 = (out - y) / n
        d1 = (d2 @ W2.T) * sigmoid_prime(z1)
        vW2 = mu * vW2 - lr * (a1.T @ d2 + decay * W2)
        vb2 = mu * vb2 - lr * d2.sum(axis=0)
        vW1 = mu * vW1 - lr * (x.T @ d1 + decay * W1)
        vb1 = mu * vb1 - lr * d1.sum(axis=0)
        W2 += vW2
        b2 += vb2
        W1 += vW1
        b1 += vb1
    lr *= 0.95
