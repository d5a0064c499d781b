"""Thirty steps of a recurrent network. The picture folds all but the first and the last."""

import numpy as np

import microbp as bp

W, h = bp.Tensor([[0.5, -0.3], [0.2, 0.9]], label="W"), bp.Tensor([1.0, -1.0], label="h₀")
for _ in range(30):
    h = np.tanh(W @ h)
loss = h.sum()
h.label, loss.label = "h₃₀", "loss"
loss.backward()

bp.draw(loss, digits=3).save("recurrent.svg")
