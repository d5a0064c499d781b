"""The lesson fits a laptop, a phone and a sheet of paper."""

import random

import numpy as np
import pytest

import microbp as bp
from tests.viz.tools import AWKWARD, DESKTOP, PHONE, named, shared_node, steps_of

# Goes through every step, and lists what a reader could not see.
FAULTS = """() => {
    const [pane, steps] = ["picture", "steps"].map((x) => document.getElementById(x));
    const faults = [];
    const inside = (element) => {
        const [box, frame] = [element, pane].map((x) => x.getBoundingClientRect());
        return element.getClientRects().length && box.left >= frame.left - 1
            && box.right <= frame.right + 1
            && box.top >= frame.top - 1 && box.bottom <= frame.bottom + 1;
    };
    for (const step of document.querySelectorAll(".step")) {
        const note = (fault) => faults.push(`${step.id}: ${fault}`);
        for (const x of [document.body, pane, steps, ...step.querySelectorAll(".table")]) {
            if (x.scrollWidth > x.clientWidth) note(`${x.id || x.tagName} is cut off sideways`);
        }
        const shown = "header *, figcaption *, #picture :is(text, th, span), .current *";
        for (const x of document.querySelectorAll(shown)) {
            const size = parseFloat(getComputedStyle(x).fontSize) * (x.getScreenCTM?.().a ?? 1);
            if (x.getClientRects().length && size < 12) note(`${x.textContent} has ${size} px`);
        }
        const lit = step.matches(".task:not(.sums-up)") ? ".lit" : ".subject";
        const parts = [...pane.querySelectorAll(lit)];
        if (!parts.length || !parts.every(inside)) note("what is lit is out of view");
        document.getElementById("next").click();
    }
    return faults;
}"""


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
