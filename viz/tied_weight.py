"""A weight that is used twice, as in two steps of a recurrent unit. Its gradient is a sum."""

import microbp as bp

w, x = bp.Value(0.8, label="w"), bp.Value(2.0, label="x", requires_grad=False)

z1 = w * x
h1 = bp.tanh(z1)
z2 = w * h1
h2 = bp.tanh(z2)
z1.label, h1.label, z2.label, h2.label = "z₁", "h₁", "z₂", "h₂"
h2.backward()

bp.draw(h2).save("tied_weight.svg")
bp.explain(h2).save("tied_weight.html")
