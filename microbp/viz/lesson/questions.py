"""Set a step's questions so that a learner with a calculator can answer them."""

from typing import NamedTuple

import numpy as np

from microbp.viz.calculator import CALCULATOR_DIGITS, Way, digits_needed, size_of_terms, to_digits
from microbp.viz.formula import Formula
from microbp.viz.lesson.steps import Question
from microbp.viz.noise import EPSILON
from microbp.viz.numerals import Numbers


class Task(NamedTuple):
    """A result, the ways to it from the numbers shown, and wrong answers with their reasons."""

    symbol: Formula
    answer: Numbers
    ways: list[Way]
    slips: list[tuple[Numbers, str]]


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
    slack: Numbers = 0.0
    if np.any(zero := np.equal(task.answer, 0)) and task.ways:
        sizes = np.array([size_of_terms(way) for way in task.ways])
        slack = np.where(zero, 16 * EPSILON * sizes.max(axis=0), 0.0)
    return Question(task.symbol, task.answer, by_hand, task.slips, slack)
