import numpy as np

np.random.seed(0)
X = np.random.randn(40, 4)
y = np.random.randint(0, 3, 40)
N = 40
W1 = np.random.randn(4, 6) * 0.5
W2 = np.random.randn(6, 3) * 0.5
b1 = np.zeros(6)
b2 = np.zeros(3)
for i in range(100):
    h = np.maximum(0, X.dot(W1) + b1)
    s = h.dot(W2) + b2
    mg = np.maximum(0, s - s[np.arange(N), y][:, None] + 1)
    mg[np.arange(N), y] = 0
    loss = mg.sum() / N
    ds = (mg > 0).astype(float)
    ds[np.arange(N), y] = -ds.sum(1)
    ds /= N
    dh = ds.dot(W2.T)
    dh[h <= 0] = 0
    W2 -= 0.1 * h.T.dot(ds)
    b2 -= 0.1 * ds.sum(0)
    W1 -= 0.1 * X.T.dot(dh)
    b1 -= 0.1 * dh.sum(0)
