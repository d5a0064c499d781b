import numpy as np

np.random.seed(0)
X = np.linspace(-2, 2, 25)[:, None]
Y = np.sin(2 * X)
Ws = [np.random.randn(2, 5), np.random.randn(6, 1)]
step = [np.full(w.shape, 0.01) for w in Ws]
old = [np.zeros(w.shape) for w in Ws]
add = lambda a: np.insert(a, 0, 1, axis=1)
for ep in range(100):
    h = np.tanh(add(X) @ Ws[0])
    o = add(h) @ Ws[1]
    print("rmse", np.sqrt(np.mean((o - Y) ** 2)))
    e = o - Y
    gs = [add(X).T @ (e @ Ws[1][1:].T * (1 - h**2)), add(h).T @ e]
    for i, g in enumerate(gs):
        step[i] = np.where(
            g * old[i] > 0, step[i] * 1.2, np.where(g * old[i] < 0, step[i] * 0.5, step[i])
        )
        Ws[i] = Ws[i] - np.sign(g) * step[i]
        old[i] = g
