"""The lesson in Chromium, loaded from a file."""

import re
from importlib.util import find_spec

import pytest

import microbp as bp
from microbp import Value
from tests.viz.tools import hide_graphviz, numbers, shared_node, steps_of, title


def state(page):
    """All that a reader can see of the picture."""
    return page.evaluate(
        """[...document.querySelectorAll("#picture *")].map((element) => {
            const style = getComputedStyle(element);
            return [element.textContent, style.fill, style.stroke, style.backgroundColor];
        }).join("\\n")"""
    )


def test_buttons_keys_and_slider_step_both_ways(visit, mazur):
    lesson = bp.explain(mazur)
    titles, page = [title for title, _ in steps_of(lesson)], visit(lesson.html)
    assert title(page) == titles[0] and page.is_disabled("#back")
    moves = [
        (lambda: page.keyboard.press("ArrowLeft"), 0),
        (lambda: page.click("#next"), 1),
        (lambda: page.keyboard.press("ArrowRight"), 2),
        (lambda: page.click("#back"), 1),
        (lambda: page.fill("#slider", "9"), 8),
        (lambda: page.press("#slider", "ArrowRight"), 9),
        (lambda: page.keyboard.press("ArrowLeft"), 8),
        (lambda: page.keyboard.press("End"), len(titles) - 1),
        (lambda: page.keyboard.press("ArrowRight"), len(titles) - 1),
    ]
    for move, index in moves:
        move()
        assert title(page) == titles[index]
        assert page.input_value("#slider") == str(index + 1)
        assert page.text_content("#count") == f"{index + 1} / {len(titles)}"
    assert page.is_disabled("#next")


@pytest.mark.parametrize("kind", ["graph", "table", "network"])
def test_a_step_looks_the_same_from_either_side(kind, visit, mazur, dot, monkeypatch):
    if kind != "graph":
        hide_graphviz(monkeypatch)
    lesson = bp.explain(mazur if kind == "network" else shared_node()[-1])
    page, seen = visit(lesson.html), []
    assert page.locator("#picture svg").count() == (kind != "table")
    for _ in steps_of(lesson):
        seen.append(state(page))
        page.keyboard.press("ArrowRight")
    assert seen[0] != seen[1] != seen[-1]
    for expected in reversed(seen):
        assert state(page) == expected
        page.keyboard.press("ArrowLeft")


def test_a_nodes_numbers_are_the_engines(visit, dot):
    x, h, L = shared_node()
    page = visit(bp.explain(L, digits=12).html)
    L.backward()
    assert page.text_content("#n1-value") == "value ?"
    while not title(page).endswith("back to h"):
        assert page.text_content("#n1-grad") == "grad ?"
        page.keyboard.press("ArrowRight")
    assert page.text_content("#n1-grad") == "grad 5 + ?"
    assert "must wait" in page.locator(".moral:visible").text_content()
    page.keyboard.press("ArrowRight")
    shown = numbers(page.text_content("#n1-value") + " " + page.text_content("#n1-grad"))
    assert shown == pytest.approx([h.data, h.grad], rel=1e-11)
    page.keyboard.press("End")
    assert numbers(page.locator("td:visible").last.text_content()) == pytest.approx([x.grad], 1e-11)


def test_a_nan_turns_black_when_it_is_computed(visit, dot, monkeypatch):
    if find_spec("pygraphviz"):
        hide_graphviz(monkeypatch, pygraphviz_too=False)
    page = visit(bp.explain(bp.log(Value(-1.0))).html)
    fill = "(shape) => getComputedStyle(shape).fill"
    for key, value, colour in ("Home", "?", 255), ("ArrowRight", "NaN", 0), ("End", "NaN", 0):
        page.keyboard.press(key)
        assert page.text_content("#n1-value") == f"value {value}"
        assert page.locator("#n1 > path").first.evaluate(fill) == f"rgb{(colour,) * 3}"


def test_a_runs_numbers_are_the_engines(visit, mazur):
    run = bp.backprop(mazur.network, mazur.X, mazur.Y, loss="squared", method="value")
    page = visit(bp.explain(mazur, digits=12).html)
    for layer, j in (3, 1), (3, 2), (2, 1), (2, 2):
        while not title(page).endswith(f": layer {layer}, unit {j}"):
            assert page.text_content(f"#delta-{layer}-{j}").endswith("= ?")
            page.keyboard.press("ArrowRight")
        places = [f"#delta-{layer}-{j}", "td:visible >> nth=1", "td:visible >> nth=2"]
        shown = [numbers(page.text_content(place))[0] for place in places]
        assert shown == pytest.approx([run.delta[layer][0, j - 1]] * 3, rel=1e-11)
    assert page.locator(".edge.lit").evaluate_all("edges => edges.map((edge) => edge.id)") == [
        *("edge-2-1-2", "edge-2-2-2")
    ]


def test_the_step_stands_beside_the_picture(visit, mazur):
    page = visit(bp.explain(mazur).html)
    picture, step = (page.locator(part).bounding_box() for part in ("svg", ".step:visible"))
    assert picture["x"] >= 0 and picture["x"] + picture["width"] <= step["x"]


def test_two_lessons_in_a_notebook_keep_to_themselves(visit, mazur):
    page = visit(f'<meta charset="utf-8">{bp.explain(mazur)._repr_html_() * 2}')
    _, first, second = page.frames
    second.click("#next")
    page.keyboard.press("ArrowRight")
    assert (title(first), title(second)) == ("Start from the inputs", "Layer 2, unit 2")
    first.click("#delta-2-1")
    assert title(first) == "δ₁⁽²⁾: layer 2, unit 1" and "#" not in page.url
    assert page.get_by_text("not trusted").locator("visible=true").count() == 0


def test_an_untrusted_notebook_is_left_with_advice(visit, mazur):
    left = re.sub(r"<(iframe|style)\b.*?</\1>", "", bp.explain(mazur)._repr_html_(), flags=re.S)
    advice = visit(left).inner_text("body")
    assert "jupyter trust" in advice and '.save("lesson.html")' in advice


def test_without_scripts_every_step_is_there(visit, mazur):
    lesson = bp.explain(mazur)
    page = visit(lesson.html, java_script_enabled=False)
    assert page.locator(".step:visible").count() == len(steps_of(lesson))


def test_without_scripts_the_picture_is_finished_and_a_worksheet_keeps_its_secrets(visit, dot):
    L = shared_node()[-1]
    page = visit(bp.explain(L).html, java_script_enabled=False)
    assert "?" not in page.text_content("#picture")
    page = visit(bp.explain(L, worksheet=True).html, java_script_enabled=False)
    tasks, answers = page.inner_text("body").split("Answers")
    assert "0.1411" in answers and "0.1411" not in tasks  # sin(3)
