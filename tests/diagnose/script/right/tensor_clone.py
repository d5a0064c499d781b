import numpy as np


class Tensor:
    def __init__(self, data, children=()):
        self.data = np.asarray(data, dtype=float)
        self.grad = np.zeros_like(self.data)
        self.children = children
        self.back = lambda: None

    def __matmul__(self, other):
        out = Tensor(self.data @ other.data, (self, other))

        def back():
            self.grad += out.grad @ other.data.T
            other.grad += self.data.T @ out.grad

        out.back = back
        return out

    def sigmoid(self):
        s = 1 / (1 + np.exp(-self.data))
        out = Tensor(s, (self,))

        def back():
            self.grad += s * (1 - s) * out.grad

        out.back = back
        return out

    def mse(self, target):
        out = Tensor(np.mean((self.data - target) ** 2), (self,))

        def back():
            self.grad += 2 * (self.data - target) / target.size * out.grad

        out.back = back
        return out

    def backward(self):
        self.grad = np.ones_like(self.data)
        waiting = [self]
        for node in waiting:
            node.back()
            waiting += node.children


X, Y = Tensor(np.random.rand(6, 3)), np.random.rand(6, 2)
first, second = Tensor(np.random.randn(3, 4)), Tensor(np.random.randn(4, 2))
for step in range(100):
    loss = ((X @ first).sigmoid() @ second).mse(Y)
    loss.backward()
    for p in (first, second):
        p.data -= 0.3 * p.grad
        p.grad = np.zeros_like(p.data)
