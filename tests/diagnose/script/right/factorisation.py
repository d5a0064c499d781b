import numpy as np
np.random.seed(41)

R = np.array([[5, 3, 0, 1], [4, 0, 0, 1], [1, 1, 0, 5], [1, 0, 2, 4], [0, 1, 5, 4]])
users, items = R.shape
P = np.random.normal(scale=0.5, size=(users, 2))
Q = np.random.normal(scale=0.5, size=(items, 2))
b_u, b_i = np.zeros(users), np.zeros(items)
mean = R[R > 0].mean()
alpha, beta = 0.05, 0.02
known = [(u, i) for u in range(users) for i in range(items) if R[u, i] > 0]

for sweep in range(30):
    np.random.shuffle(known)
    for u, i in known:
        e = R[u, i] - (mean + b_u[u] + b_i[i] + P[u, :].dot(Q[i, :]))
        b_u[u] += alpha * (e - beta * b_u[u])
        b_i[i] += alpha * (e - beta * b_i[i])
        old = P[u, :].copy()
        P[u, :] += alpha * (e * Q[i, :] - beta * P[u, :])
        Q[i, :] += alpha * (e * old - beta * Q[i, :])
    full = mean + b_u[:, None] + b_i[None, :] + P.dot(Q.T)
    if (sweep + 1) % 10 == 0:
        print("Iteration: %d ; rmse = %.4f" % (sweep + 1, np.sqrt(np.mean((R - full)[R > 0] ** 2))))
