"""δ shrinks on its way back through a deep sigmoid network, because h′ is never above 1/4."""

import microbp as bp

start = bp.Network.random((2, 3, 3, 3, 3, 1), seed=3)
# With weights of one sign, no δ is small merely because its contributions cancel.
net = bp.Network([abs(theta) / 2 for theta in start.thetas])
run = bp.backprop(net, X=[[1.0, -1.0]], Y=[0])

bp.draw_network(run, focus=(2, 1), weights=False).save("vanishing.svg")
