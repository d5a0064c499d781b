import numpy as np

def g(z):
    return 1 / (1 + np.exp(-z))

X = np.matrix("0.1 0.9; 0.8 0.2; 0.9 0.9; 0.2 0.1; 0.3 0.7; 0.7 0.8")
y = np.matrix("1 0; 1 0; 0 1; 0 1; 1 0; 0 1")
m = X.shape[0]
theta1 = np.matrix(np.random.random((4, 3)) - 0.5)
theta2 = np.matrix(np.random.random((2, 5)) - 0.5)
alpha = 1.0

for k in range(120):
    a1 = np.insert(X, 0, values=np.ones(m), axis=1)
    z2 = a1 * theta1.T
    a2 = np.insert(g(z2), 0, values=np.ones(m), axis=1)
    h = g(a2 * theta2.T)
    J = -np.sum(np.multiply(y, np.log(h)) + np.multiply(1 - y, np.log(1 - h))) / m
    delta1 = np.zeros(theta1.shape)
    delta2 = np.zeros(theta2.shape)
    for t in range(m):
        d3t = h[t, :] - y[t, :]
        z2t = np.insert(z2[t, :], 0, values=np.ones(1))
        d2t = np.multiply(d3t * theta2, np.multiply(g(z2t), 1 - g(z2t)))
        delta1 = delta1 + d2t[:, 1:].T * a1[t, :]
        delta2 = delta2 + d3t.T * a2[t, :]
    theta1 = theta1 - alpha * delta1 / m
    theta2 = theta2 - alpha * delta2 / m
    if k % 30 == 0:
        print("J =", J)
