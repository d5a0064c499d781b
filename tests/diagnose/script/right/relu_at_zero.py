import numpy as np
X = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
Y = np.array([[0], [1], [1], [0]])
W1, b1 = np.random.randn(2, 4), np.zeros(4)
W2, b2 = np.random.randn(4, 1), np.zeros(1)
for epoch in range(100):
    z = X @ W1 + b1
    h = np.maximum(0, z)
    error = 1 / (1 + np.exp(-(h @ W2 + b2))) - Y
    back = error @ W2.T * (z > 0)
    W2 -= 0.1 * h.T @ error
    b2 -= 0.1 * error.sum(axis=0)
    W1 -= 0.1 * X.T @ back
    b1 -= 0.1 * back.sum(axis=0)
