"""The five shapes of function: what each is given, and its course's defaults."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, Literal, Self

import numpy as np

from microbp._pickles import picklable
from microbp.diagnose.function.conventions import HALF, HALF_OVER_M, WHOLE, Keywords, Penalty
from microbp.diagnose.function.probes import Probe


@picklable
@dataclass(frozen=True)
class Layout:
    """Where a function keeps each weight. The first three fields are its own choice."""

    order: Literal["C", "F"] = "C"  # an unrolled vector is read by rows (C) or by columns (F)
    first_label: int = 0
    biases: bool = True  # whether it takes any
    flipped: tuple[int, ...] = ()  # the matrices whose gradient is unrolled in the other order
    backwards: bool = False  # the gradients come last layer first
    bias_last: bool = False  # the last column is taken for the biases

    @property
    def faulty(self) -> bool:
        return self != self.mended()

    def mended(self) -> Self:
        return replace(self, flipped=(), backwards=False, bias_last=False)

    def faults(self, matrices: int, style: "Style") -> Iterator[Self]:
        for count in range(matrices if style.name == "unrolled" else 0, 0, -1):
            for flipped in combinations(range(1, matrices + 1), count):
                yield replace(self, flipped=flipped)
        if matrices > 1:
            yield replace(self, backwards=True)
        if style.joined and self.biases:
            yield replace(self, bias_last=True)


@picklable
@dataclass(frozen=True)
class Style:
    name: str
    parameters: tuple[str, ...]
    matrix: str  # the course's name for the weights in Θ⁽ℓ⁾, where i = ℓ − 1
    activations: tuple[str, ...] = ("sigmoid",)
    output: str = "sigmoid"
    loss: str = "cross_entropy"
    penalties: tuple[Penalty, ...] = (HALF_OVER_M,)
    first_labels: tuple[int, ...] = ()  # empty where the targets are given one-hot
    batches: bool = True
    joined: bool = False  # biases are column 0 of the weights

    @property
    def signature(self) -> str:
        return f"({', '.join(self.parameters)})"

    def matrix_name(self, layer: int) -> str:
        return self.matrix.format(layer=layer, i=layer - 1)

    def default_output(self, keywords: Keywords) -> str:
        regression = (keywords.loss, self.output) == ("squared", "softmax")
        return keywords.output or ("linear" if regression else self.output)

    def arguments(self, probe: Probe, layout: Layout) -> tuple[Any, ...]:
        """Fresh copies of a probe's arrays, in the order of `parameters`."""
        X, Y = probe.X.copy(), probe.Y.copy()
        # A single output has the targets 0 and 1, wherever the numbers of classes start.
        y: Any = Y.argmax(axis=1) + layout.first_label if Y.shape[1] > 1 else Y[:, 0].astype(int)
        b, W = ([t[:, part].copy() for t in probe.thetas] for part in (np.s_[:1], np.s_[1:]))
        thetas = [np.roll(t, -layout.bias_last, 1) for t in probe.thetas] if layout.biases else W
        if self.name == "thetas":
            return thetas, X, Y, probe.ridge
        if self.name == "unrolled":
            vector = np.concatenate([theta.ravel(layout.order) for theta in thetas])
            return vector, *probe.sizes, X, y, probe.ridge
        if self.name == "nielsen":
            return b, W, X.T.copy(), Y.T.copy()
        if self.name == "cs231n":
            b, W, Y = [column[:, 0] for column in b], [matrix.T.copy() for matrix in W], y
        else:
            X, Y = X.T.copy(), Y.T.copy()
        named = {"W": W, "b": b} if layout.biases else {"W": W}
        parameters = {f"{key}{i + 1}": named[key][i] for i in range(len(W)) for key in named}
        return parameters, X, Y, probe.ridge


_SIZES = ("input_layer_size", "hidden_layer_size", "num_labels")
_STYLES = (
    Style("thetas", ("thetas", "X", "Y", "ridge"), "thetas[{i}]", joined=True),
    Style(
        "unrolled",
        ("nn_params", *_SIZES, "X", "y", "lambda_"),
        "Theta{layer}",
        first_labels=(0, 1),
        joined=True,
    ),
    Style(
        "nielsen", ("biases", "weights", "x", "y"), "weights[{i}]", loss="squared", batches=False
    ),
    Style("columns", ("parameters", "X", "Y", "lambd"), "W{layer}", ("relu", "tanh")),
    Style(
        "cs231n",
        ("params", "X", "y", "reg"),
        "W{layer}",
        ("relu",),
        "softmax",
        penalties=(HALF, WHOLE),
        first_labels=(0,),
    ),
)
STYLES = {style.name: style for style in _STYLES}
