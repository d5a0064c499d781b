import numpy as np

X = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
Y = np.array([[0], [1], [1], [0]])


def train(hidden, lr, epochs=3):
    np.random.seed(1)
    w0 = np.random.randn(2, hidden)
    w1 = np.random.randn(hidden, 1)
    for _ in range(epochs):
        h = 1 / (1 + np.exp(-X @ w0))
        o = 1 / (1 + np.exp(-h @ w1))
        d1 = (Y - o) * o * (1 - o)
        d0 = d1 @ w1.T * h * (1 - h)
        w1 += lr * h.T @ d1
        w0 += lr * X.T @ d0
    return np.mean(np.abs(Y - o))


for hidden in (2, 4):
    for lr in (0.001, 1, 100):
        print(hidden, lr, train(hidden, lr))
