"""Homework that raises or returns something unusable, and keywords that make no sense."""

import json

import numpy as np
import pytest

import microbp as bp
from tests.diagnose.marking import load, mark

RIGHT, _ = load("thetas_looped")


def text(report):
    return " ".join(report.to_dict()["text"].split())


def test_an_exception_is_reported_with_its_line_and_the_shapes():
    def broken(thetas, X, Y, ridge):
        return np.linalg.inv(thetas[0][:1])

    report = bp.diagnose(broken, sizes=(3, 4, 2))
    assert (report.ok, report.equations, report.mistakes) == (False, [], [])
    assert f"line {broken.__code__.co_firstlineno + 1} of test_bad_input.py" in report.error
    assert "LinAlgError" in report.error
    assert "np.linalg.inv(thetas[0][:1])" in report.error
    assert "thetas [(4, 4), (2, 5)]; X (6, 3); Y (6, 2)" in report.error


def exits(thetas, X, Y, ridge):
    raise SystemExit(3)


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda *given: None, "returned None"),
        (lambda *given: 1.5, "returned 1.5 as the gradients"),
        (lambda *given: (1.5, None), "returned None as the gradients"),
        (lambda *given: (None, RIGHT(*given)), "returned None as the cost"),
        (lambda *given: (np.ones(3), RIGHT(*given)), "as the cost, which must be one number"),
        (lambda *given: (np.nan, RIGHT(*given)), "NaN in the cost"),
        (lambda *given: RIGHT(*given)[1:], "this network needs 3"),
        (lambda *given: [g[:, 1:] for g in RIGHT(*given)], "(5, 3), but it must have shape (5, 4)"),
        (lambda *given: [g * np.nan for g in RIGHT(*given)], "NaN in gradients[0]"),
        (lambda *given: [g / 0 for g in RIGHT(*given)], "an infinity in gradients[0]"),
        (lambda *given: [g * 1j for g in RIGHT(*given)], "where plain numbers"),
        (lambda *given: [0 * g for g in RIGHT(*given)], "0 for every gradient"),
        (lambda *given: [g * np.random.rand() for g in RIGHT(*given)], "two different answers"),
        (exits, "SystemExit: 3"),
        (lambda X, Y: None, "calls it with (thetas, X, Y, ridge)"),
        (load("unrolled_looped")[0], "would fit style 'unrolled'"),
    ],
)
def test_an_unusable_function_is_explained(function, words):
    report = bp.diagnose(function)
    assert (report.ok, report.mistakes) == (False, [])
    assert words in text(report)
    json.dumps(report.to_dict(), allow_nan=False)


@pytest.mark.parametrize(
    ("style", "result", "words"),
    [
        ("unrolled", (1.0, np.ones(5)), "shape (5,), but it must be one vector of shape (60,)"),
        ("nielsen", [np.ones(3)] * 3, "where (nabla_b, nabla_w) belongs"),
        ("columns", [np.ones(3)] * 3, "a dictionary with the keys 'dW1'"),
        ("cs231n", (1.0, {"W1": np.ones((3, 5))}), "without the key 'b1'"),
    ],
)
def test_each_style_says_what_it_expects(style, result, words):
    assert words in text(bp.diagnose(lambda *given: result, style))


def test_gradients_in_the_transposed_shape_are_named():
    report = bp.diagnose(lambda *given: [g.T for g in RIGHT(*given)])
    assert report.mistakes == ["outer_product_transposed"]
    assert "should have shape (5, 4)" in text(report)


@pytest.mark.parametrize(
    "breaks",
    [
        lambda thetas, X, Y, ridge: len(X) > 1,
        lambda thetas, X, Y, ridge: len(X) == 1,
        lambda thetas, X, Y, ridge: ridge > 0,
        lambda thetas, X, Y, ridge: len(thetas) > 2,
        lambda thetas, X, Y, ridge: X.shape[1] != Y.shape[1],
    ],
)
def test_code_that_only_runs_on_some_probes_is_not_passed(breaks):
    def fragile(*given):
        if breaks(*given):
            raise IndexError("too far")
        return RIGHT(*given)

    report = bp.diagnose(fragile)
    assert (report.ok, report.mistakes) == (False, [])
    assert "IndexError: too far" in report.error


def test_a_slip_is_named_in_code_that_only_runs_on_one_example():
    wrong, _ = load("thetas_looped", "slope_missing")
    report = bp.diagnose(lambda thetas, X, Y, ridge: wrong(thetas, X.reshape(1, -1), Y, ridge))
    assert (report.equations, report.mistakes) == (["recursion"], ["slope_missing"])
    assert "ValueError" in report.error


@pytest.mark.parametrize("depth", [2, 4])
def test_code_that_is_wrong_at_one_depth_alone_is_not_passed(depth):
    wrong, _ = load("thetas_looped", "slope_missing")
    report = bp.diagnose(
        lambda thetas, *data: (wrong if len(thetas) == depth else RIGHT)(thetas, *data)
    )
    assert report.mistakes == ["slope_missing"]


def test_code_whose_equations_only_fail_together_is_not_passed():
    def wrong_for_small_ridges(thetas, X, Y, ridge):
        return RIGHT(thetas, X, Y, ridge if ridge > 1.6 else 0.0)

    assert not bp.diagnose(wrong_for_small_ridges, sizes=(3, 4, 2)).ok


def test_an_interrupt_is_not_swallowed():
    def interrupted(thetas, X, Y, ridge):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        bp.diagnose(interrupted)


def test_assert_ok_raises_with_the_report():
    with pytest.raises(AssertionError, match="slope_missing"):
        mark("thetas_looped", "slope_missing").assert_ok()
    assert not mark("thetas_looped", "slope_missing")


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"style": "nielson"}, "Did you mean 'nielsen'"),
        ({"activation": "gelu"}, "unknown activation"),
        ({"output": "relu"}, "unknown output"),
        ({"loss": "hinge"}, "unknown loss"),
        ({"output": "linear", "loss": "cross_entropy"}, "does not go with a linear output"),
        ({"sizes": (3,)}, "from 2 to 12 layers"),
        ({"sizes": 3}, "from 2 to 12 layers"),
        ({"sizes": (3, 0, 2)}, r"sizes\[1\]"),
        ({"sizes": (10**6, 10**6, 2)}, "past the limit"),
        ({"sizes": (3, 4, 1), "output": "softmax"}, "at least 2 outputs"),
        ({"sizes": (3, 4, 4, 2), "style": "unrolled"}, "one hidden layer"),
        ({"first_label": 1}, "does not apply to style 'thetas'"),
        ({"first_label": 2, "style": "unrolled"}, "must be 0 or 1"),
        ({"seed": -1}, "seed"),
    ],
)
def test_bad_keywords_are_refused(keywords, words):
    with pytest.raises(ValueError, match=words):
        bp.diagnose(RIGHT, **keywords)


def test_a_result_in_place_of_the_function_is_refused():
    with pytest.raises(TypeError, match="without calling it"):
        bp.diagnose([np.ones((2, 3))])
