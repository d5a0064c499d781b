"""Read what homework returns, in each of the shapes that the courses use."""

import numbers
import reprlib
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from microbp.diagnose.layout import Layout, Shape
from microbp.textbook.equations import Array


class Unreadable(Exception):
    """Says what is amiss with a result, as the end of a sentence that starts 'Your function'."""


class Read(NamedTuple):
    """One gradient, with the biases in column 0, and whether its shape came transposed."""

    gradient: Array
    turned: bool = False


def split_cost(result: Any, parts: int) -> tuple[float | None, Any]:
    """Separate the cost, if there is one, from gradients that come in so many `parts`."""
    if result is None:
        raise Unreadable("returned None. Does it end with `return`?")
    if not isinstance(result, tuple | list) or len(result) < 2:
        return None, result
    if all(map(_is_number, result)) and len(result) > 2:
        return None, result  # an unrolled gradient in a plain list
    if _is_number(result[0]):
        cost, rest = result[0], result[1:]
    elif _is_number(result[-1]):
        cost, rest = result[-1], result[:-1]
    elif len(result) == 2 and (parts == 1 or (parts == 0 and _is_list_of_matrices(result[1]))):
        raise Unreadable(f"returned {_describe(result[0])} as the cost, which must be one number.")
    else:
        return None, result
    return _numbers(cost, "the cost").item(), rest[0] if len(rest) == 1 else rest


def read_matrices(result: Any, shapes: Sequence[Shape], layout: Layout) -> list[Read]:
    """A list of matrices shaped like the Θs."""
    if isinstance(result, Mapping) and all(isinstance(key, int) for key in result):
        result = [result[key] for key in sorted(result)]
    if len(shapes) == 1 and isinstance(result, np.ndarray) and result.ndim == 2:
        result = [result]
    listed = _layers(result, len(shapes), "the gradients", layout)
    return [_matrix(listed[i], shape, f"gradients[{i}]") for i, shape in enumerate(shapes)]


def read_vector(result: Any, shapes: Sequence[Shape], layout: Layout) -> list[Read]:
    """All the gradients unrolled into one vector."""
    vector, count = _numbers(result, "the gradient"), sum(r * c for r, c in shapes)
    if vector.size != count or count not in vector.shape:
        raise Unreadable(
            f"returned a gradient of shape {vector.shape}, but it must be one vector of shape "
            f"({count},), like the parameters."
        )
    return [Read(matrix) for matrix in layout.rebuild(vector.ravel(), shapes)]


def read_nablas(result: Any, shapes: Sequence[Shape], layout: Layout) -> list[Read]:
    """A list of bias gradients and a list of weight gradients, in either order."""
    if not isinstance(result, tuple | list) or len(result) != 2:
        raise Unreadable(f"returned {_describe(result)} where (nabla_b, nabla_w) belongs.")
    nabla_b, nabla_w = (
        [_numbers(part, f"{name}[{i}]") for i, part in enumerate(layers)]
        for name, given in zip(("nabla_b", "nabla_w"), result, strict=True)
        for layers in [_layers(given, len(shapes), name, layout)]
    )
    if sum(b.size for b in nabla_b) > sum(w.size for w in nabla_w):
        nabla_b, nabla_w = nabla_w, nabla_b
    return [
        _join(nabla_b[i], nabla_w[i], shape, f"nabla_b[{i}]", f"nabla_w[{i}]")
        for i, shape in enumerate(shapes)
    ]


def read_dictionary(
    result: Any, shapes: Sequence[Shape], layout: Layout, *, prefix: str, by_input: bool
) -> list[Read]:
    """A dictionary with the keys dW1, db1, … or W1, b1, …; `by_input` is for `X @ W`."""
    if not isinstance(result, Mapping):
        raise Unreadable(
            f"returned {_describe(result)} where a dictionary with the keys '{prefix}W1', "
            f"'{prefix}b1', … belongs."
        )
    entries = {str(key).lower(): value for key, value in result.items()}

    def entry(name: str) -> Any:
        for key in (f"d{name}".lower(), name.lower()):
            if key in entries:
                return entries[key]
        raise Unreadable(f"returned a dictionary without the key '{prefix}{name}'.")

    reads = []
    for layer, shape in enumerate(shapes, start=1):
        n = len(shapes) + 1 - layer if layout.backwards else layer
        W, b = entry(f"W{n}"), entry(f"b{n}")
        reads.append(_join(b, W, shape, f"{prefix}b{n}", f"{prefix}W{n}", by_input))
    return reads


def _layers(given: Any, count: int, name: str, layout: Layout) -> list[Any]:
    stacked = isinstance(given, np.ndarray) and (given.ndim == 3 or given.dtype == object)
    if not (isinstance(given, tuple | list) or (stacked and given.ndim)):
        raise Unreadable(
            f"returned {_describe(given)} as {name}, where a list of {count} arrays belongs, "
            "each with the shape of its parameters."
        )
    if len(given) != count:
        raise Unreadable(
            f"returned {_describe(given)} as {name}, which is the wrong shape: this network needs "
            f"{count}, one for each matrix of weights."
        )
    return list(given)[::-1] if layout.backwards else list(given)


def _matrix(given: Any, shape: Shape, name: str) -> Read:
    matrix = _numbers(given, name)
    if matrix.shape == shape or (1 in shape and matrix.shape == (max(shape),)):
        return Read(matrix.reshape(shape))
    if matrix.shape == shape[::-1]:
        return Read(matrix.T, turned=True)
    raise Unreadable(f"returned {name} with shape {matrix.shape}, but it must have shape {shape}.")


def _join(b: Any, W: Any, shape: Shape, b_name: str, W_name: str, by_input: bool = False) -> Read:
    units, inputs = shape[0], shape[1] - 1
    weights, turned = _matrix(W, (inputs, units) if by_input else (units, inputs), W_name)
    bias = _numbers(b, b_name)
    # A single number stands for all the units, as it would in `b -= step * db`.
    if bias.size != 1 and (bias.size != units or units not in bias.shape):
        raise Unreadable(
            f"returned {b_name} with shape {bias.shape}, but it must hold one number for each of "
            f"the layer's {units} units."
        )
    column = np.broadcast_to(bias.reshape(-1, 1), (units, 1))
    return Read(np.hstack([column, weights.T if by_input else weights]), turned)


def _numbers(given: Any, name: str) -> Array:
    try:
        if given is None or isinstance(given, str) or np.iscomplexobj(given):
            raise TypeError
        array = np.array(given, dtype=np.float64)
    except (TypeError, ValueError, RuntimeError, OverflowError):
        raise Unreadable(
            f"returned {_describe(given)} as {name}, where plain numbers in a regular shape belong."
        ) from None
    if not np.isfinite(array).all():
        raise Unreadable(
            f"returned {'NaN' if np.isnan(array).any() else 'an infinity'} in {name}, although "
            "every input was of ordinary size. Look for a division by 0, or the log of a number "
            "that is not positive."
        )
    return array


def _is_number(given: Any) -> bool:
    shape = getattr(given, "shape", None)
    return isinstance(given, numbers.Number) or (shape is not None and set(shape) <= {1})


def _is_list_of_matrices(given: Any) -> bool:
    return isinstance(given, tuple | list) and all(getattr(g, "ndim", 0) == 2 for g in given)


def _describe(given: Any) -> str:
    if isinstance(given, np.ndarray):
        return f"an array of shape {given.shape}"
    if isinstance(given, tuple | list | dict):
        return f"a {type(given).__name__} of {len(given)}"
    return reprlib.repr(given)
