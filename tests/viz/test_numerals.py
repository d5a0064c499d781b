"""Numbers and formulas as they are written for people."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from microbp.viz.colours import Scale
from microbp.viz.formula import indexed, literal, name
from microbp.viz.numerals import brief, number


@given(st.floats(allow_nan=False, allow_infinity=False, min_value=-1e308, max_value=1e308))
def test_any_number_is_right_to_three_digits(x):
    assert float(number(x, 3).replace("−", "-")) == pytest.approx(x, rel=5e-3, abs=0)


@pytest.mark.parametrize(
    ("x", "text"),
    [
        (2.0, "2"),
        (-0.0, "0"),
        (1.0004, "1.00"),
        (0.000123456, "0.000123"),
        (-1.23456e-9, "−1.23e−9"),
        (123.4, "123"),
        (123456.0, "1.23e5"),
        (-math.inf, "−∞"),
        (math.nan, "NaN"),
    ],
)
def test_number(x, text):
    assert number(x, 3) == text


@pytest.mark.parametrize(
    ("array", "text"),
    [
        (np.zeros((0, 3)), "[]"),
        (np.array([[1.0], [2.0]]), "[[1], [2]]"),
        (np.ones(9), "[all 1]"),
        (np.full(8, np.nan), "[8 NaN]"),
        (np.array([*[2.0] * 7, -np.inf]), "[7 of 2, 1 −∞]"),
        (np.array([1e308] * 7 + [0]), "[0 … 1e308, mean 8.75e307]"),
    ],
)
def test_an_array_in_brief(array, text):
    assert brief(array, 3).replace("1.00e", "1e") == text


def test_formulas_have_the_brackets_that_they_need():
    a, b, c = map(name, "abc")
    written = [a - (b - c), a + (b - c), a / (b * c), (a + b) * c, (-a) ** 2, -(a**2), a - -b]
    assert [formula.text for formula in written] == [
        *("a − (b − c)", "a + b − c", "a / (b · c)", "(a + b) · c", "(−a)²", "−a²", "a − (−b)")
    ]
    assert (literal(2) * -3).text == "2 × (−3)"
    assert (name("w*x") * a).text == "(w*x) · a"
    assert (indexed("θ", 1, 12, layer=2) ** 2).latex == r"{\theta_{1,12}^{(2)}}^{2}"
    assert (literal(1e-7) ** 2).latex == r"{(1 \times 10^{-7})}^{2}"


def test_the_two_signs_differ_for_red_green_colour_blindness():
    # Protanopes and deuteranopes confuse red with green, but keep the axis from yellow to blue.
    scale = Scale([1.0, 1e-6])
    for size in 1.0, 1e-3, 1e-6:
        for x in size, -size:
            red, green, blue = bytes.fromhex(scale.colour(x)[1:])
            assert ((red + green) / 2 - blue) * np.sign(x) > 15
