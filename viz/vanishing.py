"""δ shrinks on its way back through a deep sigmoid network, because h′ is never above 1/4."""

import microbp as bp

net = bp.Network.random((2, 3, 3, 3, 3, 1), seed=3)
run = bp.backprop(net, X=[[1.0, -1.0]], Y=[0])

bp.draw_network(run, focus=(2, 1), weights=False).save("vanishing.svg")
