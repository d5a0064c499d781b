"""The 2-2-2 network of Matt Mazur's "A Step by Step Backpropagation Example"."""

import microbp as bp

net = bp.Network(
    [
        [[0.35, 0.15, 0.20], [0.35, 0.25, 0.30]],
        [[0.60, 0.40, 0.45], [0.60, 0.50, 0.55]],
    ]
)
run = bp.backprop(net, X=[[0.05, 0.10]], Y=[[0.01, 0.99]], loss="squared")

# He numbers the weights row by row, and leaves the biases out.
places = [(layer, j, k) for layer in (1, 2) for j in (1, 2) for k in (1, 2)]
names = {place: f"w{i}" for i, place in enumerate(places, start=1)}

bp.draw_network(run, focus=(2, 1), digits=4, names=names).save("mazur.svg")
bp.explain(run, digits=6, names=names).save("mazur.html")
