"""Check that the examples X and Y fit a network and its loss."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from microbp.textbook.equations import Array
from microbp.textbook.inputs import as_table, cell_name, one_of

_LOSSES_OF_OUTPUT = {
    "sigmoid": ("cross_entropy", "deviance", "squared"),
    "softmax": ("cross_entropy", "deviance"),
    "linear": ("squared",),
}
_SUM_TOLERANCE = 1e-6  # wide enough for probabilities that were computed in float32


def as_loss(loss: object, output: str) -> str:
    """Return `loss` if it is defined for this kind of output layer."""
    name = one_of("loss", loss, _LOSSES_OF_OUTPUT["sigmoid"])
    if name not in _LOSSES_OF_OUTPUT[output]:
        fitting = " or ".join(map(repr, _LOSSES_OF_OUTPUT[output]))
        raise ValueError(f"loss {name!r} does not go with a {output} output. Use loss {fitting}.")
    return name


def require_equal_rows(in_x: int, in_y: int) -> None:
    """Refuse an X with no rows, or a Y with another number of rows."""
    if in_x == 0:
        raise ValueError("X has no rows. Give at least one example.")
    if in_x != in_y:
        raise ValueError(f"X has {in_x} rows but Y has {in_y}. Each needs one row per example.")


def as_inputs(X: ArrayLike, inputs: int, first_row: int = 0) -> Array:
    """X as an m × `inputs` array. A network with one input also takes a flat X."""
    table = as_table("X", X, first_row)
    if len(table) == 0:
        return table.reshape(0, inputs)
    if table.ndim == 1 and inputs > 1:
        raise ValueError(
            f"X is flat, but the network has {inputs} inputs. X needs one row per example: "
            "write a single example as [[x1, x2, ...]]."
        )
    table = table.reshape(len(table), -1)
    if table.shape[1] != inputs:
        if table.shape[1] == inputs + 1 and (table[:, 0] == 1).all():
            hint = "Leave out the column of ones: the network adds it."
        elif len(table) == inputs:
            hint = "If its examples are in columns, transpose it."
        else:
            hint = f"Column 0 of thetas[0] is the bias, and each of its other {inputs} is an input."
        raise ValueError(
            f"X has {table.shape[1]} columns, but the network has {inputs} inputs. {hint}"
        )
    return table


def as_targets(Y: ArrayLike, outputs: int, output: str, loss: str, first_row: int = 0) -> Array:
    """Y as an m × `outputs` array. A flat Y holds one output's targets, or else class numbers."""
    table = as_table("Y", Y, first_row)
    if len(table) == 0:
        return table.reshape(0, outputs)

    def refuse(wrong: NDArray[np.bool_], rule: str) -> None:
        if wrong.any():
            row, column = map(int, np.argwhere(wrong)[0])
            place = cell_name("Y", first_row + row, column, Y)
            raise ValueError(f"{place} is {table[row, column]:.15g}. {rule}")

    flat, table = table.ndim == 1, table.reshape(len(table), -1)
    if flat and outputs > 1:
        return _one_hot(table, outputs, refuse)
    if table.shape[1] != outputs:
        hint = " Class numbers go in a flat Y." if table.shape[1] == 1 else ""
        raise ValueError(
            f"Y has {table.shape[1]} columns, but the network has {outputs} outputs.{hint}"
        )
    if loss != "squared":
        refuse((table < 0) | (table > 1), f"For loss {loss!r}, a target must be in [0, 1].")
    return _summing_to_one(table, first_row) if output == "softmax" else table


def _one_hot(
    classes: Array, outputs: int, refuse: Callable[[NDArray[np.bool_], str], None]
) -> Array:
    refuse(
        (classes != np.floor(classes)) | (classes < 0) | (classes >= outputs),
        f"The network has {outputs} outputs, so a flat Y holds class numbers from 0 to "
        f"{outputs - 1}. Subtract 1 if yours start at 1, or give one row of targets per example.",
    )
    return np.asarray(classes == np.arange(outputs), dtype=np.float64)


def _summing_to_one(targets: Array, first_row: int) -> Array:
    """δ = a − y holds only where y sums to 1, so a sum that is off by rounding is mended."""
    sums = targets.sum(axis=1)
    off = np.abs(sums - 1)
    if (off > _SUM_TOLERANCE).any():
        row = int(np.argmax(off > _SUM_TOLERANCE))
        raise ValueError(
            f"row {first_row + row} of Y (counting from 0) sums to {sums[row]:.9g}. The targets "
            "of a softmax output must sum to 1: divide each row by its sum."
        )
    rounded = off > 1e-14
    targets[rounded] /= sums[rounded, np.newaxis]
    return targets
