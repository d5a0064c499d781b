import random

random.seed(1)


class V:
    def __init__(s, d, ch=(), lg=()):
        s.data, s.grad, s.ch, s.lg = d, 0, ch, lg

    def __add__(s, o):
        o = o if isinstance(o, V) else V(o)
        return V(s.data + o.data, (s, o), (1, 1))

    def __mul__(s, o):
        o = o if isinstance(o, V) else V(o)
        return V(s.data * o.data, (s, o), (o.data, s.data))

    __radd__ = __add__

    def relu(s):
        return V(0 if s.data < 0 else s.data, (s,), (float(s.data > 0),))

    def backward(s):
        topo, seen = [], set()

        def b(v):
            if v not in seen:
                seen.add(v)
                for c in v.ch:
                    b(c)
                topo.append(v)

        b(s)
        s.grad = 1
        for v in reversed(topo):
            for c, l in zip(v.ch, v.lg):
                c.grad += l * v.grad


class N:
    def __init__(s, n):
        s.w = [V(random.uniform(-1, 1)) for _ in range(n)]
        s.b = V(0)

    def __call__(s, x):
        return sum((w * a for w, a in zip(s.w, x)), s.b)


H = [N(2) for _ in range(4)]
O = N(4)
ps = [p for n in H + [O] for p in n.w + [n.b]]
D = [([random.gauss(0, 1), random.gauss(0, 1)], random.choice([-1, 1])) for _ in range(7)]
for k in range(100):
    loss = sum((O([n(x).relu() for n in H]) * -y + 1).relu() for x, y in D) * (1 / 7)
    for p in ps:
        p.grad = 0
    loss.backward()
    for p in ps:
        p.data -= (1 - 0.9 * k / 100) * 0.1 * p.grad
    print(k, loss.data)
