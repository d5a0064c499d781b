"""Set a step's questions so that a learner with a calculator can answer them."""

from typing import NamedTuple

import numpy as np

from microbp.viz.calculator import CALCULATOR_DIGITS, Way, digits_needed, size_of_terms, to_digits
from microbp.viz.formula import Formula
from microbp.viz.lesson.steps import Question
from microbp.viz.noise import EPSILON
from microbp.viz.numerals import Numbers

_MOST_CARRIED = 0.015  # the error that a rough first answer may pass on, as a share of the second


class Task(NamedTuple):
    """A result, the ways to it from the numbers shown, and wrong answers with their reasons."""

    symbol: Formula
    answer: Numbers
    ways: list[Way]
    slips: list[tuple[Numbers, str]]
    carried: Way | None = None  # from the step's first answer, as roughly as that may be typed


class Posed(NamedTuple):
    """The questions of a step, the digits of its numbers, and a sentence for its note."""

    questions: list[Question]
    digits: int
    remark: str


def pose(tasks: list[Task], digits: int) -> Posed:
    """Show as many digits as the tasks need, and ask nothing that a calculator cannot answer."""
    needed = digits_needed(((task.answer, way) for task in tasks for way in task.ways), digits)
    if needed is None:
        return Posed([], digits, " A calculator cannot repeat this step from the numbers shown.")
    if needed > max(digits, CALCULATOR_DIGITS):
        return Posed([], needed, f" This step needs {needed} digits, more than a calculator keeps.")
    remark = f" This step needs its numbers to {needed} digits." * (needed > digits + 1)
    return Posed([_question(task, needed) for task in tasks], needed, remark)


@np.errstate(all="ignore")
def _question(task: Task, shown: int) -> Question:
    by_hand = [way(to_digits(shown)) for way in task.ways]
    if task.carried:
        rough = task.carried(to_digits(shown))
        is_near = np.isclose(rough, task.answer, rtol=_MOST_CARRIED, atol=0)
        by_hand.append(np.where(is_near, rough, task.answer))
    slack: Numbers = 0.0
    if np.any(zero := np.equal(task.answer, 0)) and task.ways:
        sizes = np.array([size_of_terms(way) for way in task.ways])
        slack = np.where(zero, 16 * EPSILON * sizes.max(axis=0), 0.0)
    return Question(task.symbol, task.answer, by_hand, task.slips, slack)
