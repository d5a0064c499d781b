"""`draw_network`: the right numbers in the right places, legible on a slide."""

from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest

import microbp as bp
from microbp.viz.colours import LIT
from tests.viz.tools import SVG, groups, hide_graphviz, numbers, texts


def random_run(sizes, rows=3, scale=1.0, loss="cross_entropy", **functions):
    generator = np.random.default_rng(1)
    net = bp.Network.random(sizes, seed=0, **functions)
    X = scale * generator.normal(size=(rows, sizes[0]))
    Y = np.eye(sizes[-1])[generator.integers(sizes[-1], size=rows)]
    return bp.backprop(net, X, Y, loss=loss)


def formula(svg):
    lines = texts(svg)
    return " ".join(lines[next(i for i, line in enumerate(lines) if line.startswith("= ")) :])


def lit_edges(svg):
    return {name for name, edge in groups(svg, "edge").items() if edge[0].get("stroke") == LIT}


def test_mazurs_published_numbers_stand_at_their_units_and_edges(mazur):
    svg = bp.draw_network(mazur, digits=6).svg
    units, edges = groups(svg, "node"), groups(svg, "edge")
    assert texts(units["unit-1-2"]) == ["a₂ = 0.1"]
    assert texts(units["unit-2-2"])[0] == "a₂ = 0.596884"
    assert texts(units["unit-3-1"]) == ["a₁ = 0.751365", "δ₁ = 0.138499"]
    assert texts(edges["edge-2-1-2"]) == ["0.45"]  # his w6, from h2 to o1
    assert texts(edges["edge-1-2-0"]) == ["0.35"]
    assert texts(svg).count("+1") == 2
    assert "cost C = 0.298371" in texts(svg)


def test_each_edge_joins_the_units_that_its_weight_joins():
    run = random_run((3, 4, 2))
    svg = bp.draw_network(run).svg
    units, edges = groups(svg, "node"), groups(svg, "edge")
    assert len(edges) == 4 * 4 + 2 * 5

    def touches(point, unit):
        x, y, width, height = (float(unit[0].get(key)) for key in ("x", "y", "width", "height"))
        return x - 1 <= point[0] <= x + width + 1 and y <= point[1] <= y + height

    for name, edge in edges.items():
        layer, j, k = map(int, name.split("-")[1:])
        points = [tuple(map(float, point.split(","))) for point in edge[0].get("points").split()]
        assert touches(points[-1], units[f"unit-{layer + 1}-{j}"])
        assert k == 0 or touches(points[0], units[f"unit-{layer}-{k}"])
        weight = run.network.thetas[layer - 1][j - 1, k]
        assert numbers(texts(edge)[0]) == [pytest.approx(weight, rel=5e-3)]


def test_example_chooses_the_row():
    run = random_run((3, 4, 2))
    unit = groups(bp.draw_network(run, example=2).svg, "node")["unit-2-3"]
    expected = [run.a[2][2, 2], run.delta[2][2, 2]]
    assert numbers(" ".join(texts(unit))) == pytest.approx(expected, rel=5e-3)


def test_focus_lights_the_edges_that_feed_a_delta_and_writes_its_recursion(mazur):
    svg = bp.draw_network(mazur, focus=(2, 1)).svg
    assert lit_edges(svg) == {"edge-2-1-1", "edge-2-2-1"}
    assert "= (δ₁⁽³⁾ · θ₁₁⁽²⁾ + δ₂⁽³⁾ · θ₂₁⁽²⁾) · h′(z₁⁽²⁾)" in formula(svg)
    # Mazur prints ∂E/∂out_h1 = 0.036350306, and ∂E/∂w1 = 0.000438568 = δ × 0.05.
    assert "(0.138 × 0.4 + (−0.0381) × 0.5) × 0.241 = 0.0364 × 0.241 = 0.00877" in formula(svg)
    assert not lit_edges(bp.draw_network(mazur).svg)


@pytest.mark.parametrize(
    ("output", "loss", "rule"),
    [
        ("sigmoid", "cross_entropy", "= a₂⁽³⁾ − y₂ ="),
        ("softmax", "deviance", "= a₂⁽³⁾ − y₂ ="),
        ("linear", "squared", "= a₂⁽³⁾ − y₂ ="),
        ("sigmoid", "squared", "= (a₂⁽³⁾ − y₂) · h′(z₂⁽³⁾) ="),
    ],
)
def test_focus_on_an_output_writes_the_delta_of_that_loss(output, loss, rule):
    run = random_run((3, 4, 2), output=output, loss=loss)
    assert formula(bp.draw_network(run, focus=(3, 2)).svg).startswith(rule)


def test_wide_layers_are_shortened_but_keep_the_focus_and_the_whole_sum():
    run = random_run((400, 25, 10))
    svg = bp.draw_network(run, focus=(2, 12)).svg
    assert [name for name in groups(svg, "node") if name.startswith("unit-2")] == [
        f"unit-2-{j}" for j in (1, 2, 3, 12, 25)
    ]
    hidden = [line for line in texts(svg) if "⋮" in line]
    assert hidden == ["⋮ 396 more", "⋮ 8 more", "⋮ 12 more", "⋮ 6 more"]
    *_, arrived, _, delta = numbers(formula(svg).partition("where")[0])
    assert arrived == pytest.approx(run.delta[3][0] @ run.network.thetas[1][:, 12], rel=5e-3)
    assert delta == pytest.approx(run.delta[2][0, 11], rel=5e-3)
    assert len(groups(bp.draw_network(run, max_units=25).svg, "node")) == 23 + 25 + 10


@pytest.mark.parametrize("focus", [None, (2, 1), (2, 4), (3, 2)])
@pytest.mark.parametrize("scale", [1, 1000])
def test_3_4_2_has_no_text_under_12_points_on_a_slide(focus, scale, monkeypatch):
    hide_graphviz(monkeypatch)
    root = ElementTree.fromstring(bp.draw_network(random_run((3, 4, 2), 3, scale), 0, focus).svg)
    _, _, width, height = map(float, root.get("viewBox").split())
    smallest = min(float(text.get("font-size")) for text in root.iter(f"{SVG}text"))
    assert smallest * min(960 / width, 540 / height) >= 12


def test_no_text_overlaps_or_leaves_the_picture(browser):
    pictures = [
        bp.draw_network(random_run((3, 4, 2))),
        bp.draw_network(random_run((3, 4, 2)), focus=(2, 1)),
        bp.draw_network(random_run((3, 4, 2), scale=300), focus=(2, 2)),
        bp.draw_network(random_run((1, 1)), focus=(2, 1)),
        bp.draw_network(random_run((6, 6, 6), activation="tanh"), focus=(2, 6), digits=17),
        bp.draw_network(random_run((64, 25, 10), activation="relu"), focus=(2, 12)),
        bp.draw_network(random_run((2,) * 9), focus=(5, 1), weights=False),
    ]
    page = browser.new_page()
    measure = """() => [...document.querySelectorAll("svg, text")].map((element) => {
        const box = element.getBoundingClientRect();
        return [box.left, box.top, box.right, box.bottom, element.textContent];
    })"""
    for picture in pictures:
        page.set_content(picture.svg)
        whole, *boxes = page.evaluate(measure)
        for box in boxes:
            assert whole[0] <= box[0] < box[2] <= whole[2], box
            assert whole[1] <= box[1] < box[3] <= whole[3], box
        for a, b in combinations(boxes, 2):
            assert a[2] <= b[0] or b[2] <= a[0] or a[3] <= b[1] or b[3] <= a[1], (a, b)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"example": 3}, "example must be from 0 to 2"),
        ({"example": -1}, "example must be from 0 to 2"),
        ({"example": 0.5}, "example must be a whole number"),
        ({"focus": (1, 1)}, "layer 1 is the input"),
        ({"focus": (4, 1)}, "from 2 to 3, not 4"),
        ({"focus": (2, 0)}, "unit of focus in layer 2 must be from 1 to 4"),
        ({"focus": 2}, r"pair \(layer, unit\)"),
        ({"digits": 2}, "digits must be from 3"),
        ({"max_units": 1}, "max_units"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        bp.draw_network(random_run((3, 4, 2)), **options)


def test_a_network_is_not_a_run(mazur):
    with pytest.raises(TypeError, match=r"bp\.backprop"):
        bp.draw_network(mazur.network)


def test_it_saves_as_svg_and_shows_in_a_notebook(mazur, tmp_path):
    picture = bp.draw_network(mazur)
    picture.save(tmp_path / "slide.SVG")
    assert (tmp_path / "slide.SVG").read_text("utf-8") == picture._repr_svg_() == picture.svg
    with pytest.raises(ValueError, match=r"must end in \.svg"):
        picture.save(tmp_path / "slide.png")
    assert not (tmp_path / "slide.png").exists()
