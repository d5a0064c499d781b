import numpy as np
np.random.seed(0)
X = np.random.randn(30, 8); y = np.random.randn(30)
w = np.zeros(8)
d = np.zeros(8); before = None
for i in range(8):
    g = X.T @ (X @ w - y)
    beta = 0 if before is None else max(0, g @ (g - before) / (before @ before))
    d = -g + beta * d
    alpha = -(g @ d) / np.sum((X @ d) ** 2)
    w = w + alpha * d
    before = g
