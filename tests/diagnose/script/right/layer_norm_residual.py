import numpy as np
rng = np.random.default_rng(24)

def ln_forward(x, g, b):
    rstd = (x.var(-1, keepdims=True) + 1e-5) ** -0.5
    n = (x - x.mean(-1, keepdims=True)) * rstd
    return n * g + b, (n, rstd, g)

def ln_backward(dy, cache):
    n, rstd, g = cache
    dn = dy * g
    dx = rstd * (dn - dn.mean(-1, keepdims=True) - n * (dn * n).mean(-1, keepdims=True))
    return dx, (dy * n).sum(0), dy.sum(0)

D = 4
inputs, targets = rng.standard_normal((14, D)), rng.standard_normal((14, 2))
blocks = [[np.ones(D), np.zeros(D), rng.standard_normal((D, D)) / 2] for _ in range(2)]
head = np.full((D, 2), 0.1)

for step in range(1, 121):
    x, saved = inputs, []
    for g, b, w in blocks:
        u, cache = ln_forward(x, g, b)
        a = np.tanh(u @ w)
        x = x + a
        saved.append((u, cache, a))
    r = x @ head - targets
    loss = 0.5 * np.sum(r * r) / len(r)
    dx = r @ head.T / len(r)
    head -= 0.1 * x.T @ r / len(r)
    for (g, b, w), (u, cache, a) in zip(blocks[::-1], saved[::-1]):
        dz = dx * (1 - a * a)
        dbranch, dg, db = ln_backward(dz @ w.T, cache)
        dx = dx + dbranch
        w -= 0.1 * (u.T @ dz)
        g -= 0.1 * dg
        b -= 0.1 * db
    if step % 20 == 0:
        print(f"step {step} | loss {loss:.4f}")
