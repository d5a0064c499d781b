import numpy as np

np.random.seed(1)
X = np.random.randn(12, 3)
y = np.sin(X.sum(axis=1, keepdims=True))
W1, b1 = np.random.randn(3, 5), np.zeros(5)
W2, b2 = np.random.randn(5, 1), np.zeros(1)
for epoch in range(200):
    h = np.tanh(X @ W1 + b1)
    out = h @ W2 + b2
    d2 = (out - y) / len(X)
    d1 = d2 @ W2.T * (1 - h**2)
    g1, g2 = X.T @ d1, h.T @ d2
    g1, g2 = np.round(g1, 4), g2.round(4)
    W1 -= 0.1 * g1
    W2 -= 0.1 * g2
    b1 -= 0.1 * np.around(d1.sum(0), decimals=4)
    b2 -= 0.1 * d2.sum(0)
