import numpy as np

np.random.seed(0)
X = np.sort(np.random.rand(30))
y = np.sin(6 * X)
c = np.linspace(0, 1, 4)
s = np.full(4, 0.2)
w = np.random.randn(4)
b = np.random.randn(1)
for ep in range(50):
    for i in np.random.permutation(30):
        a = np.array([np.exp(-((X[i] - ci) ** 2) / (2 * si**2)) for ci, si in zip(c, s)])
        F = a.T.dot(w) + b
        loss = (y[i] - F).flatten() ** 2
        print("Loss: {0:.2f}".format(loss[0]))
        e = -(y[i] - F).flatten()
        gc = e * w * a * (X[i] - c) / s**2
        gs = e * w * a * (X[i] - c) ** 2 / s**3
        w = w - 0.05 * a * e
        b = b - 0.05 * e
        c = c - 0.005 * gc
        s = np.maximum(s - 0.001 * gs, 0.01)
