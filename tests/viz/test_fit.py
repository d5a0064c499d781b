"""The lesson fits every screen, upright and turned, and a sheet of paper."""

import random

import numpy as np
import pytest

import microbp as bp
from tests.viz.tools import AWKWARD, CRAMPED, DESKTOP, FAULTS, PHONE, named, shared_node, steps_of


def run_of(sizes, **functions):
    X = np.random.default_rng(0).normal(size=(2, sizes[0]))
    return bp.backprop(bp.Network.random(sizes, seed=0, **functions), X, [0, 1], ridge=0.7)


def mlp(*sizes):
    random.seed(4)
    return bp.nn.MLP(2, sizes)([1.0, -2.0])


def recurrent():
    w, h = bp.Value(0.9, label="w"), bp.Value(1.0)
    for _ in range(12):
        h = bp.tanh(w * h)
    return h


def arrays():
    W = bp.Tensor([[1, 2.5], [-0.3, 0.4], [0.1, 0.7]], label=AWKWARD)
    return named(np.tanh(W @ (W[0] * np.ones((30, 2))).mean(axis=0)), "h" * 60)


SUBJECTS = {
    "shared": lambda: shared_node()[-1],
    "mlp": lambda: mlp(3, 1),
    "recurrent": recurrent,
    "arrays": arrays,
    "deep": lambda: run_of((2, *[2] * 7), activation="tanh"),
    "full": lambda: run_of((6, 6, 6)),
    "wide": lambda: run_of((64, 25, 10), activation="relu", output="softmax"),
}


@pytest.mark.parametrize("screen", [DESKTOP, PHONE], ids=["desktop", "phone"])
@pytest.mark.parametrize("subject", ["iris", *SUBJECTS])
def test_nothing_is_cut_off_or_small_or_out_of_view(subject, screen, visit, iris, dot):
    lesson = bp.explain(iris if subject == "iris" else SUBJECTS[subject]())
    assert visit(lesson.html, screen).evaluate(FAULTS) == []


WIDTHS = [320, 360, 414, 479, 480, 568, 667, 699, 700, 770, 810, 850, 1000, 1001, 1280]


def test_at_every_width_the_header_is_small_and_the_result_in_sight(visit, iris):
    page = visit(bp.explain(iris).html)
    for width in WIDTHS:
        for height in max(568, width * 4 // 3), *[max(320, width * 9 // 20)] * (width >= 480):
            page.set_viewport_size({"width": width, "height": height})
            page.evaluate("lay()")
            assert page.evaluate(CRAMPED, [7, 30, 40]) == [], (width, height)


def test_at_1280_by_720_every_step_of_iris_is_whole(visit, iris):
    cut = """() => sections.map((_, index) => {
        show(index);
        return byId("steps").scrollHeight - byId("steps").clientHeight;
    })"""
    assert visit(bp.explain(iris).html).evaluate(cut) == [0] * 44


def test_a_remote_shows_the_end_of_a_step_before_the_next(visit, iris):
    page = visit(bp.explain(iris).html, {"viewport": {"width": 844, "height": 390}}, "#step-30")
    moral, presses = page.locator(".current .moral"), 0
    while page.is_visible("#more") and presses < 9:
        page.keyboard.press("PageDown")
        presses += 1
    box = moral.bounding_box()
    assert presses and page.url.endswith("#step-30") and box["y"] + box["height"] <= 390
    page.keyboard.press("PageDown")
    assert page.url.endswith("#step-31")
    page.keyboard.press("PageUp")
    assert page.url.endswith("#step-30")


def test_on_a_laptop_an_mlp_is_a_graph_and_iris_has_all_its_weights(visit, iris, dot):
    assert visit(bp.explain(mlp(3, 1)).html).locator("#picture svg .node").count() == 13 + 6 + 21
    page = visit(bp.explain(iris).html, address="#step-40")
    assert page.locator(".edge text:visible").count() == 25 + 24 + 15
    assert page.locator("td button:visible").count() == 24


def test_on_a_phone_every_layer_and_every_weight_can_be_reached(visit, iris):
    page = visit(bp.explain(iris).html, PHONE)
    for control in "#back", "#slider", "#next", "summary", "#switch":
        box = page.locator(control).bounding_box()
        assert min(box["width"], box["height"]) >= 44 and 0 <= box["x"] <= 390 - box["width"]
    assert not page.is_visible("#delta-4-2") and page.inner_text("#later") == "Layer 3 ›"
    page.tap("#later"), page.tap("#later"), page.tap("#delta-4-2")
    assert page.inner_text(".current h2") == "δ₂⁽⁴⁾: layer 4, unit 2"
    page.tap("#view"), page.tap("#edge-3-2-1 text")
    assert page.inner_text(".entry:visible dd").startswith("∂C/∂θ₂₁⁽³⁾ =")


@pytest.mark.parametrize("kind", ["graph", "network"])
def test_on_paper_the_steps_have_numbers_and_nothing_is_lit(kind, visit, mazur, dot):
    lesson = bp.explain(mazur if kind == "network" else shared_node()[-1])
    page = visit(lesson.html, address="#step-3")
    purple = """() => [...document.querySelectorAll("figure *")].filter((x) => {
        const style = getComputedStyle(x);
        return [style.stroke, style.fill, style.backgroundColor].includes("rgb(106, 27, 154)");
    }).length"""
    assert page.evaluate(purple) > 0
    page.emulate_media(media="print")
    page.wait_for_function("!document.querySelector('figure').textContent.includes('?')")
    assert page.evaluate(purple) == 0 and not page.is_visible("#answers")
    headings = page.locator(".phase:visible").all_inner_texts()
    assert [int(text.split()[1]) for text in headings] == [*range(1, len(steps_of(lesson)) + 1)]
    page.emulate_media(media="screen")
    page.wait_for_function("document.querySelector('figure').textContent.includes('?')")
