import numpy as np

np.random.seed(1)
X = np.random.randn(12, 3)
y = np.sin(X.sum(axis=1, keepdims=True))
W1, b1 = np.random.randn(3, 5), np.zeros(5)
W2, b2 = np.random.randn(5, 1), np.zeros(1)
params = [W1, b1, W2, b2]
gains = [np.ones_like(p) for p in params]
last = [np.zeros_like(p) for p in params]
for epoch in range(200):
    h = np.tanh(X @ W1 + b1)
    out = h @ W2 + b2
    d2 = (out - y) / len(X)
    d1 = d2 @ W2.T * (1 - h**2)
    g1, g2 = X.T @ d1, h.T @ d2
    for i, g in enumerate([g1, d1.sum(0), g2, d2.sum(0)]):
        gains[i] = np.clip(np.where(g * last[i] > 0, gains[i] + 0.05, gains[i] * 0.95), 0.1, 10)
        params[i] -= 0.1 * gains[i] * g
        last[i] = g
