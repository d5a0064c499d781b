"""The Practise switch, and the worksheets."""

import math
import re

import numpy as np
import pytest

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
        ("0.0088", "give 3 significant digits"),
        ("0.00874", "Close"),
        ("0.5", "Not yet"),
        ("0", "Not yet"),
        ("0.009", "Not yet"),
        ("0.00880000", "Close"),
        ("", "Type a number here"),
        ("δ", "Type a number"),
        ("1 2", "Type one number"),
    ]:
        assert words in answer(page, typed), typed
        assert page.text_content("#delta-2-1") == "δ₁ = ?"
    assert answer(page, "0.00877") == "Right: 0.008771"


@pytest.mark.parametrize(
    ("x", "right", "wrong"),
    [
        (
            -0.25,
            ["−0.25", "-.25", "-1/4", "-2.5E-1", "−2.5 × 10⁻¹", "-0,25", "-0.25004"],
            ["-0.251", "-0.3", "0.25"],
        ),
        (
            1234567.0,
            ["1.235e6", "1234567", "1.235*10^6", "1,234,567", "1.23e6"],
            ["1.25e6", "1235"],
        ),
        (0.0, ["0", "-0.0"], ["1e-9", "nan"]),
        (math.inf, ["∞", "inf"], ["-inf", "1e300"]),
        (math.nan, ["NaN"], ["0", "x"]),
    ],
)
def test_an_answer_is_right_to_three_digits(x, right, wrong, visit):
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
    assert answer(page, "12 24").startswith("Check entry 2.")
    assert answer(page, "12,0 -25,0") == "Check entry 2. The size is right, but the sign is not."
    assert "2 numbers" in answer(page, "12")
    assert answer(page, "[12, 25]") == "Right: [12, 25]"  # (A + Aᵀ) x
    page = visit(bp.explain(shared_node()[-1], worksheet=True).html)
    open_step(page, "From h back to x")
    assert "degrees" in answer(page, math.cos(math.radians(3)))
    assert "local derivative is missing" in answer(page, math.cos(3), 5.282)


def test_a_matrix_is_told_its_wrong_row_and_column(visit):
    W = Tensor([[1.0, 2.0], [3.0, 4.0]], label="W")
    page = visit(bp.explain(W * 2, worksheet=True).html, address="#step-2")
    assert answer(page, "2 4 7 8").startswith("Check row 2, column 1.")


def test_a_rough_answer_is_not_called_right_so_far(visit, mazur):
    page = visit(bp.explain(Value(-2.0) + 0.5, worksheet=True).html, address="#step-2")
    assert all("Not" in answer(page, typed) for typed in ("-2", "-1"))
    page = visit(bp.explain(mazur, worksheet=True).html)
    open_step(page, "δ₁⁽³⁾")
    assert "3 or more significant digits" in page.inner_text(".current")
    assert all("Not yet" in answer(page, typed) for typed in ("0.100000", "0.1"))
    assert answer(page, "0.138") == "Right: 0.1385"


def test_a_first_answer_of_three_digits_may_be_carried_into_the_second(visit):
    page = visit(bp.explain(named(bp.sin(Value(1.466, label="x")), "h") * 9, worksheet=True).html)
    open_step(page, "From h back to x")  # cos(1.466) = 0.10460, and 9 times that is 0.9414
    assert "Close" in answer(page, "0.105", "0.948")
    assert answer(page, "0.105", "0.945") == "Right: 0.9414"


def test_noise_is_zero_and_a_saturated_unit_is_not(visit):
    W, x = Tensor([[0.1, 0.3], [0.5, 0.2]]), Tensor([3.0, -1.0])
    page = visit(bp.explain(bp.tanh(W @ x).sum(), worksheet=True).html, address="#step-2")
    assert "entry 1" in answer(page, "1e-5 1.3")
    assert answer(page, "5.55e-17 1.3") == answer(page, "0 1.3") == "Right: [0, 1.3]"
    net = bp.Network([[[1, 4, 5], [0, -3, 2]], [[2, 6, 5]]])
    page = visit(bp.explain(bp.backprop(net, [[1, 1]], [0]), worksheet=True).html)
    open_step(page, "δ₁⁽²⁾")
    assert "Right" not in answer(page, "0") and answer(page, "0.000272") == "Right: 0.0002724"
    assert "0.9999546 × (1 − 0.9999546) = 4.540e−5" in page.inner_text(".current")


def test_typed_answers_outlast_a_link_and_a_reload(visit, mazur):
    page = visit(bp.explain(mazur, worksheet=True).html, address="#step-4")
    page.fill(".current input >> nth=0", "9")
    page.keyboard.press("Enter")
    page.fill(".current input >> nth=1", "0.75")

    def form():
        fields = page.locator(".current input").all()
        return [x.input_value() for x in fields], page.locator(".verdict").all_inner_texts()

    before = form()
    assert before[0] == ["9", "0.75"] and "Not yet" in before[1][0] and before[1][1] == ""
    page.click(".givens a:visible >> nth=0")
    assert form() == (["", ""], ["", ""])
    page.go_back()
    page.wait_for_selector("#step-4.current")
    assert form() == before
    page.reload()
    assert form() == before
    page.fill(".current input >> nth=0", "1")
    assert form()[1] == ["", ""] and page.locator("[aria-invalid=true]").count() == 0


def test_a_chosen_weight_has_its_own_address_uses_and_question(visit, iris):
    page = visit(bp.explain(iris).html)
    page.click("#edge-1-5-4 text")
    assert page.url.endswith("#step-41-weight-5-4")

    def is_chosen():
        page.wait_for_selector("#step-41.current")
        used = [text.split()[0] for text in page.locator(".givens li:visible").all_inner_texts()]
        return used == ["δ₅⁽²⁾", "a₄⁽¹⁾"]

    assert is_chosen()
    page.click(".givens a:visible >> nth=0"), page.go_back()
    assert is_chosen()
    page.click("#next"), page.click("#back"), page.reload()
    assert is_chosen()
    page.click("#switch")
    assert page.inner_text(".current label span") == "∂C/∂θ₅₄⁽¹⁾ ="
    assert answer(page, iris.delta[2][0, 4] * iris.X[0, 3]).startswith("Right")
    page = visit(bp.explain(iris).html, address="#step-41-weight-5-4")
    assert is_chosen()


def test_a_revealed_step_is_not_ticked_and_can_be_tried_again(visit):
    page = visit(bp.explain(Value(2.0) * 3, worksheet=True).html, address="#step-2")

    def ticks():
        page.click("summary")
        page.wait_for_selector("#contents [aria-current=step]")
        page.evaluate("new Promise((done) => setTimeout(done))")  # until the list has been toggled
        count = page.locator("#contents .solved").count()
        page.keyboard.press("Escape")
        return count

    page.click("#reveal")
    assert page.is_visible(".current .worked") and ticks() == 0
    page.click("#again")
    assert not page.is_visible(".current .worked")
    page.keyboard.type("6"), page.keyboard.press("Enter")
    assert page.is_visible(".current .worked") and ticks() == 1


def test_enter_alone_passes_over_no_task(visit):
    x = Value(2.0, label="x")
    page = visit(bp.explain((x * np.ones(7)).sum() * 3, worksheet=True).html)
    page.focus("#next")
    seen = []
    for typed in ["", "", "", "", "", "", "42", "", "", "", "3"]:
        page.keyboard.type(typed), page.keyboard.press("Enter")
        seen.append((int(page.input_value("#slider")), page.is_visible(".current.open")))
    assert seen == [
        *((2, False), (2, True), (3, False), (3, True), (4, False), (4, False), (4, True)),
        *((5, True), (6, False), (6, False), (6, True)),
    ]


def test_a_worksheets_answers_have_the_digits_that_later_steps_need():
    sheet = plain(bp.explain(1 - named(bp.sigmoid(Value(10.0)), "a"), worksheet=True))
    assert "needs its numbers to 7 digits" in sheet and "a = 0.9999546" in sheet.split("Answers")[1]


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
