import numpy as np

pairs = np.array([[0, 1], [1, 2], [2, 3], [3, 0], [1, 3], [2, 0]])
table = np.random.randn(4, 3)
blocks = [np.random.randn(3, 3) * 0.3 for _ in range(7)]
head = np.random.randn(3, 4)

for step in range(200):
    word, following = pairs[step % len(pairs)]
    h, inputs, bends = table[word].copy(), [], []
    for B in blocks:
        inputs.append(h)
        bends.append(np.tanh(h @ B))
        h = h + bends[-1]
    scores = h @ head
    scores -= scores.max()
    probs = np.exp(scores) / np.exp(scores).sum()
    target = np.zeros(4)
    target[following] = 1

    d_scores = probs - target
    dh = head @ d_scores
    head -= 0.1 * np.outer(h, d_scores)
    for k in reversed(range(len(blocks))):
        inner = dh * (1 - bends[k] ** 2)
        dh = dh + blocks[k] @ inner
        blocks[k] -= 0.1 * np.outer(inputs[k], inner)
    table[word] -= 0.1 * dh
