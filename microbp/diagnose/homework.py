"""Call someone's function on a probe, and put into words whatever goes wrong."""

import contextlib
import os
import sysconfig
import textwrap
import traceback
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from microbp.diagnose.layout import Layout
from microbp.diagnose.matching import TIGHT, distance
from microbp.diagnose.probes import Answer, Bench, Probe, targets
from microbp.diagnose.results import Unreadable, split_cost
from microbp.diagnose.signature import Binding
from microbp.diagnose.styles import Style

_LIBRARIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
_PACKAGE = f"{Path(__file__).parents[1]}{os.sep}"


class Failure(Exception):
    """The homework raised an exception on a probe, or returned something unusable."""

    def __init__(self, homework: "Homework", probe: Probe, cause: BaseException) -> None:
        self.homework, self.probe, self.cause = homework, probe, cause

    def in_brief(self) -> str:
        if isinstance(self.cause, Unreadable):
            return str(self.cause).split(". ")[0].removesuffix(".")
        frame = _own_frame(self.cause)
        return f"raised {type(self.cause).__name__}" + (f" at line {frame.lineno}" if frame else "")

    def __str__(self) -> str:
        style, probe = self.homework.style, self.probe
        arguments = style.give(probe, self.homework.layout)
        given = [f"{n} {_shape(a)}" for n, a in zip(style.parameters, arguments, strict=True)]
        if style.batches and not self.homework.binding.takes_ridge:
            given.pop()
        if isinstance(self.cause, Unreadable):
            problem = textwrap.fill(f"Your function {self.cause}", 100)
        else:
            problem = f"Your function raised {describe_exception(self.cause)}"
        return f"{problem}\nIt was given {describe_probe(probe)}:\n  {'; '.join(given)}"


@dataclass(frozen=True)
class Homework:
    """A function, with all that is needed to call it and to read its result."""

    function: Callable[..., Any]
    style: Style
    binding: Binding
    layout: Layout = Layout()  # noqa: RUF009
    # Code that counts the classes in y never sees a lone example. It sees the example in company
    # with one of each class, whose share of the mean or the sum is taken off again.
    company: Literal["mean", "sum"] | None = None

    def ask(self, probe: Probe) -> Answer:
        """Call the function on fresh copies of the probe's arrays."""
        shapes = [theta.shape for theta in probe.thetas]
        try:
            result = self.binding.call(self.function, self.style.give(probe, self.layout))
            cost, rest = split_cost(result, self.style.parts)
            reads = self.style.read(rest, shapes, self.layout)
            if not any(read.gradient.any() for read in reads):
                raise Unreadable("returned 0 for every gradient. Is the backward pass reached?")
        except (Exception, SystemExit) as error:
            raise Failure(self, probe, error) from None
        turned = tuple(layer for layer, read in enumerate(reads, start=1) if read.turned)
        return Answer(probe, cost, self.layout.take([read.gradient for read in reads]), turned)

    def ask_alone(self, example: Probe, bench: Bench) -> Answer:
        """Get the gradients of one example, whose column 0 is then δ."""
        if self.company is None:
            return replace(self.ask(example.rows([0] * bench.copies)), probe=example)
        Y = targets(np.array(bench.classes), bench.sizes[-1])
        X = np.random.default_rng(0).uniform(-1, 1, (len(Y), bench.sizes[0]))
        rest = self.ask(replace(example, X=X, Y=Y))
        both = self.ask(replace(example, X=np.vstack([X, example.X]), Y=np.vstack([Y, example.Y])))
        n = len(Y) if self.company == "mean" else 0
        of_both, of_rest = n + 1, n or 1
        pairs = zip(both.gradients, rest.gradients, strict=True)
        gradients = [of_both * g - of_rest * other for g, other in pairs]
        if both.cost is None or rest.cost is None:
            return Answer(example, None, gradients, both.turned)
        return Answer(example, of_both * both.cost - of_rest * rest.cost, gradients, both.turned)

    def require_repeatable(self, probe: Probe) -> None:
        first, second = (self.ask(probe).gradients for _ in range(2))
        if any(distance(*pair) > TIGHT for pair in zip(first, second, strict=True)):
            problem = Unreadable(
                "gave two different answers for the same input. Look for random numbers, as in "
                "dropout, and for a sum that lives outside the function and is never reset."
            )
            raise Failure(self, probe, problem)

    def require_adding_up(self, batch: Probe) -> None:
        """The company can only be taken off if a batch given twice has the same mean."""
        once, twice = (self.ask(batch.rows([*range(batch.m)] * n)).gradients[-1] for n in (1, 2))
        if distance(twice, once if self.company == "mean" else 2 * once) > TIGHT:
            raise Failure(self, batch, Unreadable(f"does not take a {self.company}."))


@contextlib.contextmanager
def hushed() -> Iterator[None]:
    """Drop what the homework prints or warns of: it is called dozens of times."""
    with (
        open(os.devnull, "w", encoding="utf-8") as sink,
        contextlib.redirect_stdout(sink),
        contextlib.redirect_stderr(sink),
        warnings.catch_warnings(action="ignore"),
        np.errstate(all="ignore"),
    ):
        yield


def describe_exception(error: BaseException) -> str:
    """The exception, and the last line of the user's own code that it passed through."""
    text = f"{type(error).__name__}: {str(error).strip()}".removesuffix(": ")
    if (frame := _own_frame(error)) is None:
        return text
    place = f"  at line {frame.lineno} of {Path(frame.filename).name}, in {frame.name}"
    return f"{text}\n{place}" + (f":\n    {frame.line}" if frame.line else "")


def _own_frame(error: BaseException) -> traceback.FrameSummary | None:
    frames = traceback.extract_tb(error.__traceback__)
    outside = [f for f in frames if not f.filename.startswith((_PACKAGE, "<frozen"))]
    own = [frame for frame in outside if not frame.filename.startswith(_LIBRARIES)] or outside
    return own[-1] if own else None


def describe_probe(probe: Probe) -> str:
    examples = "one example" if probe.m == 1 else f"{probe.m} examples"
    return f"a {'-'.join(map(str, probe.sizes))} network and {examples}"


def _shape(argument: Any) -> str:
    if isinstance(argument, dict):
        return "{" + ", ".join(f"{key} {value.shape}" for key, value in argument.items()) + "}"
    if isinstance(argument, list):
        return f"[{', '.join(str(array.shape) for array in argument)}]"
    if not isinstance(argument, np.ndarray):
        return f"= {argument:g}"
    if argument.dtype.kind == "i":
        return f"{argument.shape}, with labels from {argument.min()} to {argument.max()}"
    return str(argument.shape)
