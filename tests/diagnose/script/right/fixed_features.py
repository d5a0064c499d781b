import numpy as np
X = np.random.randn(20, 3)
Y = X[:, :1] * X[:, 1:2]
projection = np.random.randn(3, 9)
readout = np.zeros((9, 1))
for epoch in range(100):
    features = np.tanh(X @ projection)
    readout -= 0.01 * features.T @ (features @ readout - Y)
