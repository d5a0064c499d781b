"""The δ recursion at one hidden unit of a 3-4-2 network."""

import microbp as bp

net = bp.Network(
    [
        [
            [0.1, 0.4, -0.6, 0.2],
            [-0.3, 0.8, 0.5, 0.1],
            [0.2, -0.7, 0.3, 0.9],
            [0.5, 0.1, -0.2, -0.8],
        ],
        [
            [0.3, -1.2, 1.5, 0.4, 0.7],
            [-0.2, 0.6, -0.9, 1.1, -0.5],
        ],
    ]
)
run = bp.backprop(net, X=[[1.0, -0.5, 2.0]], Y=[[0, 1]])

bp.draw_network(run, focus=(2, 2)).save("recursion.svg")
