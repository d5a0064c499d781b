import numpy as np

np.random.seed(0)
X = np.random.randn(80, 3)
y = (X @ [1, -2, 0.5] > 0).astype(int)
Xtr, Xva, ytr, yva = X[:60], X[60:], y[:60], y[60:]
params = [np.random.randn(3, 5) * 0.3, np.zeros(5), np.random.randn(5, 2) * 0.3, np.zeros(2)]


def forward(X, ps):
    h = np.maximum(X @ ps[0] + ps[1], 0)
    s = h @ ps[2] + ps[3]
    logp = s - np.log(np.exp(s).sum(axis=1, keepdims=True))
    return h, logp


def batches(n):
    idx = np.random.permutation(n)
    for k in range(0, n, 25):
        yield idx[k : k + 25]


ema = [p.copy() for p in params]
best, wait = np.inf, 0
for epoch in range(100):
    lr = 0.1 * 0.5 * (1 + np.cos(np.pi * epoch / 100))
    for b in batches(60):
        h, logp = forward(Xtr[b], params)
        T = np.eye(2)[ytr[b]] * 0.9 + 0.05
        ds = (np.exp(logp) - T) / len(b)
        dh = ds @ params[2].T * (h > 0)
        grads = [Xtr[b].T @ dh, dh.sum(0), h.T @ ds, ds.sum(0)]
        params = [p - lr * g for p, g in zip(params, grads)]
        ema = [e + 0.1 * (p - e) for e, p in zip(ema, params)]
    val_loss = -forward(Xva, ema)[1][np.arange(20), yva].mean()
    if val_loss < best:
        best, wait = val_loss, 0
    else:
        wait += 1
    if wait > 5:
        break
