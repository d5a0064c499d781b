"""Lead a diagnosis from the first call to the verdict, over as many networks as it takes."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from microbp.diagnose.function import survey
from microbp.diagnose.function.conventions import (
    ACTIVATIONS,
    HALF,
    LOSSES,
    WHOLE,
    Convention,
    Keywords,
)
from microbp.diagnose.function.examination import Examination
from microbp.diagnose.function.homework import Failure, Homework
from microbp.diagnose.function.matching import TIGHT, WITH_EPSILON, distance, near
from microbp.diagnose.function.probes import MOST_CLASSES, Answer
from microbp.diagnose.wording import listing

_PADDED = (
    "It fails on a lone example, so it was checked on batches that hold every class. A small "
    "batch may lack one: build the targets from the number of outputs, not from y."
)
_OWN_NETWORK = (
    "Your gradients do fit the cost that you return. If you meant this forward pass, diagnose a "
    "script that trains it: that takes any network."
)
_UNREPEATABLE = (
    "gave two different answers for the same input. Look for random numbers, as in dropout, and "
    "for a sum that lives outside the function and is never reset."
)


def inquire(
    homeworks: Sequence[Homework], keywords: Keywords, sizes: survey.Sizes | None, seed: int
) -> Examination | str:
    """The examination that decides, or why the function could not be examined at all."""
    found = _on_networks(homeworks, keywords, sizes, seed)
    if isinstance(found, str):  # it may take matrices that have no place for biases
        bare = [replace(h, layout=replace(h.layout, biases=False)) for h in homeworks]
        if isinstance(other := _on_networks(bare, keywords, sizes, seed), Examination):
            return other
    elif "averaging" in found.passed and not found.error:
        return found  # lone examples were seen to behave as they do in a batch
    labelled = homeworks[0].style.first_labels and (not sizes or sizes[-1] <= MOST_CLASSES)
    for padding in ("mean", "sum") if labelled and _unnamed(found) else ():
        other = _on_networks(
            [replace(h, padding=padding) for h in homeworks], keywords, sizes, seed
        )
        if isinstance(other, Examination) and _unnamed(other) < _unnamed(found):
            blurred = any(f.equation == "averaging" and not f.mistakes for f in other.findings)
            if not blurred and "averaging" not in other.untested:
                other.notes.append(_PADDED)
                return other
    return found


def _unnamed(found: Examination | str) -> int:
    """How many faults were found and not named."""
    if isinstance(found, str):
        return 9
    return sum(not finding.mistakes for finding in found.findings) + (found.error is not None)


def _on_networks(
    homeworks: Sequence[Homework], keywords: Keywords, sizes: survey.Sizes | None, seed: int
) -> Examination | str:
    generator = np.random.default_rng(seed)
    networks, notes = ([sizes], []) if sizes else survey.networks(homeworks[0])
    failures, found = [], None
    for network in networks:
        try:
            latest = _on_network(homeworks, network, keywords, generator)
        except Failure as failure:
            failures.append(str(failure))
            continue
        found = found if found and latest.ok else latest
        if not found.ok:
            break
    if found is None:
        return failures[0]
    if failures and found.ok:
        found.error = failures[0]
    if found.homework.style.batches and not found.homework.binding.takes_ridge:
        notes.append("It takes no λ, so no ridge term was checked.")
    found.notes += notes
    return found


def _on_network(
    homeworks: Sequence[Homework],
    sizes: survey.Sizes,
    keywords: Keywords,
    generator: np.random.Generator,
) -> Examination:
    design, homeworks, failure = survey.best_design(homeworks, sizes)
    found = Examination(homeworks, design, keywords, generator)
    homework = found.homework
    # The last word before anything is called right: probes in which everything happens at once.
    pairs = zip(design.batches or (1, 1), (0.3, 5.0), strict=False)
    answers = [homework.ask(design.draw(m, generator, ridge)) for m, ridge in pairs]
    again = homework.ask(answers[0].probe).gradients
    if any(distance(*pair) > TIGHT for pair in zip(answers[0].gradients, again, strict=True)):
        raise Failure(homework, answers[0].probe, _UNREPEATABLE)
    wrong = [a.probe for a in answers if not _agrees(a, found.convention, "cost" in found.passed)]
    if found.ok and wrong:
        found.error = (
            f"Each equation holds on its own, but on {wrong[0]} with λ = {wrong[0].ridge:.3g} "
            "your answer differs from the textbook's. Look for a branch or a limit that only "
            "some inputs reach."
        )
    elif found.findings and not homework.layout.faulty:
        found.notes += _other_reading(found, answers[0])

    missed = homework.binding.takes_ridge > design.ridge or homework.style.batches > bool(
        design.batches
    )
    if failure and (missed or not found.findings):
        found.error = str(failure)
    elif failure:
        ran = "on square layers" if len(set(design.sizes)) == 1 else "on these widths"
        ran = "with one label left out" if len(design.classes) < design.sizes[-1] else ran
        ran = "on two examples or more" if design.copies > 1 else ran
        found.notes.append(f"Your code ran {ran}. Otherwise it {failure.in_brief}.")
    return found


def _agrees(answer: Answer, convention: Convention, with_cost: bool = False) -> bool:
    """Whether the answer is the closed form's."""
    probe = answer.probe
    cost, rights = convention.solve(probe)
    if answer.turned or (with_cost and abs(answer.cost - cost) > WITH_EPSILON * max(cost, 0.3)):
        return False
    # Examples can cancel in the gradient, but their rounding errors do not.
    _, of_one = convention.solve(replace(probe.rows([0]), ridge=0.0))
    for theta, observed, right, one in zip(
        probe.thetas, answer.gradients, rights, of_one, strict=True
    ):
        right[:, 0] *= theta[:, 0].any()
        if not distance(observed, right, 0.2 * np.abs(one).max()) <= WITH_EPSILON:
            return False
    return True


def _fits_its_cost(homework: Homework, answer: Answer) -> bool:
    """Whether the gradients give the slope of the returned cost, in a random direction."""
    probe, generator = answer.probe, np.random.default_rng(0)
    steps = [1e-6 * generator.normal(size=theta.shape) * (theta != 0) for theta in probe.thetas]
    moved = replace(probe, thetas=list(map(np.add, probe.thetas, steps)))
    return near(homework.ask(moved).cost - answer.cost, sum(map(np.vdot, answer.gradients, steps)))


def _other_reading(found: Examination, answer: Answer) -> list[str]:
    """Say so if the gradients that failed are exactly right for some other network or scale."""
    meant, style = found.convention, found.homework.style
    scales = [(meant.factor, meant.mean, meant.penalty), *((1.0, True, p) for p in style.penalties)]
    others = (
        Convention(h, output, loss, *scale)
        for h, output in product(dict.fromkeys([meant.activation, *ACTIVATIONS]), LOSSES)
        for loss in LOSSES[output][: 1 if output == "softmax" else None]
        for scale in [*scales, (2.0, True, WHOLE), (1.0, False, HALF)]
    )
    other = next((other for other in [meant, *others] if _agrees(answer, other)), meant)
    if other is meant:
        odd_network = found.reading.wrong_pass and _fits_its_cost(found.homework, answer)
        return [_OWN_NETWORK] * odd_network
    names = [(c.activation, c.output, "deviance" if c.deviance else c.loss) for c in (other, meant)]
    changed = zip(Keywords._fields, *names, strict=True)
    passed = ", ".join(f'{key}="{new}"' for key, new, old in changed if new != old)
    what = [words for words in other.words() if words not in meant.words()]
    remedies = [f"pass {passed}"] * bool(passed)
    new, old = (c.formula(batches=style.batches, ridge=found.design.ridge) for c in (other, meant))
    if new != old:
        what.append(f"the objective {new}")
        remedies += ["return that as your cost"] * (not other.deviance)
    if not remedies:
        return []
    return [
        f"Another reading: your gradients are exactly right for {listing(what)}. "
        f"If you meant that, {' and '.join(remedies)}."
    ]
