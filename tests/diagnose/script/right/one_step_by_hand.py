import math


def squash(x):
    return 1 / (1 + math.exp(-x))


x1, x2, target = 0.3, 0.8, 0.9
w1, w2, w3, w4, w5, w6 = 0.11, -0.4, 0.7, 0.25, 0.6, -0.35
rate = 0.5

h1 = squash(w1 * x1 + w2 * x2)
h2 = squash(w3 * x1 + w4 * x2)
out = squash(w5 * h1 + w6 * h2)
print("error", 0.5 * (target - out) ** 2)

d_out = (out - target) * out * (1 - out)
d_h1 = d_out * w5 * h1 * (1 - h1)
d_h2 = d_out * w6 * h2 * (1 - h2)
w5 = w5 - rate * d_out * h1
w6 = w6 - rate * d_out * h2
w1 = w1 - rate * d_h1 * x1
w2 = w2 - rate * d_h1 * x2
w3 = w3 - rate * d_h2 * x1
w4 = w4 - rate * d_h2 * x2
print(w1, w2, w3, w4, w5, w6)
