import numpy as np

sizes = [3, 4, 4, 2]
weights, biases = [], []
for a, b in zip(sizes, sizes[1:]):
    w = np.random.randn(a, b)
    weights.append(w)
    biases.append(np.full(b, 0.1))
X, Y = np.random.randn(10, 3), np.random.randn(10, 2)


def leaky(z):
    return np.where(z > 0, z, 0.1 * z)


def leaky_slope(z):
    return np.where(z > 0, 1.0, 0.1)


for step in range(300):
    zs, acts = [], [X]
    for k in range(3):
        zs.append(acts[-1] @ weights[k] + biases[k])
        acts.append(leaky(zs[-1]) if k < 2 else zs[-1])
    print("mse", np.mean((acts[-1] - Y) ** 2).item())
    delta = 2 * (acts[-1] - Y) / Y.size
    dW, dB = [], []
    for k in (2, 1, 0):
        dW.insert(0, acts[k].T @ delta)
        dB.insert(0, np.sum(delta, axis=0))
        if k > 0:
            delta = (delta @ weights[k].T) * leaky_slope(zs[k - 1])
    norm = np.sqrt(sum(np.sum(g**2) for g in dW + dB))
    scale = min(1.0, 0.5 / norm)
    for k in range(3):
        weights[k] *= 1 - 0.001
        weights[k] -= 0.05 * scale * dW[k]
        biases[k] -= 0.05 * scale * dB[k]
