"""Wrong homework: each slip is placed, named if it has a name, and never named if it has none."""

import itertools
import random

import pytest

import microbp as bp
from tests.diagnose.marking import EQUATION_OF, FILES, edits, equation, kind, load, mark

NAMED = [(file, tag) for file in FILES for tag in edits(file) if kind(tag) in EQUATION_OF]
ODD = [(file, tag) for file in FILES for tag in edits(file) if tag.startswith("odd.")]

# Nielsen's function sees one example and no λ. Only a Θ has a column of biases to drop.
_OF_BATCHES = {name for name, of in EQUATION_OF.items() if of in ("averaging", "ridge", "cost")}
CANNOT_OCCUR = {
    "thetas": {"unroll_order"},
    "unrolled": {"outer_product_transposed"},
    "nielsen": {"unroll_order", "wrong_column_dropped", *_OF_BATCHES},
    "columns": {"unroll_order", "wrong_column_dropped"},
    "cs231n": {"unroll_order", "wrong_column_dropped"},
}


@pytest.mark.parametrize("style", CANNOT_OCCUR)
def test_the_homework_makes_every_slip_that_its_style_allows(style):
    made = {kind(tag) for file, tag in NAMED if file.startswith(style)}
    assert len(EQUATION_OF) == 22
    assert made == EQUATION_OF.keys() - CANNOT_OCCUR[style]


@pytest.mark.parametrize(("file", "tag"), NAMED)
def test_a_slip_is_named_alone_and_explained_briefly(file, tag):
    report = mark(file, tag)
    assert (report.ok, report.error) == (False, None)
    assert (report.equations, report.mistakes) == ([equation(tag)], [kind(tag)])
    assert kind(tag) in str(report)
    assert len(str(report).splitlines()) <= 15


@pytest.mark.parametrize(("file", "tag"), ODD)
def test_a_slip_outside_the_catalogue_is_placed_and_not_named(file, tag):
    report = mark(file, tag)
    assert (report.ok, report.equations, report.mistakes) == (False, [equation(tag)], [])
    assert len(str(report).splitlines()) <= 15


def _pairs():
    """One pair for each file and each two equations, of edits that do not touch the same line."""
    chooser, never_runs = random.Random(0), {"transpose_missing", "outer_product_transposed"}
    for file in FILES:
        lines, by_equations = edits(file), {}
        for a, b in itertools.combinations([tag for name, tag in NAMED if name == file], 2):
            apart = equation(a) != equation(b) and not lines[a].keys() & lines[b].keys()
            if (
                apart
                and {a, b.replace("unroll_order/outer_product", "outer_product_transposed")}
                != never_runs
            ):
                by_equations.setdefault(frozenset(map(equation, (a, b))), []).append((file, a, b))
        yield from map(chooser.choice, by_equations.values())


HARD_PAIRS = [
    ("columns_looped", "updated_before_propagating", "last_example_only"),
    ("cs231n_looped", "updated_before_propagating", "labels_shifted"),
    ("thetas_looped", "updated_before_propagating", "not_averaged"),
    ("thetas_vectorised", "updated_before_propagating", "ridge_scale/half"),
    ("thetas_vectorised", "output_sign", "not_averaged/ridge_too"),
    ("nielsen_vectorised", "transpose_missing", "outer_product_transposed"),
    ("unrolled_vectorised", "labels_shifted/crash", "unroll_order"),
]


@pytest.mark.parametrize(("file", "a", "b"), dict.fromkeys([*_pairs(), *HARD_PAIRS]))
def test_two_slips_in_different_equations_are_both_named(file, a, b):
    report = mark(file, a, b, seed=1)
    assert set(report.equations) == {equation(a), equation(b)}
    assert sorted(report.mistakes) == sorted([kind(a), kind(b)])


@pytest.mark.parametrize(
    ("odd", "named"),
    [
        ("odd.forward/no_bias", "slope_of_activation"),
        ("odd.forward/softplus", "output_sign"),
        ("odd.weight_gradient/z", "wrong_column_dropped"),
        ("odd.averaging/m_minus_1", "slope_missing"),
        ("odd.output_delta/abs", "not_averaged"),
        ("odd.recursion/plus", "bias_penalised"),
    ],
)
def test_a_slip_is_named_beside_one_that_has_no_name(odd, named):
    report = mark("thetas_vectorised", odd, named)
    assert (set(report.equations), report.mistakes) == ({equation(odd), equation(named)}, [named])


@pytest.mark.parametrize(
    ("file", "tag", "layers"),
    [
        ("thetas_vectorised", "output_sign", [4]),
        ("thetas_vectorised", "slope_missing", [2, 3]),
        ("thetas_vectorised", "averaged_every_layer", [1, 2]),
        ("thetas_vectorised", "odd.forward/top_bias", [4]),
        ("thetas_vectorised", "odd.ridge/skips_first", [1]),
        ("thetas_vectorised", "cost_without_ridge", []),
        ("thetas_looped", "odd.recursion/stops_short", [2]),
        ("unrolled_vectorised", "unroll_order/one", [2]),
    ],
)
def test_the_layers_are_those_where_the_slip_is_made(file, tag, layers):
    assert mark(file, tag).layers == layers


@pytest.mark.parametrize("sizes", [(2, 1, 2), (1, 1, 1, 1)])
def test_a_lone_relu_unit_is_seen_both_on_and_off(sizes):
    assert mark("columns_vectorised", "slope_missing", sizes=sizes).mistakes == ["slope_missing"]
    assert mark("columns_vectorised", sizes=sizes).ok


def test_a_slip_in_one_layer_is_not_reported_again_below_it():
    right, _ = load("thetas_vectorised")

    def doubled_from_layer_3_down(thetas, X, Y, ridge):
        _, plain = right(thetas, X, Y, 0.0)
        _, whole = right(thetas, X, Y, ridge)
        return [g + (i < 2) * extra for i, (g, extra) in enumerate(zip(whole, plain, strict=True))]

    report = bp.diagnose(doubled_from_layer_3_down, sizes=(2, 3, 4, 5, 2))
    assert (report.equations, report.layers, report.mistakes) == (["recursion"], [3], [])


@pytest.mark.parametrize(
    ("file", "tag", "words"),
    [
        ("thetas_vectorised", "ridge_scale/half", "times 0.5"),
        ("thetas_vectorised", "ridge_scale/minus", "times −3"),
        ("columns_looped", "ridge_scale", "times 1/m"),
        ("thetas_vectorised", "updated_before_propagating", "size 0.5"),
        ("thetas_vectorised", "updated_before_propagating/tiny", "size 1e-06"),
        ("thetas_vectorised", "odd.averaging/m_minus_1", "m − 1"),
        ("thetas_vectorised", "odd.forward/no_bias", "without the bias"),
    ],
)
def test_the_report_gives_the_constant_or_the_cause(file, tag, words):
    assert words in mark(file, tag).to_dict()["text"]


@pytest.mark.parametrize("tag", ["slope_of_activation", "ridge_scale/half", "output_slope_extra"])
def test_slips_are_named_in_float32_too(tag):
    assert mark("thetas_vectorised", "fine/float32", tag).mistakes == [kind(tag)]
