import numpy as np

x = np.array([0.5, 1.0, 2.5, 3.0])
y = np.array([1.2, 1.9, 5.1, 5.8])
slope, intercept = np.random.rand(), np.random.rand()
for sweep in range(100):
    slope -= 0.05 * np.mean((slope * x + intercept - y) * x)
    intercept -= 0.05 * np.mean(slope * x + intercept - y)
