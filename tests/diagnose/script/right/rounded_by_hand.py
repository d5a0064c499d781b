import math
w1, w2, w3, b1, b2 = 0.15, 0.2, 0.4, 0.35, 0.6
def sig(z): return round(1 / (1 + math.exp(-z)), 4)
for epoch in range(20):
    for x1, x2, t in [(0.05, 0.1, 0.01), (0.9, 0.3, 0.99), (0.4, 0.8, 0.5)]:
        h = sig(w1 * x1 + w2 * x2 + b1)
        o = sig(w3 * h + b2)
        do = round((t - o) * o * (1 - o), 4)
        dh = round(do * w3 * h * (1 - h), 4)
        w3 = round(w3 + 0.5 * do * h, 4)
        b2 = round(b2 + 0.5 * do, 4)
        w1 = round(w1 + 0.5 * dh * x1, 4)
        w2 = round(w2 + 0.5 * dh * x2, 4)
        b1 = round(b1 + 0.5 * dh, 4)
    print(epoch, round(o))
