"""`explain` of a run: the textbook's steps, and each δ beside the graph's adjoint."""

import re

import numpy as np
import pytest
from sympy import sympify

import microbp as bp
from microbp.engine import table
from tests.viz.tools import numbers, steps_of

SOFT_TARGETS = [[0.2, 0.8], [1, 0], [0.5, 0.5]]
_SPELLINGS = {"−": "-", "×": "*", "²": "**2"}


def compared(lesson):
    """Each δ's two columns, from the tables of whole layers."""
    tables = "".join(text for title, text in steps_of(lesson) if title.startswith("Every δ"))
    return {name: numbers(cells) for name, cells in re.findall(r"\| (δ\S+) \|(.*)", tables)}


def test_mazurs_published_numbers(mazur):
    steps = dict(steps_of(bp.explain(mazur, digits=9)))
    assert "= 0.593269992" in steps["Layer 2, unit 1"]
    assert "= 0.772928465" in steps["Layer 3, unit 2"]
    assert "= 0.298371109" in steps["The cost"]
    assert "= 0.138498562" in steps["δ₁⁽³⁾: layer 3, unit 1"]
    assert "= 0.036350306" in steps["What comes back to a₁⁽²⁾"]
    assert "must wait for every δ of layer 3" in steps["What comes back to a₁⁽²⁾"]
    assert "= 0.08216704" in steps["The gradient of C for Θ⁽²⁾"]
    assert "= 0.00043856" in steps["The gradient of C for Θ⁽¹⁾"]


def test_weights_carry_the_names_that_they_are_given(mazur):
    names = {(1, 1, 1): "w1", (2, 1, 1): "w5", (2, 1, 2): "w6", (2, 2, 1): "w7"}
    lesson = bp.explain(mazur, digits=9, names=names)
    steps = dict(steps_of(lesson))
    assert "δ₁⁽³⁾ · w5 + δ₂⁽³⁾ · w7" in steps["What comes back to a₁⁽²⁾"]
    assert re.search("∂C/∂w5 = .* = 0.08216704", steps["The gradient of C for Θ⁽²⁾"])
    assert ">w6 = 0.45<" in lesson.html and ">w1 = 0.15<" in bp.draw_network(mazur, names=names).svg
    for bad, words in (["w1"], "must be a dict"), ({(3, 1, 1): "w"}, "layer .* from 1 to 2"):
        with pytest.raises(ValueError, match=words):
            bp.explain(mazur, names=bad)
    with pytest.raises(TypeError, match="label"):
        bp.explain(bp.Value(1.0), names=names)


def test_every_delta_stands_beside_its_adjoint_even_in_a_shortened_layer():
    net = bp.Network.random((3, 9, 2), seed=0)
    run = bp.backprop(net, np.eye(3), SOFT_TARGETS, ridge=0.7, loss="deviance", method="value")
    columns = np.array(list(compared(bp.explain(run, example=2)).values()))
    expected = np.concatenate([run.delta[3][2], run.delta[2][2]])
    assert columns == pytest.approx(np.column_stack([expected, expected]), rel=1e-9)


def test_the_two_columns_are_computed_apart(mazur, monkeypatch):
    monkeypatch.setattr(table.sigmoid, "partials", (lambda h, x: h,))
    by_recursion, by_graph = compared(bp.explain(mazur))["δ₁⁽³⁾"]
    assert by_recursion == pytest.approx(0.138498562)
    assert by_graph == pytest.approx((0.75136507 - 0.01) * 0.75136507)


@pytest.mark.parametrize(
    ("activation", "output", "loss"),
    [
        ("sigmoid", "sigmoid", "cross_entropy"),
        ("tanh", "softmax", "deviance"),
        ("relu", "linear", "squared"),
        ("tanh", "sigmoid", "squared"),
    ],
)
def test_the_arithmetic_of_every_step_holds(activation, output, loss):
    net = bp.Network.random((3, 4, 2), seed=1, activation=activation, output=output)
    run = bp.backprop(net, np.eye(3) + 0.5, SOFT_TARGETS, ridge=0.7, loss=loss)
    lesson = bp.explain(run, example=1, digits=10)
    worked = re.findall(r"\*With numbers:\* [^=]*= (.* = .*)", lesson.markdown)
    assert len(worked) >= 21
    for sides in worked:
        *sums, result = sides.translate(str.maketrans(_SPELLINGS)).split(" = ")
        for side in sums[sides.startswith("δ") :]:
            assert float(sympify(side)) == pytest.approx(float(result), abs=1e-8), sides
    last = steps_of(lesson)[-1][1]
    rows = [numbers(row)[1:] for row in re.findall(r"\| j = .*", last)]
    assert rows == pytest.approx(run.gradients[0], rel=1e-9)


def test_saturated_units_and_no_hidden_layer():
    run = bp.backprop(bp.Network([[[0.0, 1.0]]]), [[800.0]], [0])
    cost = dict(steps_of(bp.explain(run)))["The cost"]
    assert "computed from z" in cost
    assert numbers(re.search("With numbers.*", cost)[0])[-1] == 800


def test_overflow_is_shown_and_raises_no_warning():
    net = bp.Network([[[0, 1e200]] * 2, [[0, 1e200, 1e200]]], "relu", "linear")
    run = bp.backprop(net, [[1e200], [-1e200]], [0, 0], loss="squared")
    assert "| δ₂⁽²⁾ | ∞ | ∞ |" in bp.explain(run).markdown
    assert "NaN or ∞" in bp.draw_network(run, focus=(2, 1)).svg


def test_a_later_change_to_the_run_does_not_reach_the_lesson(mazur):
    lesson = bp.explain(mazur)
    before = lesson.html
    mazur.network.thetas[0][:] = 9
    assert lesson.html == before
