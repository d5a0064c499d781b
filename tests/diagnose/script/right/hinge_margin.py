import numpy as np

np.random.seed(0)
X = np.random.randn(40, 2)
Y = np.sign(X[:, :1] * X[:, 1:])
W1 = np.random.randn(2, 6)
W2 = np.random.randn(6, 1)
b1 = np.zeros(6)
b2 = np.zeros(1)
for i in range(100):
    h = np.tanh(X @ W1 + b1)
    s = h @ W2 + b2
    loss = np.mean(np.maximum(0, 1 - Y * s))
    ds = np.where(Y * s < 1, -Y, 0) / len(X)
    dh = ds @ W2.T * (1 - h**2)
    W2 = W2 - 0.1 * h.T @ ds
    b2 = b2 - 0.1 * ds.sum(0)
    W1 = W1 - 0.1 * X.T @ dh
    b1 = b1 - 0.1 * dh.sum(0)
