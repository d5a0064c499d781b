"""Call someone's function on a probe, and put into words whatever goes wrong."""

import contextlib
import os
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from microbp._pickles import picklable
from microbp.diagnose.function.probes import Answer, Design, Probe, targets
from microbp.diagnose.function.results import Read, Unreadable, read
from microbp.diagnose.function.signature import Binding
from microbp.diagnose.function.styles import Layout, Style
from microbp.diagnose.wording import describe_exception, wrap
from microbp.textbook.equations import Array


class Failure(Exception):
    """The function raised an exception on a probe, or returned something unusable."""

    def __init__(self, homework: "Homework", probe: Probe, cause: BaseException | str) -> None:
        style = homework.style
        shapes = map(_shape, style.arguments(probe, homework.layout))
        given = [" ".join(pair) for pair in zip(style.parameters, shapes, strict=True)]
        if style.batches and not homework.binding.takes_ridge:
            given.pop()
        if isinstance(cause, Unreadable | str):
            self.in_brief = str(cause).split(". ")[0].removesuffix(".")
            problem = "\n".join(wrap(f"Your function {cause}"))
        else:
            self.in_brief = f"raised {type(cause).__name__}"
            problem = f"Your function raised {describe_exception(cause)}"
        super().__init__(f"{problem}\nIt was given {probe}:\n  {'; '.join(given)}")


@picklable
@dataclass(frozen=True)
class Homework:
    """A function, with all that is needed to call it and to read its result."""

    function: Callable[..., Any]
    style: Style
    binding: Binding
    layout: Layout
    # Code that counts the classes in y cannot take a lone example. It gets one of each class as
    # well, whose share of the "mean" or the "sum" is taken off again.
    padding: str | None = None

    def _call(self, probe: Probe) -> tuple[Array | None, list[Read]]:
        shapes = [(len(theta), theta.shape[1] - 1) for theta in probe.thetas]
        try:
            result = self.binding.call(self.function, self.style.arguments(probe, self.layout))
            return read(result, self.style, shapes, self.layout)
        except (Exception, SystemExit) as error:
            raise Failure(self, probe, error) from None

    def ask(self, probe: Probe) -> Answer:
        cost, reads = self._call(probe)
        for numbers, name, *_ in reads if cost is None else [(cost, "the cost"), *reads]:
            if not np.isfinite(numbers).all():
                problem = (
                    f"returned {'NaN' if np.isnan(numbers).any() else 'an infinity'} in {name}, "
                    "although every input was of ordinary size. Look for a division by 0, or the "
                    "log of a number that is not positive."
                )
                raise Failure(self, probe, problem)
        for found, theta in zip(reads, probe.thetas, strict=True):
            if found.no_biases and theta[:, 0].any():
                raise Failure(self, probe, found.no_biases)
        if not any(found.gradient.any() for found in reads):
            raise Failure(
                self, probe, "returned 0 for every gradient. Is the backward pass reached?"
            )
        turned = tuple(layer for layer, found in enumerate(reads, start=1) if found.turned)
        cost = np.array(np.nan) if cost is None else cost
        return Answer(probe, cost, [found.gradient for found in reads], turned)

    def ask_each(self, probe: Probe, design: Design) -> Answer:
        """The gradients of each example alone, whose column 0 is then δ."""
        if self.padding is None:
            answers = [self.ask(probe.rows([i] * design.copies)) for i in range(probe.m)]
        else:
            Y = targets(np.array(design.classes), design.sizes[-1])
            X = np.random.default_rng(0).uniform(-1, 1, (len(Y), design.sizes[0]))
            padded = replace(probe, X=np.vstack([X, probe.X]), Y=np.vstack([Y, probe.Y]))
            pad = list(range(len(Y)))
            answers = [self.ask(padded.rows([*pad, len(Y) + i])) for i in range(probe.m)]
            answers.append(self.ask(padded.rows(pad)))
        stacks = [np.array(s) for s in zip(*([a.cost, *a.gradients] for a in answers), strict=True)]
        if self.padding:
            n = len(design.classes) if self.padding == "mean" else 0
            stacks = [(n + 1) * stack[:-1] - (n or 1) * stack[-1] for stack in stacks]
        return Answer(probe, stacks[0], stacks[1:], answers[0].turned)

    def unbiased_layers(self, probe: Probe) -> tuple[int, ...]:
        """The matrices whose biases get no gradient and are never read, as a NaN there shows."""
        _, reads = self._call(probe)
        layers = []
        for i in [i for i, found in enumerate(reads) if not found.gradient[:, 0].any()]:
            thetas = [theta.copy() for theta in probe.thetas]
            thetas[i][:, 0] = np.nan
            with contextlib.suppress(Failure):
                pairs = zip(reads, self._call(replace(probe, thetas=thetas))[1], strict=True)
                if all(np.array_equal(a.gradient[:, 1:], b.gradient[:, 1:]) for a, b in pairs):
                    layers.append(i + 1)
        return tuple(layers)


@contextlib.contextmanager
def output_dropped() -> Iterator[None]:
    """Drop what the function prints or warns of: it is called dozens of times."""
    with (
        open(os.devnull, "w", encoding="utf-8") as sink,
        contextlib.redirect_stdout(sink),
        contextlib.redirect_stderr(sink),
        warnings.catch_warnings(action="ignore"),
        np.errstate(all="ignore"),
    ):
        yield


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
