import numpy as np


def g(z):
    return 1.0 / (1.0 + np.exp(-z))


def cost_and_gradient(params, X, Y, lam):
    Theta1 = params[:15].reshape(5, 3)
    Theta2 = params[15:].reshape(2, 6)
    m = X.shape[0]
    a1 = np.hstack([np.ones((m, 1)), X])
    z2 = a1.dot(Theta1.T)
    a2 = np.insert(g(z2), 0, 1, axis=1)
    a3 = g(a2.dot(Theta2.T))
    J = np.sum(-Y * np.log(a3) - (1 - Y) * np.log(1 - a3)) / m
    J += lam / (2 * m) * (np.sum(Theta1[:, 1:] ** 2) + np.sum(Theta2[:, 1:] ** 2))
    d3 = a3 - Y
    d2 = d3.dot(Theta2[:, 1:]) * g(z2) * (1 - g(z2))
    D1 = d2.T.dot(a1) / m
    D2 = d3.T.dot(a2) / m
    D1[:, 1:] += lam / m * Theta1[:, 1:]
    D2[:, 1:] += lam / m * Theta2[:, 1:]
    return J, np.concatenate([D1.ravel(), D2.ravel()])


X = np.random.rand(9, 2)
Y = np.eye(2)[(X[:, 0] > X[:, 1]).astype(int)]
params = np.random.rand(27) * 2 - 1
history = []
for i in range(400):
    J, grad = cost_and_gradient(params, X, Y, 0.7)
    params = params - 0.5 * grad
    history.append(J)
