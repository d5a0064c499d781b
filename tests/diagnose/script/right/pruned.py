import numpy as np

np.random.seed(0)
X = np.random.randn(20, 4)
y = np.random.randn(20, 2)
M = np.random.rand(4, 5) > 0.4
W1 = np.random.randn(4, 5) * M
W2 = np.random.randn(5, 2)
for i in range(100):
    h = np.tanh(X @ W1)
    e = h @ W2 - y
    g1 = X.T @ (e @ W2.T * (1 - h**2))
    W2 -= 0.01 * h.T @ e
    W1 -= 0.01 * g1 * M
