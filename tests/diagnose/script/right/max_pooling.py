import numpy as np
np.random.seed(21)

# horizontal bar or vertical bar?
images, labels = [], []
for k in range(8):
    im = np.random.rand(6, 6) * 0.3
    im[1 + k // 2, :] += 1
    images.append(im.T if k % 2 else im)
    labels.append(k % 2)
filters = np.random.randn(2, 3, 3) / 3
weights = np.random.randn(8, 2) / 3
biases = np.zeros(2)

def train(im, label, lr=0.05):
    global filters, weights, biases
    conv = np.zeros((4, 4, 2))
    for i in range(4):
        for j in range(4):
            conv[i, j] = np.sum(im[i:i + 3, j:j + 3] * filters, axis=(1, 2))
    pool = np.zeros((2, 2, 2))
    for i in range(2):
        for j in range(2):
            pool[i, j] = np.amax(conv[2 * i:2 * i + 2, 2 * j:2 * j + 2], axis=(0, 1))
    e = np.exp(pool.flatten() @ weights + biases)
    out = e / e.sum()
    d_t = out - np.eye(2)[label]
    d_pool = (weights @ d_t).reshape(pool.shape)
    d_filters = np.zeros(filters.shape)
    for i in range(4):
        for j in range(4):
            for f in range(2):
                if conv[i, j, f] == pool[i // 2, j // 2, f]:
                    d_filters[f] += d_pool[i // 2, j // 2, f] * im[i:i + 3, j:j + 3]
    weights -= lr * np.outer(pool.flatten(), d_t)
    biases -= lr * d_t
    filters -= lr * d_filters
    return -np.log(out[label]), int(np.argmax(out) == label)

for epoch in range(12):
    results = [train(im, label) for im, label in zip(images, labels)]
    print('Average Loss %.3f | Accuracy: %d/8' % (sum(r[0] for r in results) / 8, sum(r[1] for r in results)))
