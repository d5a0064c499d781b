import numpy as np
import scipy.optimize as opt

np.random.seed(0)
X = np.random.randn(20, 3)
Y = np.eye(2)[np.random.randint(0, 2, 20)]
g = lambda z: 1 / (1 + np.exp(-z))


def unroll(p):
    return p[:16].reshape(4, 4), p[16:].reshape(2, 5)


def forward(p, X):
    T1, T2 = unroll(p)
    a1 = np.c_[np.ones(len(X)), X]
    a2 = np.c_[np.ones(len(X)), g(a1 @ T1.T)]
    return a1, a2, g(a2 @ T2.T)


def cost(p, X, Y, lam):
    T1, T2 = unroll(p)
    h = forward(p, X)[2]
    J = -np.sum(Y * np.log(h) + (1 - Y) * np.log(1 - h)) / len(X)
    return J + lam / (2 * len(X)) * (np.sum(T1[:, 1:] ** 2) + np.sum(T2[:, 1:] ** 2))


def gradient(p, X, Y, lam):
    T1, T2 = unroll(p)
    a1, a2, h = forward(p, X)
    d3 = h - Y
    d2 = (d3 @ T2 * a2 * (1 - a2))[:, 1:]
    D1 = d2.T @ a1 / len(X)
    D2 = d3.T @ a2 / len(X)
    D1[:, 1:] += lam / len(X) * T1[:, 1:]
    D2[:, 1:] += lam / len(X) * T2[:, 1:]
    return np.r_[D1.ravel(), D2.ravel()]


p0 = np.random.rand(26) * 0.24 - 0.12
res = opt.fmin_cg(cost, p0, fprime=gradient, args=(X, Y, 1.0), maxiter=50)
