"""The 2-2-2 network of Matt Mazur's "A Step by Step Backpropagation Example"."""

import microbp as bp

net = bp.Network(
    [
        [[0.35, 0.15, 0.20], [0.35, 0.25, 0.30]],
        [[0.60, 0.40, 0.45], [0.60, 0.50, 0.55]],
    ]
)
run = bp.backprop(net, X=[[0.05, 0.10]], Y=[[0.01, 0.99]], loss="squared")

bp.draw_network(run, focus=(2, 1), digits=4).save("mazur.svg")
bp.explain(run, digits=6).save("mazur.html")
