import numpy as np

rng = np.random.default_rng(0)
X = (rng.random((64, 10)) > 0.5).astype(float)


def init(a, b):
    return rng.normal(size=(a, b)) * np.sqrt(2 / a), np.zeros(b)


W0, b0 = init(10, 8)
Wm, bm = init(8, 2)
Wv, bv = init(8, 2)
W1, b1 = init(2, 10)
for ep in range(50):
    for s in range(0, 64, 16):
        x = X[s : s + 16]
        l = x @ W0 + b0
        h = np.where(l > 0, l, 0.01 * l)
        mu = h @ Wm + bm
        lv = h @ Wv + bv
        eps = rng.standard_normal(mu.shape)
        z = mu + np.exp(0.5 * lv) * eps
        y = 1 / (1 + np.exp(-(z @ W1 + b1)))
        rec = -np.sum(x * np.log(y) + (1 - x) * np.log(1 - y))
        kl = -0.5 * np.sum(1 + lv - mu**2 - np.exp(lv))
        dy = y - x
        dz = dy @ W1.T
        dmu = dz + mu
        dlv = dz * eps * 0.5 * np.exp(0.5 * lv) + 0.5 * (np.exp(lv) - 1)
        dl = (dmu @ Wm.T + dlv @ Wv.T) * np.where(l > 0, 1, 0.01)
        for p, g in zip(
            [W0, b0, Wm, bm, Wv, bv, W1, b1],
            [
                x.T @ dl,
                dl.sum(0),
                h.T @ dmu,
                dmu.sum(0),
                h.T @ dlv,
                dlv.sum(0),
                z.T @ dy,
                dy.sum(0),
            ],
        ):
            p -= 0.01 * g / 16
    print(ep, "rec", rec / 16, "kl", kl / 16)
