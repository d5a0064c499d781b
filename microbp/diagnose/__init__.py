"""Find the equation and the layer where someone's own backpropagation leaves the truth.

To follow a diagnosis, start at `inquiry`, which leads to `examination`. The slips that have names
are in `catalogue`.
"""

from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import Any

from microbp.diagnose.conventions import ACTIVATIONS, LOSSES, Wishes
from microbp.diagnose.homework import Homework, hushed
from microbp.diagnose.inquiry import inquire
from microbp.diagnose.intent import default_output
from microbp.diagnose.layout import Layout
from microbp.diagnose.report import Diagnosis
from microbp.diagnose.signature import bind, describe_misfit
from microbp.diagnose.styles import STYLES, Style
from microbp.textbook.examples import as_loss
from microbp.textbook.inputs import as_count, one_of

__all__ = ["Diagnosis", "diagnose"]

_MAX_LAYERS, _MAX_WEIGHTS = 12, 200_000


def diagnose(
    fn: Callable[..., Any],
    style: str = "thetas",
    *,
    activation: str | None = None,
    output: str | None = None,
    loss: str | None = None,
    sizes: Iterable[int] | None = None,
    first_label: int | None = None,
    seed: int = 0,
) -> Diagnosis:
    """Run your own backpropagation on small networks, and say which equation it gets wrong.

    The keywords decide what the function is meant to compute. What they leave open is decided by
    the cost that it returns, and then by the style's default. It gets fresh arrays at each call,
    and what it prints is dropped. An exception in it is reported in the result, not raised.

    Args:
        fn: Returns the gradients, or `(cost, gradients)`.
        style: What `fn` takes: `"thetas"` for `(thetas, X, Y, ridge)`, `"unrolled"` for
            `(nn_params, input_layer_size, hidden_layer_size, num_labels, X, y, lambda_)`,
            `"nielsen"` for `(biases, weights, x, y)`, `"columns"` for `(parameters, X, Y, lambd)`
            or `"cs231n"` for `(params, X, y, reg)`.
        activation: The hidden units: `"sigmoid"`, `"tanh"` or `"relu"`.
        output: The output layer: `"sigmoid"`, `"softmax"` or `"linear"`.
        loss: `"cross_entropy"`, `"deviance"` or `"squared"`.
        sizes: The units in each layer, such as `(3, 4, 2)`, for code that is fixed to one network.
        first_label: 0 or 1, the number of the first class in `y`. Left out, `"unrolled"` takes
            either and `"cs231n"` takes 0.
        seed: Picks the probes.

    Examples:
        >>> import numpy as np
        >>> def backprop(thetas, X, Y, ridge):  # logistic regression, with a slip
        ...     (theta,) = thetas
        ...     A = np.c_[np.ones(len(X)), X]
        ...     delta = 1 / (1 + np.exp(-A @ theta.T)) - Y
        ...     return [(delta.T @ A + ridge * theta) / len(X)]
        >>> report = diagnose(backprop, sizes=(3, 2))
        >>> report.ok, report.equations, report.layers, report.mistakes
        (False, ['ridge'], [1], ['bias_penalised'])
    """
    if not callable(fn):
        raise TypeError(
            f"diagnose needs a function, not {type(fn).__name__}. Pass the function itself, "
            "without calling it."
        )
    course = STYLES[one_of("style", style, STYLES)]
    wishes = _wishes(activation, output, loss)
    widths = None if sizes is None else _sizes(sizes, course, wishes)
    layouts = _layouts(course, first_label)
    seed = as_count("seed", seed, least=0)

    name = str(getattr(fn, "__name__", "Your function"))
    binding = bind(fn, course)
    if binding is None:
        return Diagnosis(name, course, describe_misfit(fn, course))
    homeworks = [Homework(fn, course, binding, layout) for layout in layouts]
    with hushed():
        return Diagnosis(name, course, inquire(homeworks, wishes, widths, seed))


def _wishes(activation: str | None, output: str | None, loss: str | None) -> Wishes:
    if activation is not None:
        one_of("activation", activation, ACTIVATIONS)
    if output is not None:
        one_of("output", output, LOSSES)
    if loss is not None:
        as_loss(loss, output or "sigmoid")
    return Wishes(activation, output, loss)


def _sizes(sizes: Iterable[int], style: Style, wishes: Wishes) -> tuple[int, ...]:
    given = list(sizes) if isinstance(sizes, Iterable) else []
    if not 2 <= len(given) <= _MAX_LAYERS:
        raise ValueError(f"sizes must list from 2 to {_MAX_LAYERS} layers, as in (3, 4, 2).")
    units = tuple(as_count(f"sizes[{i}]", size, least=1) for i, size in enumerate(given))
    weights = sum((before + 1) * after for before, after in pairwise(units))
    if weights > _MAX_WEIGHTS:
        raise ValueError(
            f"sizes {units} make {weights:,} weights, past the limit of {_MAX_WEIGHTS:,}. A small "
            "network shows the same slips: let the function read its sizes from the weights."
        )
    if style.unrolled and len(units) != 3:
        raise ValueError(
            f"style 'unrolled' has one hidden layer, so give 3 sizes, not {len(units)}."
        )
    if units[-1] == 1 and default_output(wishes, style) == "softmax":
        raise ValueError("a softmax needs at least 2 outputs, but the last of the sizes is 1.")
    return units


def _layouts(style: Style, first_label: int | None) -> list[Layout]:
    labels = style.first_labels or (0,)
    if first_label is not None:
        if not style.first_labels:
            raise ValueError(
                f"first_label does not apply to style {style.name!r}, whose targets are one-hot. "
                "It is for 'unrolled' and 'cs231n'."
            )
        if first_label not in (0, 1):
            raise ValueError(f"first_label must be 0 or 1, not {first_label!r}.")
        labels = (int(first_label),)
    by_rows = [Layout("C", label) for label in labels]
    return by_rows + [Layout("F", label) for label in labels if style.unrolled]
