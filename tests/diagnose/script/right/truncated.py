import numpy as np

np.random.seed(0)
V, H = 5, 4
U = np.random.uniform(-0.5, 0.5, (H, V))
W = np.random.uniform(-0.5, 0.5, (H, H))
O = np.random.uniform(-0.5, 0.5, (V, H))


def forward(x):
    s = np.zeros((len(x) + 1, H))
    o = np.zeros((len(x), V))
    for t in range(len(x)):
        s[t] = np.tanh(U[:, x[t]] + W.dot(s[t - 1]))
        e = np.exp(O.dot(s[t]))
        o[t] = e / e.sum()
    return o, s


bptt_truncate = 4
for it in range(100):
    x = np.random.randint(0, V, 9)
    y = (x + 1) % V
    o, s = forward(x)
    dU, dW, dO = np.zeros(U.shape), np.zeros(W.shape), np.zeros(O.shape)
    do = o
    do[np.arange(len(y)), y] -= 1.0
    for t in np.arange(len(y))[::-1]:
        dO += np.outer(do[t], s[t].T)
        dt = O.T.dot(do[t]) * (1 - s[t] ** 2)
        for k in np.arange(max(0, t - bptt_truncate), t + 1)[::-1]:
            dW += np.outer(dt, s[k - 1])
            dU[:, x[k]] += dt
            dt = W.T.dot(dt) * (1 - s[k - 1] ** 2)
    U -= 0.05 * dU
    W -= 0.05 * dW
    O -= 0.05 * dO
