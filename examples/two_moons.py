"""Two moons: write the loss of one example in NumPy, and compile its gradient over all rows."""

import numpy as np

import microbp as bp

rng = np.random.default_rng(0)


def moons(m):
    """Two interlocking half circles, labelled −1 and +1."""
    angle, y = rng.uniform(0, np.pi, m), rng.choice([-1.0, 1.0], m)
    X = y[:, None] * np.c_[np.cos(angle) - 0.5, np.sin(angle) - 0.25]
    return X + rng.normal(0, 0.1, X.shape), y


def score(p, x):
    return np.tanh(x @ p["W"] + p["b"]) @ p["v"] + p["c"]


def example_loss(p, x, y):
    return bp.softplus(-y * score(p, x))


X, y = moons(400)
p = {"W": rng.normal(size=(2, 8)), "b": np.zeros(8), "v": rng.normal(size=8), "c": 0.0}
cost_and_gradient = bp.compile(bp.value_and_grad(example_loss), rows=(1, 2), reduce="mean")
for step in range(501):
    cost, gradient = cost_and_gradient(p, X, y)
    p = {name: p[name] - 1.0 * gradient[name] for name in p}
    if step % 100 == 0:
        print(f"step {step:3}  cost {cost:.4f}")

for height in np.linspace(1.2, -1.2, 13):
    row = np.c_[np.linspace(-1.8, 1.8, 60), np.full(60, height)]
    print("".join(np.where(score(p, row) > 0, "#", ".")))

X, y = moons(1000)
accuracy = np.mean(np.sign(score(p, X)) == y)
print(f"accuracy on fresh points: {accuracy:.1%} ({cost_and_gradient.backend} back end)")
assert accuracy > 0.98, "the moons have not been told apart"
