"""Find the layout in which the homework's numbers make the most sense."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from microbp.diagnose.conventions import Wishes
from microbp.diagnose.forward import shows
from microbp.diagnose.homework import Failure, Homework
from microbp.diagnose.matching import least
from microbp.diagnose.one_example import Reading, read
from microbp.diagnose.probes import Answer, Bench, Probe


def best_reading(
    homeworks: Sequence[Homework], bench: Bench, examples: Sequence[Probe], wishes: Wishes
) -> tuple[Homework, Reading]:
    """`homeworks` are the right ways to call one function. Faulty layouts are tried after them."""

    def readings() -> Iterator[tuple[Homework, Reading]]:
        for homework in _plausible(homeworks, bench, examples[0]):
            answers = [homework.ask_alone(example, bench) for example in examples]
            yield homework, read(answers, wishes, homework.style)

    def doubt(option: tuple[Homework, Reading]) -> float:
        # A faulty layout wins a tie with the slip that looks the same: aδᵀ, when it is unrolled.
        layout, reading = option[0].layout, option[1]
        if layout.bias_last and reading.wrong_steps:  # it is the forward pass that would show it
            return np.inf
        return reading.doubt() + (0.9 if layout.flipped else 1.4 * layout.faulty)

    return least(readings(), doubt)


def _plausible(homeworks: Sequence[Homework], bench: Bench, example: Probe) -> Iterator[Homework]:
    """One example's gradients are outer products. Keep the layouts in which most of them are."""
    style, matrices = homeworks[0].style, len(example.thetas)
    scores = [_outer_products(homework.ask_alone(example, bench)) for homework in homeworks]
    to_beat = max(scores)
    yield from compress(homeworks, [score == to_beat for score in scores])

    faulty, scores = [], []
    for homework in homeworks:
        faults = homework.layout.faults(matrices, unrolled=style.unrolled, joined=style.joined)
        for layout in faults:
            with contextlib.suppress(Failure):
                other = replace(homework, layout=layout)
                score = _outer_products(other.ask_alone(example, bench))
                # The order in which a vector was read leaves no trace in the score.
                if score + bool(layout.flipped) > to_beat:
                    faulty.append(other)
                    scores.append(score)
    yield from compress(faulty, [score == max(scores) for score in scores])


def _outer_products(answer: Answer) -> int:
    """One point for each gradient whose rows are alike, and one if the first shows the input."""
    blocks = [gradient[:, 1:] for gradient in answer.gradients]
    largest_rows = [block[[np.abs(block).sum(axis=1).argmax()]] for block in blocks]
    alike = sum(map(shows, answer.gradients, largest_rows))
    return alike + shows(answer.gradients[0], answer.probe.X)
