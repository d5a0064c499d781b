import numpy as np, random

random.seed(0)
np.random.seed(0)
W1 = np.random.randn(5, 8) * 0.4
b1 = np.zeros(8)
W2 = np.random.randn(8, 2) * 0.4
b2 = np.zeros(2)


def q(s):
    h = np.tanh(s @ W1 + b1)
    return h, h @ W2 + b2


pos = 2
for step in range(500):
    s = np.eye(5)[pos]
    h, Q = q(s)
    a = random.randrange(2) if random.random() < 0.3 else int(np.argmax(Q))
    nxt = pos + (1 if a else -1)
    done = nxt in (0, 4)
    r = float(nxt == 4)
    target = Q.copy()
    target[a] = r if done else r + 0.9 * np.max(q(np.eye(5)[nxt])[1])
    err = Q - target
    loss = 0.5 * np.sum(err**2)
    dh = (W2 @ err) * (1 - h**2)
    W2 -= 0.1 * np.outer(h, err)
    b2 -= 0.1 * err
    W1 -= 0.1 * np.outer(s, dh)
    b1 -= 0.1 * dh
    pos = 2 if done else nxt
