import numpy as np


class Dense:
    def __init__(self, n_in, n_out):
        self.W = np.random.randn(n_in, n_out)
        self.B = np.random.randn(n_out)

    def forward(self, x):
        self.x = x
        self.out = np.tanh(np.dot(x, self.W) + self.B) if self.B.size > 1 else x @ self.W + self.B
        return self.out

    def backward(self, chain):
        chain = chain * (1 - self.out**2) if self.B.size > 1 else chain
        back = self.W @ chain
        self.W = self.W - 0.01 * np.outer(self.x, chain)
        self.B = self.B - 0.01 * chain
        return back


X, Y = np.random.randn(30, 2), np.random.randn(30, 1)
model = [Dense(2, 3), Dense(3, 1)]
signs = np.zeros(30, dtype=int)
for k in range(30):
    x = X[k]
    for layer in model:
        x = layer.forward(x)
    signs[k] = np.round(x[0])
    chain = x - Y[k]
    for layer in model[::-1]:
        chain = layer.backward(chain)
