"""`Problem`: a network with its examples and its objective, all checked against each other."""

import os
from dataclasses import dataclass, replace
from importlib import resources
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from microbp.textbook import file
from microbp.textbook.digits import allowances
from microbp.textbook.equations import Array
from microbp.textbook.examples import as_inputs, as_loss, as_targets, require_equal_rows
from microbp.textbook.inputs import as_number
from microbp.textbook.network import Network, as_matrices, checked_copy, network_fields

# Without these limits, a short file could ask for hours or terabytes.
MAX_LAYERS = 1_000
MAX_ACTIVATIONS = 20_000_000  # examples × units


@dataclass(frozen=True, eq=False)
class Problem:
    """Made by `pose`. `gradients` are someone's own answer, each right to within its allowance."""

    network: Network
    X: Array
    Y: Array
    ridge: float
    loss: str
    gradients: list[Array] | None = None
    allowances: list[Array] | None = None


def pose(
    network: Network, X: ArrayLike, Y: ArrayLike, ridge: float = 0.0, loss: str = "cross_entropy"
) -> Problem:
    """Check and copy what a user passed. Y comes out with one column per output."""
    network = checked_copy(network)
    loss = as_loss(loss, network.output)
    inputs = as_inputs(X, network.sizes[0])
    targets = as_targets(Y, network.sizes[-1], network.output, loss)
    require_equal_rows(len(inputs), len(targets))
    return Problem(network, inputs, targets, as_number("ridge", ridge), loss)


def as_gradients(given: object, network: Network) -> list[Array]:
    """Check and copy gradients, which must be shaped like the network's weights."""
    gradients = as_matrices("gradients", given)
    shapes, expected = [g.shape for g in gradients], [theta.shape for theta in network.thetas]
    if shapes != expected:
        raise ValueError(f"gradients has the shapes {shapes}, but must match thetas: {expected}.")
    return gradients


def read_problem(path: str | os.PathLike[str]) -> Problem:
    """Read a problem file."""
    with file.naming(path):
        fields = file.read(path)
        if _length(fields["thetas"]) >= MAX_LAYERS:
            raise ValueError(f"the network has more layers than the limit of {MAX_LAYERS:,}.")
        network = Network(**network_fields(fields))
        _require_examples(fields, network)
        options = {key: fields[key] for key in ("ridge", "loss") if key in fields}
        problem = pose(network, fields["X"], fields["Y"], **options)
        if fields.get("gradients") is None:
            return problem
        gradients = as_gradients(fields["gradients"], network)
        return replace(
            problem, gradients=gradients, allowances=allowances(fields["typed_gradients"])
        )


def default_problem() -> Problem:
    """Fisher's iris data on a 4-5-4-3 network, whose weights have two decimals."""
    lines = resources.files(__package__).joinpath("iris.csv").read_text("utf-8").splitlines()
    table = np.loadtxt(lines, delimiter=",")
    thetas = [theta.round(2) for theta in Network.random((4, 5, 4, 3), seed=0).thetas]
    return pose(Network(thetas), table[:, :4], table[:, 4], ridge=0.7)


def _require_examples(fields: dict[str, Any], network: Network) -> None:
    for key in ("X", "Y"):
        if key not in fields:
            raise ValueError(f"the key {key!r} is missing. A problem needs 'thetas', 'X' and 'Y'.")
        rows, units = _length(fields[key]), sum(network.sizes)
        if rows * units > MAX_ACTIVATIONS:
            raise ValueError(
                f"{rows:,} examples times {units:,} units is past the limit of "
                f"{MAX_ACTIVATIONS:,}. Use fewer examples."
            )


def _length(field: object) -> int:
    return len(field) if isinstance(field, list) else 0
