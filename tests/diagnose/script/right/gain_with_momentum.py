import numpy as np

np.random.seed(1)
X = np.random.randn(12, 3)
y = np.sin(X.sum(axis=1, keepdims=True))
W1, b1 = np.random.randn(3, 5), np.zeros(5)
W2, b2 = np.random.randn(5, 1), np.zeros(1)
G1, G2 = np.ones((3, 5)), np.ones((5, 1))
v1, v2 = np.zeros((3, 5)), np.zeros((5, 1))
for epoch in range(200):
    h = np.tanh(X @ W1 + b1)
    out = h @ W2 + b2
    d2 = (out - y) / len(X)
    d1 = d2 @ W2.T * (1 - h**2)
    g1, g2 = X.T @ d1, h.T @ d2
    G1 = (G1 + 0.2) * ((g1 > 0) != (v1 > 0)) + (G1 * 0.8) * ((g1 > 0) == (v1 > 0))
    G2 = (G2 + 0.2) * ((g2 > 0) != (v2 > 0)) + (G2 * 0.8) * ((g2 > 0) == (v2 > 0))
    v1 = 0.5 * v1 - 0.1 * (G1 * g1)
    v2 = 0.5 * v2 - 0.1 * (G2 * g2)
    W1 += v1
    W2 += v2
    b1 -= 0.1 * d1.sum(0)
    b2 -= 0.1 * d2.sum(0)
