"""A 2-8-1 network learns two moons: its decision boundary at three moments, and its cost."""

import matplotlib
import numpy as np
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

import microbp as bp

BLUE, ORANGE, PURPLE = "#1f6fb5", "#d9730d", "#6a1b9a"
MOMENTS = (10, 100, 600)

generator = np.random.default_rng(0)
y = np.arange(120) % 2
angle = generator.uniform(0, np.pi, len(y))
arc = np.column_stack([np.cos(angle) - 0.5, np.sin(angle) - 0.25])
X = np.where(y[:, None], -arc, arc) + generator.normal(0, 0.12, arc.shape)

start = bp.Network.random((2, 8, 1), seed=0, activation="tanh")
fits = [
    bp.fit(start, X, y, ridge=0.02, optimizer="sgd", learning_rate=1.0, steps=n) for n in MOMENTS
]

with matplotlib.rc_context({"font.size": 14, "svg.hashsalt": "microbp", "svg.fonttype": "none"}):
    figure = Figure(figsize=(12, 6.4), layout="constrained")
    panels = figure.subplot_mosaic([[*MOMENTS], ["cost"] * 3], height_ratios=[3, 2])
    across, up = np.meshgrid(np.linspace(-2, 2, 61), np.linspace(-1.5, 1.5, 61))
    shades = LinearSegmentedColormap.from_list("classes", ["#9ccbf0", "white", "#fac68c"])
    for steps, fit in zip(MOMENTS, fits, strict=True):
        panel = panels[steps]
        grid = np.column_stack([across.ravel(), up.ravel()])
        chance = fit.network.predict(grid).reshape(across.shape)
        filled = panel.contourf(across, up, chance, levels=np.linspace(0, 1, 11), cmap=shades)
        panel.contour(across, up, chance, levels=[0.5], colors="black", linewidths=2)
        for label, colour, marker in (0, BLUE, "o"), (1, ORANGE, "^"):
            panel.scatter(*X[y == label].T, s=26, color=colour, marker=marker, label=f"y = {label}")
        right = np.mean((fit.network.predict(X)[:, 0] > 0.5) == y)
        panel.set(title=f"Step {steps}: {right:.0%} right", xticks=[], yticks=[])
    panels[MOMENTS[0]].legend(loc="lower right", handletextpad=0, borderpad=0.3)
    figure.colorbar(filled, ax=panels[MOMENTS[-1]], label="output a", ticks=[0, 0.5, 1])

    costs = np.asarray(fits[-1].costs)
    marked = np.minimum(MOMENTS, len(costs) - 1)
    panels["cost"].plot(costs, "-o", color=PURPLE, linewidth=2.5, markevery=list(marked), ms=9)
    panels["cost"].set(xlabel="step of gradient descent", ylabel="cost J", ylim=(0, None))
    panels["cost"].spines[["top", "right"]].set_visible(False)
    figure.savefig("training.svg", metadata={"Date": None, "Creator": None})
