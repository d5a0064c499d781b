import numpy as np

X = np.array([[0.1, 0.9], [0.8, 0.2], [0.4, 0.4], [0.9, 0.7]])
T = np.array([[1, 0], [0, 1], [1, 0], [0, 1]])
V = np.random.uniform(-1, 1, (2, 3))
W = np.random.uniform(-1, 1, (3, 2))
c = np.random.uniform(-1, 1, 3)

for epoch in range(200):
    eta = 0.5
    for n in range(len(X)):
        hidden = np.zeros(3)
        for j in range(3):
            hidden[j] = 1 / (1 + np.exp(-(np.dot(X[n], V[:, j]) + c[j])))
        out = 1 / (1 + np.exp(-hidden @ W))
        d_out, d_hidden = np.zeros(2), np.zeros(3)
        for k in range(2):
            d_out[k] = (T[n, k] - out[k]) * out[k] * (1 - out[k])
        for j in range(3):
            d_hidden[j] = np.dot(W[j], d_out) * hidden[j] * (1 - hidden[j])
        for j in range(3):
            for k in range(2):
                W[j][k] += eta * d_out[k] * hidden[j]
            for i in range(2):
                V[i, j] += eta * d_hidden[j] * X[n, i]
            c[j] += eta * d_hidden[j]
