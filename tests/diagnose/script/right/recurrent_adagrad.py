import numpy as np

text = "a small text to learn from, again and again"
letters = sorted(set(text))
index = {c: i for i, c in enumerate(letters)}
V, H, T = len(letters), 6, 5
U = np.random.randn(H, V) * 0.3
R = np.random.randn(H, H) * 0.3
O = np.random.randn(V, H) * 0.3
bh, bo = np.zeros((H, 1)), np.zeros((V, 1))


def loss_and_gradients(inputs, targets, carried):
    xs, hs, ps = {}, {-1: np.copy(carried)}, {}
    loss = 0
    for t, letter in enumerate(inputs):
        xs[t] = np.zeros((V, 1))
        xs[t][letter] = 1
        hs[t] = np.tanh(U @ xs[t] + R @ hs[t - 1] + bh)
        scores = O @ hs[t] + bo
        ps[t] = np.exp(scores) / np.sum(np.exp(scores))
        loss += -np.log(ps[t][targets[t], 0])
    grads = dU, dR, dO, dbh, dbo = [np.zeros_like(w) for w in (U, R, O, bh, bo)]
    later = np.zeros((H, 1))
    for t in reversed(range(len(inputs))):
        dscores = np.copy(ps[t])
        dscores[targets[t]] -= 1
        dO += dscores @ hs[t].T
        dbo += dscores
        dh = O.T @ dscores + later
        draw = (1 - hs[t] * hs[t]) * dh
        dbh += draw
        dU += draw @ xs[t].T
        dR += draw @ hs[t - 1].T
        later = R.T @ draw
    for g in grads:
        np.clip(g, -0.5, 0.5, out=g)
    return loss, grads, hs[len(inputs) - 1]


squares = [np.zeros_like(w) for w in (U, R, O, bh, bo)]
smooth, at, state = np.log(V) * T, 0, np.zeros((H, 1))
while True:
    if at + T + 1 >= len(text):
        at, state = 0, np.zeros((H, 1))
    chunk = [index[c] for c in text[at : at + T + 1]]
    loss, grads, state = loss_and_gradients(chunk[:-1], chunk[1:], state)
    smooth = 0.99 * smooth + 0.01 * loss
    for w, g, s in zip((U, R, O, bh, bo), grads, squares):
        s += g * g
        w += -0.1 * g / np.sqrt(s + 1e-8)
    at += T
