"""Find probes on which the homework runs at all.

Unequal widths hide no slip, so they come first. But some slips only get past NumPy on square
layers, on one example or without the last label, and those can be named only where they run.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count, islice, product

import numpy as np

from microbp.diagnose.homework import Failure, Homework
from microbp.diagnose.probes import Bench

Sizes = tuple[int, ...]

# By the number of matrices. Three come first: the recursion then runs twice.
_UNEQUAL = {3: (3, 5, 7, 4), 2: (3, 6, 4), 4: (2, 6, 3, 5, 4)}
_NO_HIDDEN_LAYER = (3, 4)
_SQUARE = 4
MOST_CLASSES = 30  # that one batch holds


@dataclass(frozen=True)
class Footing:
    """A bench, the ways to call the homework on it, and the failure that forced a lesser bench."""

    bench: Bench
    homeworks: Sequence[Homework]
    failure: Failure | None


def networks(homeworks: Sequence[Homework], sizes: Sizes | None) -> tuple[list[Sizes], list[str]]:
    """The networks on which the homework must be right, and notes on what they leave out."""
    if sizes is not None:
        return [sizes], []
    if homeworks[0].style.unrolled:
        return [(3, 7, 4), (6, 3, 5)], []

    def runs(sizes: Sizes) -> bool:
        return any(_failure(homework, ideal(homework, sizes)) is None for homework in homeworks)

    wanted, notes = [*_UNEQUAL.values(), _NO_HIDDEN_LAYER], []
    running = [sizes for sizes in wanted if runs(sizes)]
    # Most of the course that puts examples in columns has a single output.
    if not running and homeworks[0].style.name == "columns":
        narrow = [(*sizes[:-1], 1) for sizes in wanted]
        if running := [sizes for sizes in narrow if runs(sizes)]:
            wanted, notes = narrow, ["It only runs with a single output, so it was checked so."]
    if len(running) == 1 and (hidden := len(running[0]) - 2):
        layers = "one hidden layer" if hidden == 1 else f"{hidden} hidden layers"
        return running, [*notes, f"It only runs with {layers}, so no other depth was checked."]
    return wanted[:-1], notes


def find_footing(homeworks: Sequence[Homework], sizes: Sizes) -> Footing:
    """The best bench of this depth on which the homework runs. Raises the first failure if none."""
    first = None
    for bench in _benches(homeworks[0], sizes):
        failures = [_failure(homework, bench) for homework in homeworks]
        if running := [h for h, failed in zip(homeworks, failures, strict=True) if not failed]:
            return Footing(bench, running, first)
        first = first or failures[0]
    assert first is not None
    raise first


def ideal(homework: Homework, sizes: Sizes) -> Bench:
    """Numbers of examples that equal no width, so that no wrong axis can broadcast."""
    classes = tuple(range(max(sizes[-1], 2)))
    taken = {*sizes, *(size + 1 for size in sizes)}
    free = (m for m in count(max(5, min(len(classes), MOST_CLASSES))) if m not in taken)
    batches = tuple(islice(free, 2)) if homework.style.batches else ()
    return Bench(sizes, classes, batches, homework.binding.takes_ridge)


def _benches(homework: Homework, sizes: Sizes) -> Iterator[Bench]:
    """From the best bench to the poorest. Each widens or narrows by one unit, or is square."""
    L = len(sizes)
    shapes = [sizes, tuple(range(3, L + 3)), tuple(range(L + 2, 2, -1)), (_SQUARE,) * L]
    ideals = [ideal(homework, shape) for shape in dict.fromkeys(shapes)]
    if homework.style.first_labels and homework.company is None:
        ideals = [
            replace(bench, classes=classes)
            for bench in ideals
            for classes in (bench.classes, bench.classes[:-1], bench.classes[1:])
        ]
    ridges = [True, False] if homework.binding.takes_ridge else [False]
    if homework.style.batches:
        square = [replace(b, batches=(_SQUARE,)) for b in ideals if set(b.sizes) == {_SQUARE}]
        for ridge, bench, copies in product(ridges, [*ideals, *square], (1, 2)):
            yield replace(bench, ridge=ridge, copies=copies)
    for ridge, bench in product(ridges, ideals):
        yield replace(bench, ridge=ridge, batches=())


def _failure(homework: Homework, bench: Bench) -> Failure | None:
    generator = np.random.default_rng(0)
    try:
        for m in bench.batches[:1] or (1,):
            homework.ask(replace(bench.draw(m, generator), ridge=0.7 * bench.ridge))
            if homework.company:
                homework.require_adding_up(bench.draw(m, generator))
        for turn in (0, 1):  # the last label and the first
            homework.ask_alone(bench.draw(1, generator, turn), bench)
    except Failure as failure:
        return failure
    return None
