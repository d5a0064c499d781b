import numpy as np

np.random.seed(1)
X = np.random.randn(12, 3)
y = np.sin(X.sum(axis=1, keepdims=True))
W1, b1 = np.random.randn(3, 5), np.zeros(5)
W2, b2 = np.random.randn(5, 1), np.zeros(1)
lr = 0.1
for epoch in range(200):
    h = np.tanh(X @ W1 + b1)
    out = h @ W2 + b2
    d2 = (out - y) / len(X)
    d1 = d2 @ W2.T * (1 - h**2)
    g1, g2 = X.T @ d1, h.T @ d2
    W1 -= lr / np.sqrt(W1.shape[0]) * g1
    W2 -= lr / np.sqrt(W2.shape[0]) * g2
    b1 -= lr * d1.sum(0)
    b2 -= lr * d2.sum(0)
