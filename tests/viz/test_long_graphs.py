"""`draw` of several outputs, and of graphs too long for one strip."""

import math
import random
import re

import numpy as np
import pytest

import microbp as bp
from microbp import Tensor, Value
from tests.viz.tools import Parsed, named, numbers


def test_several_outputs_share_one_picture():
    x = Value(2.0, label="x")
    s, t = named(np.sin(x), "s"), named(np.tanh(x), "t")
    s.backward()
    ways = bp.draw((s, t)), bp.draw(s, t), bp.draw([[s], t, s]), bp.draw({"a": s, "b": t})
    assert len({picture.source for picture in ways}) == 1
    graph = Parsed(ways[0])
    assert [graph.look(label).get("peripheries") for label in "xst"] == [None, "2", "2"]
    assert numbers(graph.lines("x")[-1]) == pytest.approx([math.cos(2)], rel=1e-3)
    assert graph.lines("t")[-1].startswith("value")  # no pass has reached it
    with pytest.raises(ValueError, match="at least one"):
        bp.draw([])
    with pytest.raises(TypeError, match="not float"):
        bp.draw([s, 1.0])


def test_folded_to_its_labels_no_path_through_an_output_is_counted_twice():
    x = Value(2.0, label="x")
    inner = 3 * x
    graph = Parsed(bp.draw(inner, named(5 * inner + x, "y"), named_only=True))
    assert graph.on_edges("x", "y") == ["1"] and graph.on_edges("×", "y") == ["5"]


def test_too_many_outputs_are_trimmed_and_the_picture_says_so():
    assert "500 of 600 left out" in bp.draw([Value(i) for i in range(600)]).source


def recurrent(times=30):
    W, h = Tensor(np.eye(3) / 2, label="W"), Tensor(np.ones(3), label="h")
    states = []
    for t in range(1, times + 1):
        states.append(h := named(np.tanh(W @ h + Tensor(np.ones(3), label=f"x{t}")), f"h{t}"))
    return states


def test_a_repeated_stretch_is_folded_and_counted():
    loss = recurrent()[-1].sum()
    loss.backward()
    picture = bp.draw(loss)
    graph = Parsed(picture)
    assert graph.lines("28 more times") == ["28 more times", "@, +, tanh", "with 28 inputs"]
    assert graph.on_edges("W", "28 more times") == ["28 uses"]
    assert graph.on_edges("h1", "28 more times") == [""]
    assert re.findall(r"<B>(\w+)</B>", picture.source) == ["W", "h", "x1", "h1", "x30", "h30"]
    assert "3 operations runs 30 times" in picture.source
    assert "more times" not in bp.draw(recurrent(8)[-1]).source


def unrepeating():
    pick, y = random.Random(0).choice, Value(0.5)
    for _ in range(120):
        y = pick([bp.sin, bp.cos, bp.tanh, bp.arctan, bp.sigmoid])(y)
    return y


@pytest.mark.parametrize(
    "picture",
    [
        lambda: bp.draw(recurrent()[-1].sum()),
        lambda: bp.draw(recurrent()[-1].sum(), fold_repeats=False),
        lambda: bp.draw(recurrent()[-1].sum(), rankdir="TB"),
        lambda: bp.draw(recurrent(60)[-1], named_only=True),
        lambda: bp.draw(recurrent()),
        lambda: bp.draw(sum([(h**2).sum() for h in recurrent()])),
        lambda: bp.draw(unrepeating()),
    ],
)
def test_a_long_graph_fits_a_poster(picture, dot):
    size = re.search(r'<svg width="(\d+)pt" height="(\d+)pt"', picture().svg).groups()
    assert max(map(int, size)) < 7200  # 100 inches


def test_wrapping_keeps_every_node_and_every_edge():
    y = Value(1.0, label="y0")
    for t in range(1, 31):
        y = named(y * Value(t, label=f"w{t}"), f"y{t}")
    source = bp.draw(y, fold_repeats=False).source
    assert source.count(">value ") == 61 and source.count(" -> ") == 60
    # The node that ends a band has a tag, and the next band starts from that tag.
    ends = re.findall(r"\t(\w+) \[.*<B>y12 \(1\)</B>", source)
    assert len(ends) == 2 and re.search(rf"\t{ends[0]} -> .*>13<", source)
