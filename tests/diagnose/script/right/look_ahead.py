import numpy as np

def softplus(z):
    return np.log1p(np.exp(z))

def softplus_grad(z):
    return 1 / (1 + np.exp(-z))

def gradients(theta, x, y):
    A, a, B, b = theta
    z = x @ A + a
    h = softplus(z)
    res = h @ B + b - y
    back = (res @ B.T) * softplus_grad(z)
    n = len(x)
    return np.mean(res ** 2) / 2, [x.T @ back / n, back.mean(0), h.T @ res / n, res.mean(0)]

x = np.linspace(-2, 2, 21)[:, None]
y = x ** 2 + 0.1 * np.random.randn(21, 1)
theta = [np.random.randn(1, 5), np.zeros(5), np.random.randn(5, 1) * 0.5, np.zeros(1)]
vel = [np.zeros_like(t) for t in theta]
mu, lr = 0.9, 0.02

for k in range(200):
    lookahead = [t + mu * v for t, v in zip(theta, vel)]
    loss, grads = gradients(lookahead, x, y)
    vel = [mu * v - lr * g for v, g in zip(vel, grads)]
    theta = [t + v for t, v in zip(theta, vel)]
    if k % 50 == 0:
        print("k = {}, loss = {:.4g}".format(k, loss))
