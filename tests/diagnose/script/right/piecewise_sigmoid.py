import numpy as np
y = np.arange(9) % 3
X = np.c_[np.ones(9), np.cos(2*y) + .2*np.random.randn(9), np.sin(2*y)]
def h(th, X):
    z = X @ th
    return np.where(z >= 0, 1/(1+np.exp(-abs(z))), np.exp(-abs(z))/(1+np.exp(-abs(z))))
def descend(X, t, lam=.1):
    th = np.zeros(3)
    for _ in range(40):
        temp = th.copy()
        for j in range(3):
            temp[j] = th[j] - .5/9*(np.sum((h(th, X) - t)*X[:,j]) + (lam*th[j] if j else 0))
        th = temp
    return th
allth = np.array([descend(X, (y == c).astype(int)) for c in range(3)])
print((np.argmax(X @ allth.T, 1) == y).mean())
