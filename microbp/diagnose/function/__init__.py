"""Find the equation and the layer where a function that returns gradients leaves the truth.

To follow a diagnosis, start at `inquiry`, which leads to `examination`.
"""

from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import Any

from microbp.diagnose.function.conventions import ACTIVATIONS, LOSSES, Keywords
from microbp.diagnose.function.homework import Homework, output_dropped
from microbp.diagnose.function.inquiry import inquire
from microbp.diagnose.function.report import Diagnosis
from microbp.diagnose.function.signature import bind, describe_misfit
from microbp.diagnose.function.styles import STYLES, Layout, Style
from microbp.textbook.examples import as_loss
from microbp.textbook.inputs import as_count, one_of

_MAX_LAYERS, _MAX_WEIGHTS = 12, 200_000


def diagnose_function(
    fn: Callable[..., Any],
    style_name: str,
    keywords: Keywords,
    sizes: Iterable[int] | None,
    first_label: int | None,
    seed: int,
) -> Diagnosis:
    style = STYLES[one_of("style", style_name, STYLES)]
    activation, output, loss = keywords
    if activation is not None:
        one_of("activation", activation, ACTIVATIONS)
    if output is not None:
        one_of("output", output, LOSSES)
    if loss is not None and output != "tanh":
        as_loss(loss, output or "sigmoid")
    elif loss not in (None, "squared"):
        raise ValueError(f"loss {loss!r} does not go with a tanh output. Use loss 'squared'.")
    widths = None if sizes is None else _sizes(sizes, style, keywords)
    layouts, seed = _layouts(style, first_label), as_count("seed", seed, least=0)

    name = str(getattr(fn, "__name__", "Your function"))
    if (binding := bind(fn, style)) is None:
        return Diagnosis(name, style, describe_misfit(fn, style))
    homeworks = [Homework(fn, style, binding, layout) for layout in layouts]
    with output_dropped():
        return Diagnosis(name, style, inquire(homeworks, keywords, widths, seed))


def _sizes(sizes: Iterable[int], style: Style, keywords: Keywords) -> tuple[int, ...]:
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
    if style.name == "unrolled" and len(units) != 3:
        raise ValueError(
            f"style 'unrolled' has one hidden layer, so give 3 sizes, not {len(units)}."
        )
    if units[-1] == 1 and style.default_output(keywords) == "softmax":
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
    return by_rows + [Layout("F", label) for label in labels if style.name == "unrolled"]
