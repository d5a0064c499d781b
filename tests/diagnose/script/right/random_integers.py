import numpy as np
data = [(np.array([[a],[b]]), a ^ b) for a in (0,1) for b in (0,1)]
W1 = np.random.randint(-50,50,(3,2))/50; W2 = np.random.randint(-50,50,(1,3))/50
b1 = np.zeros((3,1)); b2 = np.zeros((1,1))
def s(z): return .5*(1+np.tanh(z/2))
for ep in range(70):
    G1 = G2 = g1 = g2 = 0
    for x, y in data:
        h = s(W1 @ x + b1); a = s(W2 @ h + b2)
        up = (y/a - (1-y)/(1-a))*a*(1-a)
        low = W2.T @ up*h*(1-h)
        G2 = G2 + up @ h.T; g2 = g2 + up
        G1 = G1 + low @ x.T; g1 = g1 + low
    W1 += G1/4; b1 += g1/4
    W2 += G2/4; b2 += g2/4
print(W1, W2)
