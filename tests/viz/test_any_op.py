"""Pictures and lessons cope with every operation, and with one that they have never met."""

import numpy as np
import pytest

import microbp as bp
from microbp.ops.array_op import ArrayOp
from tests.ops.samples import SAMPLES
from tests.viz.tools import Parsed, hide_graphviz, named, numbers, steps_of


def last_row(lesson, label):
    (row,) = (line for line in steps_of(lesson)[-1][1].splitlines() if f"/d{label} |" in line)
    return numbers(row)


@pytest.mark.parametrize("op", SAMPLES, ids=lambda op: op.name)
def test_every_operation_of_the_library(op, monkeypatch):
    hide_graphviz(monkeypatch)
    function, first, *others = SAMPLES[op][0]
    x = bp.Tensor(first, label="x") if np.ndim(first) else bp.Value(first, label="x")
    y = bp.sum(function(x, *others))
    lesson = bp.explain(y, digits=9)
    y.backward()
    assert np.max(x.grad) == pytest.approx(max(last_row(lesson, "x")), rel=1e-8)
    assert "The gradient" in lesson.html and "The gradient" in lesson.latex
    assert "grad" in " ".join(Parsed(bp.draw(y, max_nodes=10_000)).lines("x"))


def test_an_operation_with_odd_options_and_a_rule_for_arrays_only():
    def kernel(x, times, axes, shape, hook):
        assert x[0] == np.pi, "it works at one point only"
        return times * np.cumsum(x)

    def rule(adjoint, h, x, times, **others):
        return times * np.cumsum(adjoint[::-1].tolist())[::-1]

    x = bp.Tensor([np.pi, 1.0], label="x")
    h = ArrayOp("<odd>", kernel, rule)(x, times=3, axes=7, shape=None, hook=print)
    lesson = bp.explain(named(h, "h"), worksheet=True)
    assert "h = <odd>(x, times=3)" in dict(steps_of(lesson))["Compute h"]
    assert "dout/dx = [6, 3]" in dict(steps_of(lesson))["From h back to x"]  # given, not asked
    assert "<odd>" not in lesson.html
    assert Parsed(bp.draw(h)).on_edges("x", "h") == ["Jacobian 2×2"]


def test_an_array_primitive_has_its_numbers_and_no_made_up_rule():
    flip = bp.array_primitive("flip", np.flip, lambda adjoint, h, x: (np.flip(adjoint),))
    lesson = bp.explain(flip(bp.Tensor([1.0, 2.0], label="x")) @ [3, 4])
    assert last_row(lesson, "x") == [4, 3] and "flip′" not in lesson.markdown
