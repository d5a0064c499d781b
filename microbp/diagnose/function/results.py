"""Read what a function returns, in each of the shapes that the courses use."""

import numbers
import reprlib
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from microbp.diagnose.function.styles import Layout, Style
from microbp.textbook.equations import Array

Shape = tuple[int, int]  # a layer's units and its inputs
_NO_KEY = "returned a dictionary without the key"


class Unreadable(Exception):
    """Says what is amiss with a result, as the end of a sentence that starts 'Your function'."""


class Read(NamedTuple):
    """One gradient, with the biases in column 0."""

    gradient: Array
    name: str
    turned: bool = False  # its shape came transposed
    no_biases: str = ""  # if their gradient was left out: what to say, should they be in use


def read(
    result: Any, style: Style, shapes: list[Shape], layout: Layout
) -> tuple[Array | None, list[Read]]:
    """The cost, if there is one, and the gradients."""
    cost, rest = _split_cost(result, style)
    if style.name == "unrolled":
        return cost, _vector(rest, shapes[:: -1 if layout.backwards else 1], layout)
    if style.name == "thetas":
        listed = enumerate(_layers(rest, len(shapes), "the gradients", layout))
        return cost, [_theta(g, shapes[i], f"gradients[{i}]", layout) for i, g in listed]
    reader = _nablas if style.name == "nielsen" else _dictionary
    return cost, list(reader(rest, shapes, layout, style))


def _split_cost(result: Any, style: Style) -> tuple[Array | None, Any]:
    if result is None:
        raise Unreadable("returned None. Does it end with `return`?")
    if not isinstance(result, tuple | list) or len(result) < 2:
        return None, result
    if all(map(_is_number, result)) and len(result) > 2:
        return None, result  # an unrolled gradient in a plain list
    for cost, rest in ((result[0], result[1:]), (result[-1], result[:-1])):
        if _is_number(cost):
            return _numbers(cost, "the cost").reshape(()), rest[0] if len(rest) == 1 else rest
    is_pair = _are_matrices(result[1]) if style.name == "thetas" else style.name != "nielsen"
    if len(result) == 2 and is_pair:
        raise Unreadable(f"returned {_describe(result[0])} as the cost, which must be one number.")
    return None, result


def _theta(given: Any, shape: Shape, name: str, layout: Layout) -> Read:
    if not layout.biases:
        return _join(None, given, shape, name, name)
    array, whole = _numbers(given, name), (shape[0], shape[1] + 1)
    if array.shape == shape != whole[::-1]:
        return _join(None, array, shape, name, name)._replace(no_biases=_misfit(array, whole, name))
    matrix, turned = _matrix(array, whole, name)
    return Read(np.roll(matrix, layout.bias_last, axis=1), name, turned)


def _vector(result: Any, shapes: list[Shape], layout: Layout) -> list[Read]:
    """All the gradients unrolled into one vector, whose `shapes` are in the order of the pieces."""
    vector = _numbers(result, "the gradient")
    *cuts, count = np.cumsum([units * (inputs + layout.biases) for units, inputs in shapes])
    if vector.size != count or count not in vector.shape:
        raise Unreadable(
            f"returned a gradient of shape {vector.shape}, but it must be one vector of shape "
            f"({count},), like the parameters."
        )
    pieces = list(zip(np.split(vector.ravel(), cuts), shapes, strict=True))
    reads = []
    for layer, (piece, shape) in enumerate(pieces[:: -1 if layout.backwards else 1], start=1):
        by_rows = (layout.order == "C") != (layer in layout.flipped)
        matrix = piece.reshape((shape[0], -1), order="C" if by_rows else "F")
        reads.append(_theta(matrix, shape, "the gradient", layout))
    return reads


def _nablas(result: Any, shapes: list[Shape], layout: Layout, style: Style) -> Iterator[Read]:
    """A list of bias gradients and a list of weight gradients in either order, or the latter."""
    nabla_b: list[Any] = [None] * len(shapes)
    if _are_matrices(result) and len(result) == len(shapes):
        nabla_w = _layers(result, len(shapes), "nabla_w", layout)
    elif isinstance(result, tuple | list) and len(result) == 2:
        nabla_b = _layers(result[0], len(shapes), "nabla_b", layout)
        nabla_w = _layers(result[1], len(shapes), "nabla_w", layout)
        if sum(map(np.size, nabla_b)) > sum(map(np.size, nabla_w)):
            nabla_b, nabla_w = nabla_w, nabla_b
    else:
        raise Unreadable(f"returned {_describe(result)} where (nabla_b, nabla_w) belongs.")
    for i, shape in enumerate(shapes):
        yield _join(nabla_b[i], nabla_w[i], shape, f"nabla_b[{i}]", f"nabla_w[{i}]")


def _dictionary(result: Any, shapes: list[Shape], layout: Layout, style: Style) -> list[Read]:
    """A dictionary with the keys dW1, db1, … or W1, b1, …"""
    d = "d" * (style.name == "columns")
    if not isinstance(result, Mapping):
        raise Unreadable(
            f"returned {_describe(result)} where a dictionary with the keys '{d}W1', "
            f"'{d}b1', … belongs."
        )
    entries = {str(key).lower(): value for key, value in result.items()}
    reads: list[Read] = []
    for layer, shape in enumerate(shapes, start=1):
        n = len(shapes) + 1 - layer if layout.backwards else layer
        W, b = (entries.get(f"d{key}{n}", entries.get(f"{key}{n}")) for key in "wb")
        if W is None:
            lacking = [read.no_biases for read in reads if read.no_biases]
            raise Unreadable(" It also ".join([*lacking[:1], f"{_NO_KEY} '{d}W{n}'."]))
        joined = _join(b, W, shape, f"{d}b{n}", f"{d}W{n}", by_input=style.name == "cs231n")
        reads.append(joined._replace(no_biases=f"{_NO_KEY} '{d}b{n}'." * (b is None)))
    return reads


def _layers(given: Any, count: int, name: str, layout: Layout) -> list[Any]:
    if isinstance(given, Mapping) and all(isinstance(key, int) for key in given):
        given = [given[key] for key in sorted(given)]
    elif isinstance(given, np.ndarray) and given.ndim:
        stacked = given.ndim == 3 or given.dtype == object
        given = list(given) if stacked else [given] if (count, given.ndim) == (1, 2) else given
    if not isinstance(given, tuple | list) or len(given) != count:
        raise Unreadable(
            f"returned {_describe(given)} as {name}, which is the wrong shape: this network needs "
            f"{count} in a list, one for each matrix of weights."
        )
    return list(given)[:: -1 if layout.backwards else 1]


def _matrix(array: Array, shape: Shape, name: str) -> tuple[Array, bool]:
    if array.shape == shape or (1 in shape and array.shape == (max(shape),)):
        return array.reshape(shape), False
    if array.shape == shape[::-1]:
        return array.T, True
    raise Unreadable(_misfit(array, shape, name))


def _misfit(array: Array, shape: Shape, name: str) -> str:
    return f"returned {name} with shape {array.shape}, but it must have shape {shape}."


def _join(b: Any, W: Any, shape: Shape, b_name: str, W_name: str, by_input: bool = False) -> Read:
    weights, turned = _matrix(_numbers(W, W_name), shape[::-1] if by_input else shape, W_name)
    bias, units = _numbers(0 if b is None else b, b_name), shape[0]
    # A single number stands for all the units, as it would in `b -= step * db`.
    if bias.size != 1 and (bias.size != units or units not in bias.shape):
        raise Unreadable(
            f"returned {b_name} with shape {bias.shape}, but it must hold one number for each of "
            f"the layer's {units} units."
        )
    gradient = np.c_[np.resize(bias, units), weights.T if by_input else weights]
    name = b_name if np.isfinite(weights).all() else W_name
    return Read(gradient, name, turned, f"returned no {b_name}." * (b is None))


def _numbers(given: Any, name: str) -> Array:
    try:
        if given is None or isinstance(given, str) or np.iscomplexobj(given):
            raise TypeError
        return np.array(given, dtype=np.float64)
    except (TypeError, ValueError, RuntimeError, OverflowError):
        raise Unreadable(
            f"returned {_describe(given)} as {name}, where plain numbers in a regular shape belong."
        ) from None


def _is_number(given: Any) -> bool:
    shape = getattr(given, "shape", None)
    return isinstance(given, numbers.Number) or (shape is not None and set(shape) <= {1})


def _are_matrices(given: Any) -> bool:
    return isinstance(given, tuple | list) and all(getattr(g, "ndim", 0) == 2 for g in given)


def _describe(given: Any) -> str:
    if isinstance(given, np.ndarray):
        return f"an array of shape {given.shape}"
    if isinstance(given, tuple | list | dict):
        return f"a {type(given).__name__} of {len(given)}"
    return reprlib.repr(given)
