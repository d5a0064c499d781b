import numpy as np
X = np.random.randn(20, 3)
Y = (X[:, :1] * X[:, 1:2] > 0) * 1.0
sizes = [3, 4, 4, 1]
W = [np.random.randn(a, b) for a, b in zip(sizes, sizes[1:])]
B = [np.zeros(b) for b in sizes[1:]]
for epoch in range(100):
    a = [X]
    for w, b in zip(W, B):
        a.append(1 / (1 + np.exp(-(a[-1] @ w + b))))
    delta = a[-1] - Y
    for k in range(len(W) - 1, -1, -1):
        back = delta @ W[k].T * a[k] * (1 - a[k])
        W[k] -= 0.1 * a[k].T @ delta
        B[k] -= 0.1 * delta.sum(axis=0)
        delta = back
