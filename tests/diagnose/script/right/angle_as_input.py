import math
import random

w, v, c = random.random(), random.random(), 0.0
theta = random.random()
for i in range(200):
    theta = theta + 0.3
    x1, x2 = math.sin(theta), theta * 0.1
    error = w * x1 + v * x2 + c - math.cos(theta - 1)
    w -= 0.05 * error * x1
    v -= 0.05 * error * x2
    c -= 0.05 * error
