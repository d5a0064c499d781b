import numpy as np
class RNN:
    def __init__(s):
        s.p = {'u': np.random.randn(3), 'w': np.random.randn(3,3)*.7, 'v': np.random.randn(3)}
    def learn(s, bits):
        p = s.p; H = [np.zeros(3)]
        for b in bits:
            H.append(1/(1+np.exp(-(p['u']*b + H[-1] @ p['w']))))
        o = 1/(1+np.exp(-H[-1] @ p['v']))
        e = o - sum(bits) % 2
        g = {'u': 0, 'w': 0, 'v': e*H[-1]}
        dh = e*p['v']
        for t in range(len(bits))[::-1]:
            dz = dh*H[t+1]*(1-H[t+1])
            g['u'] += dz*bits[t]
            g['w'] += np.outer(H[t], dz)
            dh = p['w'] @ dz
        norm = np.sqrt(sum(np.sum(x**2) for x in g.values()))
        for k in p: p[k] -= .2*g[k]*min(1, 1/norm)
        return abs(e)
r = RNN()
print(np.mean([r.learn(np.random.randint(0,2,4)) for _ in range(100)]))
