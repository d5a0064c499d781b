"""One neuron. Each gradient is the one to its right, times the number on the edge between."""

import microbp as bp

w1, x1 = bp.Value(-1.5, label="w₁"), bp.Value(2.0, label="x₁")
w2, x2 = bp.Value(0.8, label="w₂"), bp.Value(3.0, label="x₂")
b = bp.Value(1.0, label="b")

z = w1 * x1 + w2 * x2 + b
a = bp.sigmoid(z)
z.label, a.label = "z", "a"
a.backward()

bp.draw(a).save("neuron.svg")
