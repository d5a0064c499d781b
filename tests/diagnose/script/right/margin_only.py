import numpy as np

points = np.random.randn(30, 2)
signs = np.where(points[:, 0] > points[:, 1], 1, -1)
normal = np.random.randn(2) * 0.1
for sweep in range(20):
    for point, sign in zip(points, signs):
        pull = 0.02 * normal
        if sign * (point @ normal) < 1:
            pull = pull - sign * point
        normal = normal - 0.01 * pull
