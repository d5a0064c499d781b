import numpy as np

np.random.seed(3)
X = np.random.randn(16, 4)
Y = (X[:, :1] + X[:, 1:2] > 0) * 1.0
p = {
    "W1": np.random.randn(4, 6) * 0.5,
    "b1": np.zeros(6),
    "gamma": np.ones(6),
    "beta": np.zeros(6),
    "W2": np.random.randn(6, 1) * 0.5,
    "b2": np.zeros(1),
}
running_mean = np.zeros(6)
keep, N = 0.8, len(X)

for step in range(200):
    z = X @ p["W1"] + p["b1"]
    mean = z.mean(axis=0)
    var = z.var(axis=0)
    running_mean = 0.9 * running_mean + 0.1 * mean
    zhat = (z - mean) / np.sqrt(var + 1e-5)
    h = np.tanh(p["gamma"] * zhat + p["beta"])
    mask = (np.random.rand(*h.shape) < keep) / keep
    dropped = h * mask
    out = 1 / (1 + np.exp(-(dropped @ p["W2"] + p["b2"])))
    loss = -np.mean(Y * np.log(out) + (1 - Y) * np.log(1 - out))

    g = {}
    dlogit = (out - Y) / N
    g["W2"] = dropped.T @ dlogit
    g["b2"] = dlogit.sum(axis=0)
    dh = (dlogit @ p["W2"].T) * mask
    dpre = dh * (1 - h**2)
    g["gamma"] = np.sum(dpre * zhat, axis=0)
    g["beta"] = np.sum(dpre, axis=0)
    dzhat = dpre * p["gamma"]
    dz = (dzhat - dzhat.mean(axis=0) - zhat * np.mean(dzhat * zhat, axis=0)) / np.sqrt(var + 1e-5)
    g["W1"] = X.T @ dz
    g["b1"] = dz.sum(axis=0)
    for k in p:
        p[k] -= 0.1 * g[k]
