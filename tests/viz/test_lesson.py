"""`explain`: what the steps say, read from the handout."""

import math
import re

import numpy as np
import pytest
from scipy.special import digamma, gammaln

import microbp as bp
from microbp import Tensor, Value
from microbp.engine import table
from microbp.engine.op import Op
from microbp.viz.lesson import MAX_NODES
from tests.viz.tools import Parsed, hide_graphviz, named, numbers, plain, steps_of


def line(text, caption):
    return re.search(rf"\*{caption}:\* (.*)", text)[1]


def back_to_x(h):
    """The step from h back to x."""
    return dict(steps_of(bp.explain(named(h, "h"))))["From h back to x"]


def test_it_goes_forward_and_then_in_reverse():
    w, x = Value(2.0, label="w"), Value(-0.5, label="x")
    steps = steps_of(bp.explain(named(bp.sigmoid(w * x + 1), "a")))
    assert [title for title, _ in steps] == [
        *("Start from the inputs", "Compute v₁", "Compute v₂", "Compute a"),
        *("Start from the output", "From a back to v₂", "From v₂ back to v₁"),
        *("From v₁ back to w", "From v₁ back to x", "The gradient"),
    ]
    assert line(steps[1][1], "With numbers") == "v₁ = 2 × (−0.5) = −1"
    assert line(steps[5][1], "Rule") == "∂a/∂v₂ = a · (1 − a)"
    assert line(steps[5][1], "With numbers") == "∂a/∂v₂ = 0.5 × (1 − 0.5) = 0.25"
    assert line(steps[8][1], "Contribution") == "da/dv₁ · ∂v₁/∂x = 0.25 × 2 = 0.5"
    assert line(steps[8][1], "Adjoint so far") == "da/dx = 0.5"


def test_a_node_used_twice_waits_for_both_contributions():
    x = Value(3.0, label="x")
    h = named(2 * x, "h")
    steps = steps_of(bp.explain(named(named(h**2, "p") + named(5 * h, "q"), "L")))
    titles, text = [title for title, _ in steps], dict(steps)
    assert titles[-4:-1] == ["From q back to h", "From p back to h", "From h back to x"]
    first, second = text["From q back to h"], text["From p back to h"]
    assert line(first, "Adjoint so far") == "dL/dh = 5 + ?"
    assert "| q | 5 | 5 |\n| p | waiting |" in first
    assert "must wait" in first and "would miss a path" in first
    assert line(second, "Adjoint so far") == "dL/dh = 5 + 12 = 17"
    assert "| q | 5 | 5 |\n| p | 12 | 17 |" in second
    assert "| dL/dx | 34 |" in text["The gradient"]


def test_a_node_used_many_times_keeps_each_step_short():
    x = Value(1.0, label="x")
    steps = steps_of(bp.explain(sum(x * k for k in range(100))))
    arrivals = [text for title, text in steps if title.endswith("back to x")]
    assert len(arrivals) == 100 and max(text.count("\n|") for text in arrivals) == 11
    assert line(arrivals[-2], "Adjoint so far") == "dout/dx = 4949 + 1 = 4950 + ?"


@pytest.mark.parametrize(
    ("function", "rule"),
    [
        (lambda x: x**3, "3 · x²"),
        (lambda x: x**2, "2 · x"),
        (lambda x: 2**x, "h · log(2)"),
        (lambda x: 1 / x, "−h / x"),
        (bp.relu, "(1 if x > 0, else 0)"),
        (bp.cos, "−sin(x)"),
        (bp.primitive("gammaln", gammaln, lambda h, x: digamma(x)), "digamma(x)"),
        (bp.primitive("sine", np.sin, lambda h, x: np.cos(x)), "cos(x)"),
        (bp.primitive("cube", lambda x: x**3, lambda h, x: 3 * h / x), "3 · h / x"),
        (bp.primitive("ramp", abs, lambda h, x: np.where(x > 0, 1, -1)), "where(x > 0, 1, −1)"),
        (bp.primitive("ramp", abs, lambda h, x: 1 if x < 0 else 2 * x), "2 · x"),
        (bp.primitive("sine", math.sin, lambda h, x: math.cos(x)), "cos(x)"),
        (bp.primitive("long", abs, lambda h, x: sum(x**k for k in range(999))), "long′(x)"),
    ],
)
def test_the_symbols_come_from_the_rule(function, rule):
    assert line(back_to_x(function(Value(0.5, label="x"))), "Rule") == f"∂h/∂x = {rule}"


def test_a_changed_row_of_the_table_changes_the_lesson(monkeypatch):
    monkeypatch.setattr(table.tanh, "partials", (lambda h, x: 1 / table.cosh(x) ** 2,))
    assert line(back_to_x(bp.tanh(Value(0.5, label="x"))), "Rule") == "∂h/∂x = 1 / cosh(x)²"


def test_a_rule_that_refuses_symbols_still_has_its_numbers():
    def only_floats(h, x):
        return math.cos(float.fromhex(float.hex(x)))

    text = back_to_x(bp.primitive("sine", math.sin, only_floats)(Value(0.5, label="x")))
    assert line(text, "Rule") == "∂h/∂x = sine′(x)"
    assert line(text, "Adjoint so far") == "dh/dx = 0.8776"


ROWS = [op for op in vars(table).values() if isinstance(op, Op) and op.partials]


@pytest.mark.parametrize("op", ROWS, ids=lambda op: op.name)
def test_every_row_is_explained_and_its_numbers_are_the_slopes(op):
    at = [0.7, 0.4, 0.2][: len(op.partials)]
    h = named(op(*(Value(x, label=label) for x, label in zip(at, "xyz", strict=False))), "h")
    steps = dict(steps_of(bp.explain(h, digits=9)))
    for i, label in enumerate("xyz"[: len(at)]):
        step = np.eye(len(at))[i] * 1e-6
        slope = (op(*(at + step)) - op(*(at - step))) / 2e-6
        text = steps[f"From h back to {label}"]
        assert "′" not in line(text, "Rule")
        assert numbers(line(text, "Contribution"))[-1] == pytest.approx(slope, abs=1e-6)


@pytest.mark.parametrize(
    ("function", "forward", "share"),
    [
        (lambda A, x: A @ x, "A @ x", "Aᵀ @ dout/dh"),
        (lambda A, x: x @ A, "x @ A", "A @ dout/dh"),
        (lambda A, x: x[::-1], "x[::-1]", "zeros + dout/dh at [::-1]"),
        (lambda A, x: bp.stack([A[0], x]), "stack(v₁, x, axis=0)", "(dout/dh)[1]"),
        (lambda A, x: bp.softmax(x), "softmax(x)", "h · (dout/dh − sum(dout/dh · h))"),
        (
            lambda A, x: bp.broadcast_to(x, (3, 2)),
            "broadcast_to(x, (3, 2))",
            "sum(dout/dh, axis=0)",
        ),
    ],
)
def test_array_operations_show_their_own_rules(function, forward, share):
    h = function(Tensor([[1, 2], [3, 5]], label="A"), Tensor([1, -2], label="x"))
    text = back_to_x(h)
    assert f"Here h = {forward}." in text
    assert line(text, "Rule") == f"(∂h/∂x)ᵀ · dout/dh = {share}"


@pytest.mark.parametrize(
    "function",
    [
        lambda A, x: np.einsum("ij,j,i", A, x, x),
        lambda A, x: np.linalg.solve(A, x)[0] * np.linalg.det(A * x),
        lambda A, x: np.linalg.slogdet(A + np.diag(x))[1],
        lambda A, x: np.where(x > 0, x * x, A).std(),
        lambda A, x: np.concatenate([x, x[[0, 0]]]).cumsum().prod(),
        lambda A, x: bp.logsumexp(np.outer(x, x).T.max(axis=0)) + bp.norm(x) + x[:0].sum(),
    ],
)
def test_the_last_adjoint_so_far_is_the_gradient(function):
    A, at = np.array([[1.0, 2], [3, 5]]), np.array([1.5, -2])
    y = function(A, Tensor(at, label="x"))
    *_, last = (text for title, text in steps_of(bp.explain(y, digits=9)) if title.endswith("to x"))
    slopes = [(function(A, at + step) - function(A, at - step)) / 2e-6 for step in np.eye(2) * 1e-6]
    assert numbers(line(last, "Adjoint so far"))[-2:] == pytest.approx(slopes, rel=1e-5)
    assert Parsed(bp.draw(y)).lines("x") == ["x", "shape (2,)", "value:", "[1.5, −2]"]


@pytest.mark.parametrize(
    "function",
    [
        lambda A, x: A @ x,
        lambda A, x: x @ A,
        lambda A, x: A @ A.T @ x,
        lambda A, x: (A @ x) @ x,
        lambda A, x: A[:1] @ x + A[:, :1] @ x[None, :],
        lambda A, x: np.linalg.solve(A, x),
    ],
)
def test_numpy_agrees_with_each_product_as_it_is_written(function):
    y = function(Tensor([[1, 2], [3, 5]]), Tensor([1.5, -2]))
    keys = {"A": np.array, "outer": np.outer, "solve": np.linalg.solve, "sum": np.sum}
    worked = re.findall(
        r"\*With numbers:\* (.*(?:@|outer).*) = (.*)", plain(bp.explain(y**2, digits=12))
    )
    assert len(worked) >= 3 or "solve" in plain(bp.explain(y))
    for sides in worked:
        typed = (x.split(" = ")[-1].translate({8722: "-", 215: "*", 7488: ".T"}) for x in sides)
        left, right = (re.sub(r"\[\[.*?\]\]|\[.*?\]", r"A(\g<0>)", x) for x in typed)
        assert eval(left, keys) == pytest.approx(eval(right, keys)), sides  # noqa: S307


def test_at_the_output_a_partial_and_an_adjoint_have_different_symbols():
    x = Value(3.0, label="x")
    last = dict(steps_of(bp.explain(named(x * bp.relu(x), "L"))))["From L back to x"]
    assert line(last, "Rule") == "∂L/∂x = v₁" and line(last, "Adjoint so far") == "dL/dx = 3 + ?"


def test_the_activation_is_spelt_out_and_the_rounding_stated(mazur):
    text = plain(bp.explain(bp.sigmoid(Value(0.5, label="x")), digits=5))
    assert "sigmoid(x) = 1 / (1 + exp(−x))" in text and "rounded to 5 significant digits" in text
    assert "h(z₁⁽²⁾) = 1 / (1 + exp(−z₁⁽²⁾))" in plain(bp.explain(mazur))


def test_an_mlps_parameters_are_named_by_layer_and_unit():
    model = bp.nn.MLP(2, [3, 1])
    y = model([1.0, -2.0])
    rows = dict(re.findall(r"\| (\S+) \| (\S*\d) \|", steps_of(bp.explain(y, digits=17))[0][1]))
    assert len(rows) == 13 and numbers(rows["b₃⁽¹⁾"]) == [0]
    assert numbers(rows["w₃₂⁽¹⁾"]) == [model.layers[0].neurons[2].w[1].data]
    assert numbers(rows["w₁₃⁽²⁾"]) == [model.layers[1].neurons[0].w[2].data]
    assert Parsed(bp.draw(y)).lines("b₁⁽²⁾") == ["b₁⁽²⁾", "value 0"]
    assert "label" not in repr(model.parameters())


def test_it_explains_broadcasting_and_a_zero_factor():
    x = Value(0.0, label="x")
    assert "= sum([1, 1] × [2, 3]) = 5" in back_to_x(x * np.array([2, 3]))
    root = named(bp.sqrt(x), "root")
    assert "A factor of 0 gives 0" in dict(steps_of(bp.explain(root * 0)))["From root back to x"]


def test_every_node_gets_a_name_of_its_own():
    y = Value(1, label="x") * Value(2, label="x") + Value(3, label="v₁") + Value(4, label="out")
    gradient = steps_of(bp.explain(y))[-1][1]
    assert re.findall(r"\| (d\S+) \| (\d) ", gradient) == [
        *(("dout#2/dx", "2"), ("dout#2/dx#2", "1"), ("dout#2/dv₁", "1"), ("dout#2/dout", "1"))
    ]
    assert "Compute v₁" not in dict(steps_of(bp.explain(y)))


def test_a_list_of_nodes_is_explained_as_a_tensor_is():
    x = Value(3.0, label="x")
    assert "| dout/dx | 8 |" in plain(bp.explain([x * x, 2 * x]))


def test_a_leaf_and_a_graph_of_data_have_lessons_too():
    assert len(steps_of(bp.explain(Value(1.0)))) == 2
    data = Tensor([1.0, 2.0], requires_grad=False)
    assert steps_of(bp.explain(data * 2))[-1][0] == "Nothing to differentiate"


def test_without_graphviz_a_lesson_has_all_its_steps(monkeypatch):
    hide_graphviz(monkeypatch)
    lesson = bp.explain(bp.exp(Value(1.0, label="x") * 2))
    assert lesson.html.count('class="step') == len(steps_of(lesson)) == 7
    assert "needs Graphviz" in lesson.html


def test_bad_subjects_are_refused(tmp_path):
    y = Value(1.0)
    with pytest.raises(ValueError, match=r"must end in \.html, \.md or \.tex"):
        bp.explain(y).save(tmp_path / "lesson.pdf")
    for _ in range(MAX_NODES):
        y = -y
    with pytest.raises(ValueError, match="10,001 nodes is past the limit"):
        bp.explain(y)
    with pytest.raises(TypeError, match="not float"):
        bp.explain(1.0)


def test_an_mlps_inner_nodes_are_named_by_unit():
    model = bp.nn.MLP(2, [3, 1], activation="tanh")
    penalty = model.parameters()[0] * 0.5
    text = plain(bp.explain((model([Value(1.0), Value(-2.0)]) - 1) ** 2 + penalty))
    for rule in [
        *("p₃₂⁽¹⁾ = w₃₂⁽¹⁾ · x₂", "s₃₁⁽¹⁾ = b₃⁽¹⁾ + p₃₁⁽¹⁾", "z₃⁽¹⁾ = s₃₁⁽¹⁾ + p₃₂⁽¹⁾"),
        *("a₃⁽¹⁾ = tanh(z₃⁽¹⁾)", "p₁₃⁽²⁾ = w₁₃⁽²⁾ · a₃⁽¹⁾", "v₁ = w₁₁⁽¹⁾ · 0.5", "v₂ = z₁⁽²⁾ − 1"),
    ]:
        assert f"*Rule:* {rule}" in text
    twice = plain(bp.explain(model([1.0, 2.0]) + model([3.0, 4.0])))
    assert "a₂⁽¹⁾#2 = tanh(z₂⁽¹⁾#2)" in twice and "v₁" not in twice
