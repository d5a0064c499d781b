"""In the lesson a number leads to its step, and is not seen before it."""

import re

import pytest

import microbp as bp
from microbp import Value
from tests.viz.tools import PHONE, hide_graphviz, numbers, open_step, shared_node, steps_of, title


def test_a_delta_leads_to_its_step_and_on_to_those_that_it_uses(visit, iris):
    page = visit(bp.explain(iris).html)
    page.click("#delta-2-3")
    assert title(page) == "δ₃⁽²⁾: layer 2, unit 3"
    used = [text.split()[0] for text in page.locator(".givens a:visible").all_inner_texts()]
    assert used == ["a₃⁽²⁾", "δ₁⁽³⁾", "δ₂⁽³⁾", "δ₃⁽³⁾", "δ₄⁽³⁾", "∂C/∂a₃⁽²⁾"]
    page.click(".givens a:visible >> nth=2")
    assert title(page) == "δ₂⁽³⁾: layer 3, unit 2"
    page.click("#cost")
    assert title(page) == "The cost"
    page.click("#edge-1-5-4 text")
    assert title(page) == "The gradient of C for Θ⁽¹⁾"
    product = iris.delta[2][0, 4] * iris.X[0, 3]
    for place in ".entry:visible dd", "td .chosen":
        assert numbers(page.inner_text(place))[-1] == pytest.approx(product, rel=1e-3)


@pytest.mark.parametrize("kind", ["graph", "table", "network"])
def test_every_number_leads_to_a_step_that_shows_it(kind, visit, mazur, dot, monkeypatch):
    if kind == "table":
        hide_graphviz(monkeypatch)
    lesson = bp.explain(mazur if kind == "network" else shared_node()[-1])
    page, steps = visit(lesson.html, address="#step-99"), steps_of(lesson)
    found = page.locator("figure :is(text, td, #cost)").evaluate_all(
        """(all) => all.map((x) => [
            x.textContent, (x.closest("a") ?? x.querySelector("a"))?.getAttribute("href"),
            x.closest("[id^=edge-]") !== null,
        ])"""
    )
    figures = [x for x in found if re.search(r"\d", x[0]) and not re.match(r"Layer|\+1", x[0])]
    assert len(figures) >= 10
    for text, address, is_weight in figures:
        heading, words = steps[int(address.split("-")[1]) - 1]
        assert heading.startswith("The gradient") if is_weight else text.split()[-1] in words


def test_by_keyboard_and_by_tap(visit, dot):
    html = bp.explain(shared_node()[-1]).html
    page = visit(html)
    for _ in range(30):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.dataset.part") == "n1-value":
            break
    page.keyboard.press("Enter")
    assert title(page) == "Compute h"
    page.keyboard.press("Tab"), page.keyboard.press("Enter")
    assert title(page) == "Start from the inputs"
    page = visit(html, PHONE)
    page.tap("#n1-grad")
    assert page.text_content("#n1-grad") == "grad 5.282"  # 2 sin(3) + 5


def test_the_list_of_steps_is_grouped(visit, iris):
    page = visit(bp.explain(iris).html)
    page.click("summary")
    groups = page.locator("#contents h3").all_inner_texts()
    assert groups == ["Forward pass", "Reverse pass: the δs", "Gradients"]
    assert [x.locator("a").count() for x in page.locator("#contents ol").all()] == [14, 24, 6]
    page.keyboard.press("Escape")
    open_step(page, "Every δ of layer 3")
    assert title(page) == "Every δ of layer 3" and not page.is_visible("#contents h3 >> nth=0")


def test_the_address_follows_the_step(visit, mazur):
    page = visit(bp.explain(mazur).html, address="#step-10")

    def at(number):
        page.wait_for_selector(f"#step-{number}.current", timeout=5000)
        return page.url.endswith(f"#step-{number}")

    assert at(10)
    page.click("#next"), page.click("#a-2-1")
    assert at(2)
    page.reload()
    assert at(2)
    page.go_back()
    assert at(11)
    page.go_back()
    assert at(10)
    page.go_forward()
    assert at(11)
    page.evaluate("location.hash = 'step-5'")
    assert at(5)
    page.evaluate("location.hash = 'nonsense'")
    page.wait_for_selector("#step-1.current", timeout=5000)


def test_the_focus_outlasts_the_last_step_and_a_step_that_is_left(visit, mazur):
    page = visit(bp.explain(mazur).html, address="#step-15")
    page.focus("#next")
    for _ in range(3):
        page.keyboard.press("Enter")
    assert page.evaluate("document.activeElement.id") == "next"
    page.focus(".givens a:visible >> nth=0")
    page.keyboard.press("ArrowLeft")
    assert page.evaluate("document.activeElement.closest('.current').id") == "step-15"


# All that the picture tells the eye or a screen reader, apart from the inputs.
LOOK = """(inputs) => [...document.querySelectorAll("figure *")]
    .filter((x) => !x.closest(inputs) && !x.querySelector(inputs) && x.getClientRects().length)
    .map((x) => {
        const { fill, stroke, strokeWidth, backgroundColor } = getComputedStyle(x);
        const words = [x.textContent, x.getAttribute("aria-label"), x.getAttribute("title")];
        return [...words, fill, stroke, strokeWidth, backgroundColor].join();
    })"""


def test_at_the_first_step_the_picture_is_the_same_whatever_the_results(visit, dot):
    def graph(x):
        return bp.explain(bp.sqrt(Value(x, label="x")) * 2 + 1)

    def network(x):
        return bp.explain(bp.backprop(bp.Network.random((1, 2, 1), seed=0), [[x]], [1]))

    for lesson, inputs, xs in (graph, "#n0", (4.0, 0.0, -1.0)), (network, "#unit-1-1", (1.0, -9.0)):
        first, *others = (visit(lesson(x).html).evaluate(LOOK, inputs) for x in xs)
        assert len(first) > 30
        for other in others:
            assert other == first


def test_an_edge_gets_its_number_at_its_own_step(visit, dot):
    page = visit(bp.explain(bp.sqrt(Value(0.0, label="x")) * 3).html)
    seen = []
    for _ in range(7):
        slopes = (page.text_content(f"#{edge}-slope") for edge in ("n2e0", "n1e0"))
        seen.append((*slopes, page.locator(".edge.alarmed").count()))
        page.keyboard.press("ArrowRight")
    assert seen == [("?", "?", 0)] * 4 + [("3", "?", 0)] + [("3", "∞", 1)] * 2
