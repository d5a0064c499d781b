import math, random

random.seed(1)


def act(z):
    return 1 / (1 + math.exp(-z))


def slope(f, z):
    return (f(z + 0.001) - f(z)) / 0.001


w1, w2, b1, b2 = (random.random() for _ in range(4))
for i in range(1000):
    x = random.random()
    t = x * x
    z1 = w1 * x + b1
    a = act(z1)
    z2 = w2 * a + b2
    o = act(z2)
    cost = (o - t) ** 2
    d2 = 2 * (o - t) * slope(act, z2)
    d1 = d2 * w2 * slope(act, z1)
    w2, b2, w1, b1 = w2 - 0.5 * d2 * a, b2 - 0.5 * d2, w1 - 0.5 * d1 * x, b1 - 0.5 * d1
