"""A node that is used twice. Its gradient is the sum of what comes back along both paths."""

import microbp as bp

w, x = bp.Value(0.5, label="w"), bp.Value(3.0, label="x")

h = w * x
square, wave = h**2, bp.cos(h)
L = square + wave
h.label, square.label, wave.label, L.label = "h", "p", "q", "L"
L.backward()

bp.draw(L).save("shared_node.svg")
bp.explain(L).save("shared_node.html")
