import numpy as np

np.random.seed(0)
X = np.random.randn(20, 3)
y = (np.random.rand(20, 1) > 0.7) * 1.0
W1 = np.random.randn(3, 4)
W2 = np.random.randn(4, 1)
for i in range(100):
    h = np.tanh(X @ W1)
    p = 1 / (1 + np.exp(-(h @ W2)))
    wt = np.where(y == 1, 3.0, 1.0)
    dz = wt * (p - y) / len(X)
    dh = dz @ W2.T * (1 - h**2)
    W2 -= 0.1 * h.T @ dz
    W1 -= 0.1 * X.T @ dh
    if i % 20 == 19:
        print("loss", -np.mean(wt * (y * np.log(p) + (1 - y) * np.log(1 - p))))
