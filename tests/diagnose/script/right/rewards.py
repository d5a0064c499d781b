import numpy as np

np.random.seed(4)
model = {"W1": np.random.randn(6, 4) / 2, "W2": np.random.randn(6) / 2.5}
buf = {k: np.zeros_like(v) for k, v in model.items()}
cache = {k: np.zeros_like(v) for k, v in model.items()}


def fwd(x):
    h = np.dot(model["W1"], x)
    h[h < 0] = 0
    return 1 / (1 + np.exp(-np.dot(model["W2"], h))), h


for ep in range(1, 200):
    xs, hs, dl, rewards = [], [], [], []
    for t in range(6):
        x = np.random.randn(4)
        p, h = fwd(x)
        a = 1 if np.random.uniform() < p else 0
        xs.append(x)
        hs.append(h)
        dl.append(a - p)
        rewards.append(1.0 if a == (x[0] > 0) else -1.0)
    epx, eph, epd = np.vstack(xs), np.vstack(hs), np.vstack(dl)
    epd *= np.vstack(rewards)
    dh = np.outer(epd, model["W2"])
    dh[eph <= 0] = 0
    grad = {"W1": dh.T @ epx, "W2": (eph.T @ epd).ravel()}
    for k in model:
        buf[k] += grad[k]
    if ep % 2 == 0:
        for k, v in model.items():
            cache[k] = 0.99 * cache[k] + 0.01 * buf[k] ** 2
            model[k] += 1e-3 * buf[k] / (np.sqrt(cache[k]) + 1e-5)
            buf[k] = np.zeros_like(v)
