"""`Network`: the weights of a layered network, and the functions at its units."""

import os
from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from microbp.textbook import file
from microbp.textbook.equations import Array, forward
from microbp.textbook.examples import as_inputs
from microbp.textbook.inputs import as_count, as_table, one_of


class Network:
    """A fully connected network, laid out as in the textbook.

    Args:
        thetas: One matrix between each layer and the next. `thetas[0][j][k]` leads into hidden
            unit `j` from input `k`, and column 0 holds the biases. The matrices are copied.
        activation: The hidden units: `"sigmoid"`, `"tanh"` or `"relu"`.
        output: The output layer: `"sigmoid"`, `"softmax"` or `"linear"`.

    Examples:
        >>> net = Network([[[1.0, 2.0, 3.0]]], output="linear")  # 1 + 2·x₁ + 3·x₂
        >>> net.predict([[10, 100]])
        array([[321.]])
    """

    __module__ = "microbp"  # for pickles

    def __init__(
        self, thetas: Iterable[ArrayLike], activation: str = "sigmoid", output: str = "sigmoid"
    ) -> None:
        self.activation = one_of("activation", activation, ("sigmoid", "tanh", "relu"))
        self.output = one_of("output", output, ("sigmoid", "softmax", "linear"))
        self.thetas = as_matrices("thetas", thetas)
        _require_chain(self.thetas)

    @classmethod
    def random(
        cls,
        sizes: Iterable[int],
        seed: int | None = None,
        *,
        activation: str = "sigmoid",
        output: str = "sigmoid",
    ) -> Self:
        """Make a network with `sizes` units in its layers, from the input to the output.

        Weights and biases are uniform within ±√(6 / (units before + units after)).

        Examples:
            >>> [theta.shape for theta in Network.random((3, 4, 2), seed=0).thetas]
            [(4, 4), (2, 5)]
        """
        given = list(sizes) if isinstance(sizes, Iterable) else []
        if len(given) < 2:
            raise ValueError(f"sizes must list at least two layers, as in (3, 4, 2), not {sizes}.")
        units = [as_count(f"sizes[{i}]", size, least=1) for i, size in enumerate(given)]
        generator = np.random.default_rng(seed)
        thetas = [
            generator.uniform(-1, 1, (after, before + 1)) * np.sqrt(6 / (before + after))
            for before, after in pairwise(units)
        ]
        return cls(thetas, activation, output)

    @property
    def sizes(self) -> tuple[int, ...]:
        """The number of units in each layer, without the constant a₀."""
        return (self.thetas[0].shape[1] - 1, *(len(theta) for theta in self.thetas))

    def predict(self, X: ArrayLike) -> Array:
        """Return the output layer's activations, one row for each row of X.

        Examples:
            >>> Network([[[0.0, 1.0]]]).predict([[0.0], [1000.0]])
            array([[0.5],
                   [1. ]])
        """
        net = checked_copy(self)
        with np.errstate(all="ignore"):
            _, a = forward(net.thetas, as_inputs(X, net.sizes[0]), net.activation, net.output)
        return a[len(a)]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the network as JSON. If that fails, an existing file stays as it was.

        Examples:
            >>> import tempfile
            >>> with tempfile.TemporaryDirectory() as folder:
            ...     Network.random((3, 4, 2), seed=0).save(f"{folder}/net.json")
            ...     Network.load(f"{folder}/net.json")
            <Network 3-4-2, sigmoid hidden units, sigmoid output>
        """
        net = checked_copy(self)
        file.write(path, net.thetas, net.activation, net.output)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read what `save` wrote, bit for bit, or the network of a problem file."""
        with file.naming(path):
            return cls(**network_fields(file.read(path)))

    def __repr__(self) -> str:
        hidden = f"{self.activation} hidden units, " if len(self.thetas) > 1 else ""
        return f"<Network {'-'.join(map(str, self.sizes))}, {hidden}{self.output} output>"


def checked_copy(network: object) -> Network:
    """Copy a network, checking it again: its attributes may have been changed since it was made."""
    if not isinstance(network, Network):
        raise TypeError(
            f"expected a Network, not {type(network).__name__}. Make one with bp.Network(thetas)."
        )
    return Network(network.thetas, network.activation, network.output)


def network_fields(fields: Mapping[str, Any]) -> dict[str, Any]:
    """The fields of a file that describe its network."""
    return {key: fields[key] for key in ("thetas", "activation", "output") if key in fields}


def as_matrices(name: str, given: object) -> list[Array]:
    """Copy a list of one or more matrices."""
    listed = isinstance(given, Iterable) and not isinstance(given, str | Mapping)
    matrices = []
    for i, matrix in enumerate(given if isinstance(given, Iterable) and listed else []):
        matrices.append(as_table(f"{name}[{i}]", matrix))
        if matrices[i].ndim != 2:
            raise ValueError(
                f"{name}[{i}] is flat. {name} is a list of matrices, each a list of rows: "
                "even a single unit is written [[[bias, w1, w2]]]."
            )
    if not matrices:
        raise ValueError(f"{name} must be a list of one or more matrices.")
    return matrices


def _require_chain(thetas: list[Array]) -> None:
    for i, theta in enumerate(thetas):
        rows, columns = theta.shape
        if i > 0 and columns != len(thetas[i - 1]) + 1:
            units = len(thetas[i - 1])
            raise ValueError(
                f"the weight shapes do not chain: thetas[{i}] has shape {theta.shape} but needs "
                f"{units + 1} columns, one for the bias and one for each of the {units} rows of "
                f"thetas[{i - 1}]."
            )
        if rows == 0 or columns < 2:
            raise ValueError(
                f"thetas[{i}] has shape {theta.shape}. It needs a row for each unit, and in "
                "each row a bias and at least one weight."
            )
