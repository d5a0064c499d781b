import random, math
class Neuron:
    def __init__(s, n):
        s.w = [round(random.uniform(-1,1), 3) for _ in range(n)]
        s.b = 0
    def fire(s, x):
        s.x = x
        s.o = math.tanh(sum(map(lambda a, b: a*b, s.w, x)) + s.b)
        return s.o
    def blame(s, e):
        s.d = e*(1 - s.o**2)
    def fix(s):
        s.w = [w + .1*s.d*x for w, x in zip(s.w, s.x)]
        s.b += .1*s.d
hid = [Neuron(2) for _ in range(3)]; top = Neuron(3)
for i in range(250):
    a, b = random.choice([-1,1]), random.choice([-1,1])
    o = top.fire([n.fire([a,b]) for n in hid])
    top.blame(-a*b - o)
    for j, n in enumerate(hid):
        n.blame(top.d*top.w[j])
    for n in hid + [top]: n.fix()
print(a, b, o)
