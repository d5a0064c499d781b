import numpy as np

np.random.seed(0)
X = np.random.randn(12, 3)
Y = (np.random.rand(12, 2) > 0.5) * 1.0
W1 = np.random.randn(3, 4) * 0.5
b1 = np.zeros(4)
W2 = np.random.randn(4, 2) * 0.5
b2 = np.zeros(2)
sig = lambda z: 1 / (1 + np.exp(-z))


def grads(x, y):
    h = np.tanh(x @ W1 + b1)
    o = sig(h @ W2 + b2)
    d2 = (o - y) / len(x)
    d1 = d2 @ W2.T * (1 - h**2)
    loss = -np.sum(y * np.log(o) + (1 - y) * np.log(1 - o)) / len(x)
    return loss, [x.T @ d1, d1.sum(0), h.T @ d2, d2.sum(0)]


P = [W1, b1, W2, b2]
loss, G = grads(X, Y)
W1 = W1 - 0.1 * G[0]
b1 = b1 - 0.1 * G[1]
W2 = W2 - 0.1 * G[2]
b2 = b2 - 0.1 * G[3]
print(loss)
loss, G = grads(X, Y)
W1 = W1 - 0.1 * G[0]
b1 = b1 - 0.1 * G[1]
W2 = W2 - 0.1 * G[2]
b2 = b2 - 0.1 * G[3]
print(loss)
