"""Lead a diagnosis from the first call to the verdict, over as many networks as it takes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from microbp.diagnose import survey, whole
from microbp.diagnose.conventions import Wishes
from microbp.diagnose.examination import Verdict, examine
from microbp.diagnose.homework import Failure, Homework, describe_probe
from microbp.diagnose.probes import Probe

_LONE_EXAMPLES = 4
_NEEDS_COMPANY = (
    "It fails on a lone example, so it was checked on batches that hold every class. A small "
    "batch may lack one: build the targets from the number of outputs, not from y."
)


def inquire(
    homeworks: Sequence[Homework], wishes: Wishes, sizes: survey.Sizes | None, seed: int
) -> Verdict | str:
    """The verdict, or why the homework could not be examined at all."""
    verdict = _on_networks(homeworks, wishes, sizes, seed)
    labelled = homeworks[0].style.first_labels and (not sizes or sizes[-1] <= survey.MOST_CLASSES)
    if labelled and _confusion(verdict) and not _adds_up(verdict):
        for company in ("mean", "sum"):
            accompanied = [replace(homework, company=company) for homework in homeworks]
            other = _on_networks(accompanied, wishes, sizes, seed)
            if isinstance(other, Verdict) and _confusion(other) < _confusion(verdict):
                blurred = any(f.equation == "averaging" and not f.mistakes for f in other.findings)
                if not blurred and "averaging" not in other.untested:
                    other.notes.append(_NEEDS_COMPANY)
                    return other
    return verdict


def _adds_up(verdict: Verdict | str) -> bool:
    """Whether lone examples were seen to behave as they do in a batch."""
    return isinstance(verdict, Verdict) and "averaging" in verdict.passed and not verdict.error


def _confusion(verdict: Verdict | str) -> int:
    """How many faults were found and not named."""
    if isinstance(verdict, str):
        return 9
    return sum(not finding.mistakes for finding in verdict.findings) + (verdict.error is not None)


def _on_networks(
    homeworks: Sequence[Homework], wishes: Wishes, sizes: survey.Sizes | None, seed: int
) -> Verdict | str:
    generator = np.random.default_rng(seed)
    networks, notes = survey.networks(homeworks, sizes)
    failure, verdict = None, None
    for network in networks:
        try:
            if verdict is None or not _holds_on(network, verdict, generator):
                verdict = _on_network(homeworks, network, wishes, generator)
        except Failure as error:
            failure = failure or error
        if verdict and not verdict.ok:
            break
    if verdict is None:
        return str(failure)
    if failure and verdict.ok:
        verdict.error = str(failure)
    if verdict.homework.style.batches and not verdict.homework.binding.takes_ridge:
        notes.append("It takes no λ, so no ridge term was checked.")
    verdict.notes += notes
    return verdict


def _holds_on(sizes: survey.Sizes, verdict: Verdict, generator: np.random.Generator) -> bool:
    """Whether homework that passed on one network gives the closed form's answers on another."""
    probes = whole.whole_probes(survey.ideal(verdict.homework, sizes), generator)
    try:
        return all(whole.agrees(verdict.homework.ask(p), verdict.convention) for p in probes)
    except Failure:
        return False


def _on_network(
    homeworks: Sequence[Homework],
    sizes: survey.Sizes,
    wishes: Wishes,
    generator: np.random.Generator,
) -> Verdict:
    footing = survey.find_footing(homeworks, sizes)
    bench, homeworks = footing.bench, footing.homeworks
    examples = [bench.draw(1, generator, turn) for turn in range(_LONE_EXAMPLES)]
    verdict = examine(homeworks, bench, examples, wishes, generator)
    answers = [verdict.homework.ask(probe) for probe in whole.whole_probes(bench, generator)]
    verdict.homework.require_repeatable(answers[0].probe)
    if verdict.ok:
        wrong = [a.probe for a in answers if not whole.agrees(a, verdict.convention)]
        verdict = _look_again(verdict, wrong[0], wishes, generator) if wrong else verdict
    elif not verdict.homework.layout.faulty and (note := whole.other_reading(verdict, answers[0])):
        verdict.notes.append(note)

    if footing.failure and (not verdict.findings or verdict.untested & _missed(footing)):
        verdict.error = str(footing.failure)
    elif footing.failure:
        verdict.notes.append(f"{_describe(footing)} Otherwise it {footing.failure.in_brief()}.")
    return verdict


def _look_again(
    verdict: Verdict, probe: Probe, wishes: Wishes, generator: np.random.Generator
) -> Verdict:
    """Each equation held, yet this probe came out wrong. Test them on its own examples."""
    examples = replace(probe, ridge=0.0).examples()
    verdict = examine([verdict.homework], verdict.bench, examples, wishes, generator)
    if verdict.ok:
        verdict.error = (
            f"Each equation holds on its own, but on {describe_probe(probe)} with "
            f"λ = {probe.ridge:.3g} your answer differs from the textbook's. Look for a branch "
            "or a limit that only some inputs reach."
        )
    return verdict


def _missed(footing: survey.Footing) -> set[str]:
    """The equations that the homework has, but on which it does not run."""
    homework, bench = footing.homeworks[0], footing.bench
    has = {"averaging": homework.style.batches, "ridge": homework.binding.takes_ridge}
    runs = {"averaging": bool(bench.batches), "ridge": bench.ridge}
    return {name for name in has if has[name] and not runs[name]}


def _describe(footing: survey.Footing) -> str:
    bench = footing.bench
    if bench.copies > 1:
        return "Your code ran on two examples or more."
    if len(bench.classes) < bench.sizes[-1]:
        return "Your code ran with one label left out."
    if len(set(bench.sizes)) == 1:
        return "Your code ran on square layers."
    return "Your code ran on these widths."
