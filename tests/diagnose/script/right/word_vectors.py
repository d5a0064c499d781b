import numpy as np

text = "the king rules the land the queen rules the sea".split()
vocab = sorted(set(text))
word2id = {w: i for i, w in enumerate(vocab)}
pairs = []
for i, w in enumerate(text):
    for j in (i - 1, i + 1):
        if 0 <= j < len(text):
            pairs.append((word2id[w], word2id[text[j]]))

emb = np.random.uniform(-0.8, 0.8, (len(vocab), 3))
ctx = np.random.uniform(-0.8, 0.8, (len(vocab), 3))

def sigmoid(s):
    return 1 / (1 + np.exp(-s))

for epoch in range(20):
    loss = 0
    for center, context in pairs:
        others = [k for k in range(len(vocab)) if k != context]
        negatives = np.random.choice(others, 2, replace=False)
        v = emb[center].copy()
        pos = sigmoid(ctx[context] @ v)
        neg = sigmoid(ctx[negatives] @ v)
        loss -= np.log(pos) + np.log(1 - neg).sum()
        grad_v = (pos - 1) * ctx[context] + neg @ ctx[negatives]
        ctx[context] -= 0.1 * (pos - 1) * v
        ctx[negatives] -= 0.1 * np.outer(neg, v)
        emb[center] -= 0.1 * grad_v
    print("EPOCH:", epoch, "LOSS:", loss)
