import numpy as np

np.random.seed(0)
X = np.random.randn(20, 3)
y = np.random.randn(20, 1)
sizes = [3, 5, 4, 1]
W = [np.random.randn(a, b) for a, b in zip(sizes, sizes[1:])]
B = [np.zeros(b) for b in sizes[1:]]
rates = [0.03, 0.02, 0.01]
for i in range(100):
    A = [X]
    for l in range(3):
        z = A[-1] @ W[l] + B[l]
        A.append(np.tanh(z) if l < 2 else z)
    d = (A[-1] - y) / 20
    for l in (2, 1, 0):
        gW, gB = A[l].T @ d, d.sum(0)
        d = d @ W[l].T * (1 - A[l] ** 2)
        W[l] -= rates[l] * gW
        B[l] -= rates[l] * gB
