"""A lesson shows rounding noise as 0, keeps what is truly small, and shows the digits it needs."""

import math
import re

import numpy as np
import pytest

import microbp as bp
from microbp import Tensor, Value
from tests.viz.tools import named, numbers, plain, steps_of, texts


def value_of(node):
    return numbers(dict(steps_of(bp.explain(named(node, "h"))))["Compute h"])[-1]


def centred():
    xs = [Value(x) for x in (100.1, 100.7, 100.2)]
    mean = sum(xs) / 3
    return sum(x - mean for x in xs)


@pytest.mark.parametrize(
    "node",
    [
        lambda: Value(0.1) * 3 - 0.3,
        lambda: (Value(0.1) * 3 - 0.3) * 1e20,
        lambda: bp.sin(Value(math.pi)),
        lambda: bp.sqrt(Value(2.0)) ** 2 - 2,
        lambda: bp.sqrt(Value(2.0)) + 1000 - 1000 - math.sqrt(2),
        lambda: (Tensor(np.full(30, 0.1)).cumsum() - 0.1 * np.arange(1, 31))[-1],
        lambda: Tensor([0.1, 0.2, -0.3]) @ np.ones(3),
        lambda: np.linalg.det(Tensor(np.arange(1, 10).reshape(3, 3) / 10)),
        centred,
    ],
)
def test_what_is_zero_on_paper_is_zero(node):
    assert node().data != 0 and value_of(node()) == 0


@pytest.mark.parametrize(
    ("node", "value"),
    [
        (lambda: Value(1e-20) * 3, 3e-20),
        (lambda: Value(3e-20) - 1e-20, 2e-20),
        (lambda: bp.exp(Value(-50.0)), math.exp(-50)),
        (lambda: Value(1.0) + 2e-12 - 1, 2e-12),
        (lambda: 1 - Value(1 - 2**-50), 2**-50),
        (lambda: Value(1e15) + 1 - 1e15, 1),
        (lambda: np.floor(Value(0.1) * 10), 1),
        (lambda: (Tensor([1e-20, 5.0]) * 2)[0], 2e-20),
    ],
)
def test_what_is_small_stays(node, value):
    assert value_of(node()) == pytest.approx(value, rel=1e-3, abs=0)


def test_noise_in_a_slope_or_an_adjoint_is_zero():
    x = Value(math.pi / 2, label="x")
    for y in bp.sin(x), x * 0.1 + x * 0.2 - x * 0.3, bp.softmax(Tensor([0.1, 0.7, 1.3]) * x) * 0.3:
        lesson = bp.explain(y)
        assert "| dout/dx | 0 |" in plain(lesson) and "e−1" not in lesson.html
        assert "differs" not in plain(lesson)


def test_at_a_kink_the_lesson_follows_the_paper_and_says_what_the_engine_finds():
    x = Value(3.0, label="x")
    text = plain(bp.explain(bp.relu(0.1 * x - 0.3)))
    assert "(1 if 0 > 0, else 0) = 0" in text and "| dout/dx | 0 |" in text
    assert re.search(r"backward\(\) differs.*dout/dx = 0.1\.", text)
    assert "| dout/dx | 0.05 |" in plain(bp.explain(bp.maximum(0.1 * x, 0.3)))
    net = bp.Network([[[-0.3, 0.1]], [[0, 2]]], "relu", "linear")
    run = bp.backprop(net, [[3]], [1], ridge=0.5, loss="squared")
    text = plain(bp.explain(run))
    assert run.z[2] > 0 and "(1 if 0 > 0, else 0) = 0" in text and "e−1" not in text
    assert "| δ₁⁽²⁾ | 0 | −2" in text and "The two differ" in text


def test_past_a_calculators_digits_a_step_is_shown_and_not_asked():
    steps = dict(steps_of(bp.explain(bp.sigmoid(Value(28.0, label="x")), worksheet=True)))
    assert "more than a calculator keeps" in steps["From out back to x"]
    a, slope = map(
        float, re.search(r"1 − (\S+)\) = (\S+)e−13", steps["From out back to x"]).groups()
    )
    assert 1 - a == pytest.approx(slope * 1e-13, rel=3e-3, abs=0)


def test_a_slide_shows_the_digits_that_its_equation_needs():
    run = bp.backprop(bp.Network([[[1, 4, 5], [0, -3, 2]], [[2, 6, 5]]]), [[1, 1]], [0])
    assert "(1 − 0.999955)" in " ".join(texts(bp.draw_network(run, focus=(2, 1)).svg))
