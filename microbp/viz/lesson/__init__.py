"""`explain`: a lesson that steps through the forward and then the reverse pass."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial

import numpy as np

from microbp._files import write_whole
from microbp._pickles import picklable
from microbp.arrays.convert import operand
from microbp.arrays.tensor import Tensor
from microbp.engine import Value
from microbp.engine.node import Node
from microbp.engine.op import quietly
from microbp.ops.steps import ancestors
from microbp.textbook import Run
from microbp.viz.example import Example, Weight, pick
from microbp.viz.lesson.figures import Figure, of_graph, of_network
from microbp.viz.lesson.graph_parts import GraphParts
from microbp.viz.lesson.graph_steps import graph_steps
from microbp.viz.lesson.latex import latex
from microbp.viz.lesson.markdown import markdown
from microbp.viz.lesson.network_forward import forward_steps
from microbp.viz.lesson.network_gradients import gradient_steps
from microbp.viz.lesson.network_replay import replayed
from microbp.viz.lesson.network_reverse import delta_steps
from microbp.viz.lesson.page import framed, page
from microbp.viz.lesson.steps import Derivation
from microbp.viz.numerals import DIGITS, as_digits, counted
from microbp.viz.outline import outline
from microbp.viz.picture import kind_of

MAX_NODES = 10_000


@picklable
class Lesson:
    """The steps of both passes, made by `explain`. In a notebook it shows itself."""

    def __init__(self, derivation: Derivation, picture: Callable[[], Figure]) -> None:
        self._derivation, self._picture = derivation, picture

    @cached_property
    def html(self) -> str:
        """One page to step through, which needs no other file and no network."""
        return page(self._derivation, self._picture())

    @cached_property
    def markdown(self) -> str:
        """The derivation as a Markdown handout."""
        return markdown(self._derivation)

    @cached_property
    def latex(self) -> str:
        """The derivation as a LaTeX document."""
        return latex(self._derivation)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a .html, .md or .tex file."""
        formats = {"html": "html", "md": "markdown", "tex": "latex"}
        write_whole(path, getattr(self, formats[kind_of(path, formats)]))

    @cached_property
    def _length(self) -> int:
        return len(self._derivation.steps)

    def __getstate__(self) -> dict[str, object]:
        """A pickle holds the finished texts."""
        return {name: getattr(self, name) for name in ("html", "markdown", "latex", "_length")}

    def _repr_html_(self) -> str:
        return framed(self.html)

    def __repr__(self) -> str:
        steps = counted(self._length, "step")
        return f"<lesson of {steps}: save it as .html, .md or .tex>"


def explain(
    subject: Value | Tensor | Sequence[Value | Tensor] | Run,
    example: int = 0,
    *,
    max_units: int = 6,
    digits: int = DIGITS,
    names: Mapping[Weight, str] | None = None,
    worksheet: bool = False,
) -> Lesson:
    """Make a lesson that shows each rule in symbols and with numbers, and each adjoint as it grows.

    It runs a reverse pass of its own, so it needs no `backward()` and changes no gradient.

    Args:
        subject: A node with up to 10,000 nodes behind it, or what `backprop` returned. For a
            Tensor or a list of nodes, the lesson differentiates the sum of its entries.
        example: For a run, the row of X to follow, from 0.
        max_units: For a run, only a few units of a wider layer get steps of their own.
        digits: The significant digits of each number, 3 or more. A step whose arithmetic needs
            more shows more.
        names: For a run, names for weights by the `(layer, j, k)` of θ_jk⁽ℓ⁾, such as
            `{(1, 1, 1): "w1"}`.
        worksheet: Leave the results for the learner to find. A handout has the answers at its
            end, and the page opens with its Practise switch on.

    Examples:
        >>> x = bp.Value(0.0, label="x")
        >>> lesson = bp.explain(bp.sigmoid(x))  # lesson.save("steps.html")
        >>> "∂out/∂x = out · (1 − out)" in lesson.markdown
        True
    """
    if isinstance(subject, list | tuple | np.ndarray):
        subject = operand(subject)
    if isinstance(subject, Node):
        if names is not None:
            raise TypeError("names is for the weights of a run. To name a node, set its .label.")
        return _of_node(subject.sum() if subject.shape else subject, as_digits(digits), worksheet)
    if not isinstance(subject, Run):
        raise TypeError(
            "explain takes a Value, a Tensor or the run that bp.backprop returns, "
            f"not {type(subject).__name__}."
        )
    return _of_run(pick(subject, example, digits, max_units, names), worksheet)


@quietly
def _of_run(example: Example, worksheet: bool) -> Lesson:
    example.run = replayed(example.run, example.row)
    steps = [*forward_steps(example), *delta_steps(example), *gradient_steps(example)]
    title = f"Backpropagation through a {'-'.join(map(str, example.run.network.sizes))} network"
    figure = of_network(example)
    return Lesson(Derivation(title, steps, example.digits, worksheet), lambda: figure)


@quietly
def _of_node(output: Node, digits: int, worksheet: bool) -> Lesson:
    count = len(ancestors([output]))
    graph = outline([output], False, MAX_NODES) if count <= MAX_NODES else None
    if graph is None or graph.notes:
        raise ValueError(
            f"this graph of {count:,} nodes is past the limit for a lesson, which is "
            f"{MAX_NODES:,} nodes and twice as many edges. Explain a smaller part, or see the "
            "whole with bp.draw(node, named_only=True)."
        )
    parts = GraphParts(graph, digits)
    steps = list(graph_steps(parts))
    title = f"The gradient of {parts.labels[output]}, step by step"
    picture = partial(of_graph, *parts.picture(steps))
    return Lesson(Derivation(title, steps, digits, worksheet), picture)
