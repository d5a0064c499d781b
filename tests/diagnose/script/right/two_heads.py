import numpy as np

np.random.seed(0)
X = np.random.randn(20, 3)
y = np.random.randn(20, 1)
c = np.random.randint(0, 2, (20, 1))
W = np.random.randn(3, 5) * 0.5
U = np.random.randn(5, 1)
V = np.random.randn(5, 1)
for i in range(100):
    h = np.tanh(X @ W)
    r = h @ U
    p = 1 / (1 + np.exp(-h @ V))
    dr = r - y
    dp = p - c
    dh = (dr @ U.T + dp @ V.T) * (1 - h**2)
    U -= 0.01 * h.T @ dr
    V -= 0.01 * h.T @ dp
    W -= 0.01 * X.T @ dh
