"""The Practise switch, and the worksheets."""

import math
import re

import numpy as np
import pytest
from sympy import sympify

import microbp as bp
from microbp import Tensor, Value
from microbp.cli import main
from tests.viz.tools import named, numbers, open_step, plain, shared_node, steps_of, title


def answer(page, *typed):
    """Type into the fields of a step, and read what the page says of the last."""
    page.evaluate(
        """(typed) => {
            const form = document.querySelector(".current form");
            typed.forEach((text, i) => (form.elements[i].value = text));
            form.requestSubmit();
        }""",
        list(map(str, typed)),
    )
    return page.locator(".current .verdict").nth(len(typed) - 1).inner_text()


def test_a_result_is_hidden_until_it_is_typed(visit, mazur):
    page = visit(bp.explain(mazur).html, address="#step-2")
    assert "0.5933" in page.inner_text("main")
    page.click("#switch")
    assert not re.search("0.5933|0.3775", page.inner_text("main"))
    page.click(".current input >> nth=0")
    page.keyboard.type("0.375")
    page.keyboard.press("ArrowLeft"), page.keyboard.type("7"), page.keyboard.press("Enter")
    assert page.text_content("#a-2-1") == "a₁ = ?"
    page.keyboard.type("0.5933"), page.keyboard.press("Enter")
    assert page.text_content("#a-2-1") == "a₁ = 0.5933" and page.is_visible(".current .worked")
    page.keyboard.press("Enter")
    assert title(page) == "Layer 2, unit 2" and page.text_content("#a-2-2") == "a₂ = ?"
    page.reload()
    assert page.is_checked("#practise") and page.text_content("#a-2-1") == "a₁ = 0.5933"
    page.click("#reveal")
    assert page.text_content("#a-2-2") == "a₂ = 0.5969"
    open_step(page, "Every δ of layer 3")
    assert "0.138" not in page.inner_text("main")


def test_slips_in_a_delta_are_named(visit, mazur):
    # Mazur's figures: ∂E/∂out_h1 = 0.055399425 − 0.019049119, and out_h1 = 0.593269992.
    arrived, a = 0.036350306, 0.593269992
    page = visit(bp.explain(mazur, worksheet=True).html, address="#step-11")
    for typed, words in [
        (f"{arrived:.4g}", "h′(z) is missing"),
        (arrived * a, "not by its slope"),
        (arrived * 0.3775 * (1 - 0.3775), "puts z where"),
        (0.055399425 * a * (1 - a), "one path alone"),
        ("-0.008771", "sign"),
        ("0.0088", "give 4 significant digits"),
        ("0.008775", "Close"),
        ("0.5", "Not yet"),
        ("0", "Not yet"),
        ("δ", "Type a number"),
        ("1 2", "Type one number"),
    ]:
        assert words in answer(page, typed), typed
        assert page.text_content("#delta-2-1") == "δ₁ = ?"
    assert answer(page, "0.008771") == "Right."


@pytest.mark.parametrize(
    ("x", "right", "wrong"),
    [
        (
            -0.25,
            ["−0.25", "-.25", "-1/4", "-2.5E-1", "−2.5 × 10⁻¹", "-0,25", "-0.25004"],
            ["-0.2501"],
        ),
        (1234567.0, ["1.235e6", "1234567", "1.235*10^6"], ["1.234e6", "1235"]),
        (0.0, ["0", "-0.0"], ["1e-9", "nan"]),
        (math.inf, ["∞", "inf"], ["-inf", "1e300"]),
        (math.nan, ["NaN"], ["0", "x"]),
    ],
)
def test_an_answer_is_right_to_the_digits_shown(x, right, wrong, visit):
    page = visit(bp.explain(Value(x) * 1, worksheet=True).html, address="#step-2")
    judged = """(all) => all.map((text) => {
        const form = document.querySelector(".current form");
        form.elements[0].value = text;
        return !practice.mark();
    })"""
    assert page.evaluate(judged, right + wrong) == [True] * len(right) + [False] * len(wrong)


def test_slips_in_a_graph_are_named(visit):
    x, A = Tensor([1.0, 2.0], label="x"), Tensor([[1.0, 2.0], [3.0, 5.0]], label="A")
    page = visit(bp.explain(named(A @ x, "z") @ x, worksheet=True).html)
    open_step(page, "From z back to x")
    assert "Add it to what has arrived" in answer(page, "7, 12")
    assert "transpose" in answer(page, "10 26")
    assert "2 numbers" in answer(page, "12")
    assert answer(page, "[12, 25]") == "Right."  # (A + Aᵀ) x
    page = visit(bp.explain(shared_node()[-1], worksheet=True).html)
    open_step(page, "From h back to x")
    assert "degrees" in answer(page, math.cos(math.radians(3)))
    assert "local derivative is missing" in answer(page, math.cos(3), 5.282)


@pytest.mark.parametrize(
    ("sizes", "activation", "output", "loss"),
    [
        ((3, 4, 2), "sigmoid", "sigmoid", "cross_entropy"),
        ((9, 8, 7), "tanh", "softmax", "deviance"),
        ((3, 1, 2), "relu", "linear", "squared"),
    ],
)
def test_a_calculator_and_the_givens_solve_every_step(sizes, activation, output, loss, visit):
    """The learner is SymPy, which reads only what the page shows, rounded as it is."""
    net = bp.Network.random(sizes, seed=3, activation=activation, output=output)
    X = np.random.default_rng(0).normal(size=(2, sizes[0]))
    page = visit(bp.explain(bp.backprop(net, X, [0, 1], 0.7, loss), worksheet=True).html)
    spelling = str.maketrans({"−": "-", "·": "*"})
    read = """() => ["dl:not(.result) dd", ".givens li", "label span"].map((x) =>
        [...document.querySelectorAll(`.current ${x}`)].map((y) => y.textContent))"""

    def value(symbol, known, rules):
        if symbol in known:
            return known[symbol]
        text = rules[symbol].replace(", else", " else")
        for name in sorted({*known, *rules} - {symbol}, key=len, reverse=True):
            if name in text:
                text = text.replace(name, f"({value(name, known, rules)})")
        return f"{float(sympify(text.replace(')²', ')**2').translate(spelling))):.12f}"

    solved = 0
    while not page.is_disabled("#next"):
        page.keyboard.press("PageDown")
        lines, givens, asked = page.evaluate(read)
        rules = {line.split(" = ")[0]: line.split(" = ")[-1] for line in lines}
        known = dict(re.sub(r" step \d+", "", x).split(" = ") for x in givens if " = " in x)
        asked = [symbol.removesuffix(" =") for symbol in asked]
        for count, symbol in enumerate(asked, start=1):
            if symbol in rules:
                typed = [f"{float(value(x, known, rules)):.4g}" for x in asked[:count]]
                assert answer(page, *typed) == "Right.", (title(page), typed)
                solved += 1
    assert solved >= 11


def test_a_worksheet_has_its_results_only_at_the_end(mazur, visit):
    sheet = bp.explain(mazur, digits=6, worksheet=True)
    page = visit(sheet.html)
    page.emulate_media(media="print")
    page.wait_for_selector("#answers")
    published = ["0.593270", "0.751365", "0.298371", "0.138499", "0.0363503", "0.0821670"]
    for text in plain(sheet), sheet.latex, page.inner_text("body") + page.text_content("figure"):
        tasks, answers = text.split("Answers")
        assert all(x in answers and x not in tasks for x in published)
        assert all(x in tasks for x in ("0.15", "0.55", "0.05", "0.99"))  # what is given
    assert "0.593270" not in page.text_content("figure")
    assert len(steps_of(sheet)) == len(steps_of(bp.explain(mazur)))


def test_a_worksheet_gives_what_cannot_be_found_by_hand():
    x = Value(2.0, label="x")
    odd = bp.primitive("odd", math.sin, lambda h, x: math.cos(float.fromhex(float.hex(x))))
    steps = dict(steps_of(bp.explain(named(named(odd(x), "h") * np.ones(9), "p"), worksheet=True)))
    assert "odd′(x) = −0.4161" in steps["From h back to x"]
    assert numbers(steps["Compute p"])[-1] == 0.9093 and "0.9093" not in steps["Compute h"]


def test_the_command_writes_a_worksheet(tmp_path):
    assert main(["explain", "--worksheet", "-o", str(tmp_path / "sheet.md")]) == 0
    assert "## Answers" in (tmp_path / "sheet.md").read_text("utf-8")
