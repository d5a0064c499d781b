"""Right homework passes, in whatever consistent convention it is written."""

import itertools

import pytest

import microbp as bp
from tests.diagnose.marking import FILES, edits, kind, load, mark

FINE = [(file, tag) for file in FILES for tag in edits(file) if kind(tag) == "fine"]


@pytest.mark.parametrize("style", ["thetas", "unrolled", "nielsen", "columns", "cs231n"])
def test_right_code_passes_over_100_seeds(style):
    """The seeds take turns: looped and vectorised, as written, in float32 and with an ε."""
    files = [file for file in FILES if file.startswith(style)]
    inexact = [
        (f, tag) for f, tag in FINE if f in files and tag in ("fine/float32", "fine/epsilon")
    ]
    assert {tag for _, tag in inexact} == {"fine/float32", "fine/epsilon"}
    versions = [*map(load, files), *itertools.starmap(load, inexact)]
    for seed, (function, keywords) in zip(range(100), itertools.cycle(versions)):
        bp.diagnose(function, **keywords, seed=seed).assert_ok()


@pytest.mark.parametrize(("file", "tag"), FINE)
def test_a_harmless_change_passes(file, tag):
    report = mark(file, tag)
    assert (report.ok, report.equations, report.layers, report.mistakes) == (True, [], [], [])


@pytest.mark.parametrize("seed", [2, 157, 222])
def test_rounding_in_a_lone_unit_is_not_taken_for_a_slip(seed):
    """At these seeds two terms cancel, or the rounding resembles a tiny step of the weights."""
    mark("cs231n_vectorised", "fine/float32", sizes=(2, 1, 2), seed=seed).assert_ok()


def test_the_package_s_own_backprop_passes():
    def own(thetas, X, Y, ridge):
        run = bp.backprop(bp.Network(thetas, "tanh", "softmax"), X, Y, ridge=ridge, loss="deviance")
        return run.cost, run.gradients

    assert "tanh units, softmax output, deviance" in str(bp.diagnose(own))
    assert bp.diagnose(own).ok


def without_cost(function):
    return lambda thetas, X, Y, ridge: function(thetas, X, Y, ridge)[1]


@pytest.mark.parametrize(
    ("tag", "keywords", "mistakes", "offer"),
    [
        ("fine/squared", {"loss": "squared"}, ["output_slope_extra"], 'loss="squared"'),
        ("fine/deviance", {"loss": "deviance"}, [], 'loss="deviance"'),
        ("fine/sum", None, ["not_averaged"], "return that as your cost"),
    ],
)
def test_without_a_cost_the_default_decides_and_the_other_reading_is_given(
    tag, keywords, mistakes, offer
):
    function = without_cost(load("thetas_vectorised", tag)[0])
    report = bp.diagnose(function)
    assert (report.ok, len(report.equations), report.mistakes) == (False, 1, mistakes)
    assert offer in " ".join(str(report).split())
    assert keywords is None or bp.diagnose(function, **keywords).ok


def test_a_keyword_outranks_the_cost():
    report = mark("thetas_vectorised", "fine/squared", loss="cross_entropy")
    assert (report.equations, report.mistakes) == (["output_delta"], ["output_slope_extra"])
    assert mark("thetas_vectorised", loss="deviance").equations == ["averaging"]
    assert mark("columns_vectorised", activation="tanh").equations == ["forward"]
    assert mark("cs231n_vectorised", output="sigmoid").equations == ["forward"]


def test_first_label_fixes_which_labels_are_right():
    assert mark("unrolled_looped", first_label=1).ok
    assert mark("unrolled_looped", first_label=0).mistakes == ["labels_shifted"]
    assert "by columns, labels from 1" in " ".join(str(mark("unrolled_looped")).split())


def test_what_was_left_unchecked_is_said():
    assert "one hidden layer" in str(mark("cs231n_vectorised", "fine/no_sizes"))
    assert "every class" in str(mark("unrolled_vectorised", "fine/counts_classes"))
    assert "cost" not in str(mark("thetas_looped"))
    right, _ = load("thetas_looped")
    report = bp.diagnose(lambda thetas, X, Y: right(thetas, X, Y, 0.0))
    assert report.ok
    assert "takes no λ" in report.to_dict()["text"]


def test_what_the_homework_prints_is_dropped(capsys):
    assert mark("thetas_looped", "fine/prints").ok
    assert capsys.readouterr() == ("", "")


def test_the_same_seed_gives_the_same_report():
    texts = [str(mark("thetas_looped", "output_sign", seed=seed)) for seed in (3, 3, 4)]
    assert texts[0] == texts[1] != texts[2]
