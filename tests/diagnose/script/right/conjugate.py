import numpy as np

np.random.seed(1)
X = np.random.randn(12, 3)
y = np.sin(X.sum(axis=1, keepdims=True))
W1, b1 = np.random.randn(3, 5), np.zeros(5)
W2, b2 = np.random.randn(5, 1), np.zeros(1)
params = [W1, b1, W2, b2]
old = None
for epoch in range(200):
    h = np.tanh(X @ W1 + b1)
    out = h @ W2 + b2
    d2 = (out - y) / len(X)
    d1 = d2 @ W2.T * (1 - h**2)
    g1, g2 = X.T @ d1, h.T @ d2
    grads = [g1, d1.sum(0), g2, d2.sum(0)]
    size = sum(np.sum(g**2) for g in grads)
    if old is None:
        way = [-g for g in grads]
    else:
        beta = size / old
        way = [-g + beta * d for g, d in zip(grads, way)]
    old = size
    for p, d in zip(params, way):
        p += 0.02 * d
