"""A network of Tensors, folded down to its labelled nodes."""

import numpy as np

import microbp as bp

generator = np.random.default_rng(0)
X = bp.Tensor(generator.normal(size=(100, 3)), label="X", requires_grad=False)
y = X.data.prod(axis=1)
W = bp.Tensor(generator.normal(size=(3, 8)), label="W")
v = bp.Tensor(generator.normal(size=8), label="v")

hidden = np.tanh(X @ W)
loss = np.mean((hidden @ v - y) ** 2)
hidden.label, loss.label = "H", "loss"
loss.backward()

bp.draw(loss, named_only=True, digits=3).save("layers.svg")
