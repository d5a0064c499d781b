import numpy as np
sizes = [2, 4, 3, 1]
W = np.empty(3, dtype=object); B = np.empty(3, dtype=object)
for i in range(3):
    W[i] = np.random.randn(sizes[i], sizes[i+1])
    B[i] = np.ones((1, sizes[i+1]))
X = np.array([[0,0],[0,1],[1,0],[1,1]]); y = np.array([[1],[0],[0],[1]])
for e in range(100):
    A = [X]
    for w, b in zip(W, B):
        A.append(1/(1+np.exp(-np.clip(A[-1] @ w + b, -500, 500))))
    gW = np.empty(3, dtype=object); gB = np.empty(3, dtype=object)
    err = A[-1] - y
    for i in reversed(range(3)):
        delta = err*A[i+1]*(1-A[i+1])
        gW[i] = A[i].T @ delta
        gB[i] = delta.sum(axis=0, keepdims=True)
        err = delta @ W[i].T
    W = W - 0.7*gW
    B = B - 0.7*gB
print(A[-1].round(2))
