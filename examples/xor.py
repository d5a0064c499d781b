"""XOR, one number at a time: a small network of Values, trained by a loop that you can read."""

import random

import microbp as bp
from microbp.optim import SGD

EXAMPLES = [((0, 0), 0), ((0, 1), 1), ((1, 0), 1), ((1, 1), 0)]

random.seed(0)
hidden = [[bp.Value(random.uniform(-1, 1)) for _ in range(3)] for _ in range(4)]
output = [bp.Value(random.uniform(-1, 1)) for _ in range(5)]


def weighted_input(theta, inputs):
    bias, *weights = theta
    return bias + sum(w * a for w, a in zip(weights, inputs, strict=True))


def predict(x):
    a = [bp.tanh(weighted_input(theta, x)) for theta in hidden]
    return bp.sigmoid(weighted_input(output, a))


optimizer = SGD([w for theta in [*hidden, output] for w in theta], learning_rate=0.2, momentum=0.9)
for step in range(201):
    cost = -sum(bp.log(predict(x) if y else 1 - predict(x)) for x, y in EXAMPLES) / 4
    optimizer.zero_grad()
    cost.backward()
    optimizer.step()
    if step % 50 == 0:
        print(f"step {step:3}  cost {cost:.4f}")

for x, y in EXAMPLES:
    print(f"{x} -> {predict(x):.3f}")
    assert abs(predict(x).data - y) < 0.05, "the network has not learnt XOR"
