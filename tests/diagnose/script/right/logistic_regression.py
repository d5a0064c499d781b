import numpy as np


class Classifier:
    def fit(self, X, y, rate=0.1, rounds=500):
        m, n = X.shape
        self.w = np.zeros(n)
        self.b = 0
        self.costs = []
        for _ in range(rounds):
            p = 1 / (1 + np.exp(-(X @ self.w + self.b)))
            self.costs.append(float(-np.mean(y * np.log(p + 1e-9) + (1 - y) * np.log(1 - p + 1e-9))))
            dw = (1 / m) * np.dot(X.T, p - y)
            db = (1 / m) * np.sum(p - y)
            self.w -= rate * dw
            self.b -= rate * db


X = np.random.randn(25, 3) * 3 + 1
X = (X - X.mean(axis=0)) / X.std(axis=0)
y = np.where(X[:, 0] + X[:, 2] > 0, 1, 0)
Classifier().fit(X, y)
