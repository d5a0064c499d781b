"""The five shapes of function: what each is given, what it returns, and its course's defaults."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from microbp.diagnose import results
from microbp.diagnose.conventions import HALF, HALF_OVER_M, WHOLE, Penalty
from microbp.diagnose.layout import Layout, Shape
from microbp.diagnose.probes import Probe, class_numbers
from microbp.textbook.equations import Array


@dataclass(frozen=True)
class Style:
    """`give` makes fresh arguments, in the order of `parameters`, and `read` takes the result."""

    name: str
    parameters: tuple[str, ...]
    give: Callable[[Probe, Layout], tuple[Any, ...]]
    read: Callable[[Any, Sequence[Shape], Layout], list[results.Read]]
    matrix_name: Callable[[int], str]  # the course's name for the weights in Θ⁽ℓ⁾
    parts: int = 1  # how many things the gradients come in; 0 for any number
    activations: tuple[str, ...] = ("sigmoid",)
    output: str = "sigmoid"
    loss: str = "cross_entropy"
    penalties: tuple[Penalty, ...] = (HALF_OVER_M,)
    first_labels: tuple[int, ...] = ()  # empty where the targets are given one-hot
    batches: bool = True
    joined: bool = False  # biases are column 0 of the weights

    @property
    def unrolled(self) -> bool:
        return self.name == "unrolled"

    @property
    def signature(self) -> str:
        return f"({', '.join(self.parameters)})"


def _thetas(probe: Probe, layout: Layout) -> tuple[Any, ...]:
    return layout.give(probe.thetas), probe.X.copy(), probe.Y.copy(), probe.ridge


def _unrolled(probe: Probe, layout: Layout) -> tuple[Any, ...]:
    vector = layout.unroll(layout.give(probe.thetas))
    # A single output has the targets 0 and 1, wherever the numbers of classes start.
    y = class_numbers(probe.Y) + (layout.first_label if probe.sizes[-1] > 1 else 0)
    return vector, *probe.sizes, probe.X.copy(), y, probe.ridge


def _nielsen(probe: Probe, layout: Layout) -> tuple[Any, ...]:
    biases = [theta[:, :1].copy() for theta in probe.thetas]
    weights = [theta[:, 1:].copy() for theta in probe.thetas]
    return biases, weights, probe.X.T.copy(), probe.Y.T.copy()


def _columns(probe: Probe, layout: Layout) -> tuple[Any, ...]:
    parameters: dict[str, Array] = {}
    for n, theta in enumerate(probe.thetas, start=1):
        parameters |= {f"W{n}": theta[:, 1:].copy(), f"b{n}": theta[:, :1].copy()}
    return parameters, probe.X.T.copy(), probe.Y.T.copy(), probe.ridge


def _cs231n(probe: Probe, layout: Layout) -> tuple[Any, ...]:
    params: dict[str, Array] = {}
    for n, theta in enumerate(probe.thetas, start=1):
        params |= {f"W{n}": theta[:, 1:].T.copy(), f"b{n}": theta[:, 0].copy()}
    return params, probe.X.copy(), class_numbers(probe.Y) + layout.first_label, probe.ridge


_SIZES = ("input_layer_size", "hidden_layer_size", "num_labels")
_STYLES = (
    Style(
        "thetas",
        ("thetas", "X", "Y", "ridge"),
        _thetas,
        results.read_matrices,
        lambda n: f"thetas[{n - 1}]",
        parts=0,
        joined=True,
    ),
    Style(
        "unrolled",
        ("nn_params", *_SIZES, "X", "y", "lambda_"),
        _unrolled,
        results.read_vector,
        lambda n: f"Theta{n}",
        first_labels=(0, 1),
        joined=True,
    ),
    Style(
        "nielsen",
        ("biases", "weights", "x", "y"),
        _nielsen,
        results.read_nablas,
        lambda n: f"weights[{n - 1}]",
        parts=2,
        loss="squared",
        batches=False,
    ),
    Style(
        "columns",
        ("parameters", "X", "Y", "lambd"),
        _columns,
        partial(results.read_dictionary, prefix="d", by_input=False),
        lambda n: f"W{n}",
        activations=("relu", "tanh"),
    ),
    Style(
        "cs231n",
        ("params", "X", "y", "reg"),
        _cs231n,
        partial(results.read_dictionary, prefix="", by_input=True),
        lambda n: f"W{n}",
        activations=("relu",),
        output="softmax",
        penalties=(HALF, WHOLE),
        first_labels=(0,),
    ),
)
STYLES = {style.name: style for style in _STYLES}
