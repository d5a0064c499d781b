import numpy as np
np.random.seed(31)

x_all = np.random.randn(27, 4).astype(np.float32)
y_all = (x_all[:, :1] + x_all[:, 1:2] ** 2 > 0.7).astype(np.float32)
model = {"W1": np.random.randn(4, 6).astype(np.float32) / 2, "b1": np.zeros(6, np.float32),
         "W2": np.random.randn(6, 1).astype(np.float32) / 2, "b2": np.zeros(1, np.float32)}
cache = {k: np.zeros_like(v) for k, v in model.items()}

def batches(size):
    order = np.random.permutation(len(x_all))
    for s in range(0, len(order), size):
        yield x_all[order[s:s + size]], y_all[order[s:s + size]]

def forward(x):
    h = x.dot(model["W1"]) + model["b1"]
    h[h < 0] = 0
    return h, 1 / (1 + np.exp(-(h.dot(model["W2"]) + model["b2"])))

for epoch in range(40):
    for x, y in batches(8):
        h, p = forward(x)
        dlogit = (p - y) / len(x)
        dh = dlogit.dot(model["W2"].T)
        dh[h <= 0] = 0
        grad = {"W1": x.T.dot(dh), "b1": dh.sum(0), "W2": h.T.dot(dlogit), "b2": dlogit.sum(0)}
        for k, g in grad.items():
            cache[k] = 0.9 * cache[k] + 0.1 * g ** 2
            model[k] -= 0.01 * g / (np.sqrt(cache[k]) + 1e-6)
    print("accuracy: %.1f%%" % (100 * np.mean((forward(x_all)[1] > 0.5) == y_all)))
