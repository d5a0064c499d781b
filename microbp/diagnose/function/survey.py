"""Find probes on which a function runs at all.

Unequal widths hide no slip, so they come first. But some slips only get past NumPy on square
layers, on one example or without the last label, and those can be named only where they run.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count, islice, product

import numpy as np

from microbp.diagnose.function.homework import Failure, Homework
from microbp.diagnose.function.matching import TIGHT, distance
from microbp.diagnose.function.probes import MOST_CLASSES, Design

Sizes = tuple[int, ...]

# Three matrices come first: the recursion then runs twice. The last is tried, but not required.
_NETWORKS: list[Sizes] = [(3, 5, 7, 4), (3, 6, 4), (2, 6, 3, 5, 4), (3, 4)]
_SQUARE = 4


def networks(homework: Homework) -> tuple[list[Sizes], list[str]]:
    """The networks on which the function must be right, and notes on what they leave out."""
    if homework.style.name == "unrolled":
        return [(3, 7, 4), (6, 3, 5)], []

    def running(wanted: list[Sizes]) -> list[Sizes]:
        return [s for s in wanted if isinstance(_attempt(homework, _ideal(homework, s)), Design)]

    wanted, notes = _NETWORKS, []
    runs = running(wanted)
    # Most of the course that puts examples in columns has a single output.
    if not runs and homework.style.name == "columns":
        narrow = [(*sizes[:-1], 1) for sizes in wanted]
        if runs := running(narrow):
            wanted, notes = narrow, ["It only runs with a single output, so it was checked so."]
    if len(runs) == 1 and (hidden := len(runs[0]) - 2):
        layers = "one hidden layer" if hidden == 1 else f"{hidden} hidden layers"
        return runs, [*notes, f"It only runs with {layers}, so no other depth was checked."]
    return wanted[:-1], notes


def best_design(
    homeworks: Sequence[Homework], sizes: Sizes
) -> tuple[Design, list[Homework], Failure | None]:
    """The best design of this depth that runs, the ways to call the function on it, and the
    failure that ruled out the ideal one. That failure is raised if none runs."""
    failures: list[Failure] = []
    for design in _designs(homeworks[0], sizes):
        outcomes = [(homework, _attempt(homework, design)) for homework in homeworks]
        if runs := [(h, outcome) for h, outcome in outcomes if isinstance(outcome, Design)]:
            return (
                max((d for _, d in runs), key=lambda d: d.unbiased),
                [h for h, _ in runs],
                next(iter(failures), None),
            )
        failures += [outcome for _, outcome in outcomes if isinstance(outcome, Failure)]
    raise failures[0]


def _ideal(homework: Homework, sizes: Sizes) -> Design:
    """Numbers of examples that equal no width, so that no wrong axis can broadcast."""
    classes = tuple(range(max(sizes[-1], 2)))
    taken = {*sizes, *(size + 1 for size in sizes)}
    free = (m for m in count(max(5, min(len(classes), MOST_CLASSES))) if m not in taken)
    batches = tuple(islice(free, 2)) if homework.style.batches else ()
    return Design(sizes, classes, batches, homework.binding.takes_ridge)


def _designs(homework: Homework, sizes: Sizes) -> Iterator[Design]:
    """From the best design to the poorest. Each widens or narrows by one unit, or is square."""
    L = len(sizes)
    shapes = [sizes, tuple(range(3, L + 3)), tuple(range(L + 2, 2, -1)), (_SQUARE,) * L]
    ideals = [_ideal(homework, shape) for shape in dict.fromkeys(shapes)]
    if homework.style.first_labels and homework.padding is None:
        labels = (np.s_[:], np.s_[:-1], np.s_[1:])
        ideals = [replace(d, classes=d.classes[some]) for d in ideals for some in labels]
    ridges = [True, False] if homework.binding.takes_ridge else [False]
    if homework.style.batches:
        square = [replace(d, batches=(_SQUARE,)) for d in ideals if set(d.sizes) == {_SQUARE}]
        for ridge, design, copies in product(ridges, [*ideals, *square], (1, 2)):
            yield replace(design, ridge=ridge, copies=copies)
    for ridge, design in product(ridges, ideals):
        yield replace(design, ridge=ridge, batches=())


def _attempt(homework: Homework, design: Design) -> Design | Failure:
    """The design without the biases that the function has no use for, if it runs on that."""
    generator, m = np.random.default_rng(0), (*design.batches, 1)[0]
    try:
        design = replace(design, unbiased=homework.unbiased_layers(design.draw(m, generator)))
        batch = design.draw(m, generator)
        homework.ask(replace(batch, ridge=0.7 * design.ridge))
        homework.ask_each(design.draw(2, generator), design)  # the last label and the first
        if homework.padding:  # it can only be taken off if a batch given twice has the same mean
            once, twice = (homework.ask(batch.rows([*range(m)] * n)).gradients[-1] for n in (1, 2))
            if distance(twice, once if homework.padding == "mean" else 2 * once) > TIGHT:
                return Failure(homework, batch, f"does not take a {homework.padding}.")
    except Failure as failure:
        return failure
    return design
