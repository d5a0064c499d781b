"""`draw`: what a node and an edge show, folding and trimming, and saving."""

import math
import re
import subprocess
import sys
import warnings
from importlib.util import find_spec

import numpy as np
import pytest

import microbp as bp
from microbp import Tensor, Value
from microbp.viz.colours import ALARM, PAPER
from tests.viz.tools import Parsed, hide_graphviz, named, numbers, texts


def cs231n_neuron():
    """The sigmoid circuit of Stanford's CS231n notes, at their numbers."""
    at = {"w0": 2, "x0": -1, "w1": -3, "x1": -2, "w2": -3}
    w0, x0, w1, x1, w2 = (Value(x, label=label) for label, x in at.items())
    return named(bp.sigmoid(named(w0 * x0 + w1 * x1 + w2, "z")), "a")


def test_a_node_shows_its_label_op_value_and_gradient():
    a = cs231n_neuron()
    a.backward()
    graph = Parsed(bp.draw(a))
    assert graph.lines("a") == ["a", ": sigmoid", "value 0.7311", "grad 1"]
    published = {"w0": -0.20, "x0": 0.39, "w1": -0.39, "x1": -0.59, "w2": 0.20}
    for label, gradient in published.items():
        assert numbers(graph.lines(label)[-1]) == [pytest.approx(gradient, abs=0.005)]


def test_an_edge_shows_its_local_derivative():
    x, y = Value(3, label="x"), Value(4, label="y")
    q = named(x / y, "q")
    graph = Parsed(bp.draw(named(bp.log(named(q * q, "s")), "out")))
    assert graph.on_edges("x", "q") == ["0.25"]
    assert graph.on_edges("y", "q") == ["−0.1875"]
    assert graph.on_edges("q", "s") == ["0.75", "0.75"]
    assert graph.on_edges("s", "out") == ["1.778"]


def test_no_gradient_is_shown_before_backward_even_one_from_another_graph():
    x = Value(3.0, label="x")
    (x * 7).backward()
    picture = bp.draw(bp.exp(x))
    assert "grad" not in picture.source
    assert {look["fillcolor"] for look in Parsed(picture).looks.values()} == {PAPER}


def test_inputs_constants_operations_and_the_output_look_different():
    data = Value(5.0, label="data", requires_grad=False)
    graph = Parsed(bp.draw(named(named(Value(1.0, label="x") * 2, "op") + data, "out")))
    looks = {
        label: (graph.look(label)["style"], graph.look(label).get("peripheries"))
        for label in ("x", "2", "op", "out", "data")
    }
    assert len(set(looks.values())) == 4
    assert looks["data"] == looks["2"]
    assert graph.on_edges("2", "op") == graph.on_edges("data", "out") == [""]


def test_colour_gives_the_sign_and_the_size():
    slopes = {"big": 100, "small": 0.1, "zero": 0, "minus": -100}
    y = sum(Value(1.0, label=label) * slope for label, slope in slopes.items())
    y.backward()
    picture = bp.draw(y)
    fills = {label: Parsed(picture).look(label)["fillcolor"] for label in slopes}
    big, small, zero, minus = (bytes.fromhex(fill[1:]) for fill in fills.values())
    assert big[0] > big[2] and small[0] > small[2] and minus[2] > minus[0]  # orange against blue
    assert sum(big) < sum(small) < sum(zero)
    for label, caption in ("big", "+100"), ("small", "+0.1"), ("minus", "−100"):
        assert re.search(f'BGCOLOR="{fills[label]}"[^/]*>{re.escape(caption)}<', picture.source)


def test_nan_and_infinity_stand_out():
    x, fine = Value(0.0, label="x"), Value(1.0, label="fine")
    y = named(named(bp.sqrt(x), "root") + named(bp.log(-fine), "log"), "y")
    y.backward()
    with warnings.catch_warnings(action="error"):
        picture = bp.draw(y)
    graph = Parsed(picture)
    black = {label for label in ("x", "fine", "root", "log", "y") if graph.is_filled(label, ALARM)}
    assert black == {"x", "log", "y"}
    assert graph.on_edges("x", "root") == ["∞"]
    assert "NaN or ∞" in picture.source


def test_a_tensor_shows_its_shape_and_a_summary():
    W = Tensor(np.arange(12).reshape(3, 4), label="W")
    x = Tensor([1, 0, 0, -1], label="x")
    z = named(W @ x, "z")
    loss = named(named(z * z, "s").sum(), "loss")
    loss.backward()
    graph = Parsed(bp.draw(loss))
    assert graph.lines("W") == [
        *("W", "shape (3, 4)", "value:", "0 … 11", "mean 5.5", "grad:", "−6 … 6", "mean 0")
    ]
    assert graph.on_edges("W", "z") == ["Jacobian 3×12 g ↦ outer(g, x)"]
    assert graph.on_edges("x", "z") == ["Jacobian 3×4 g ↦ Wᵀ @ g"]
    assert graph.on_edges("z", "s") == ["[−3, −3, −3]"] * 2
    assert graph.on_edges("s", "loss") == ["[1, 1, 1]"]


def test_it_shows_the_values_that_the_forward_pass_saw():
    x = Value(3.0, label="x")
    y = named(x * x, "y")
    x.data = 100.0
    assert Parsed(bp.draw(y)).lines("x") == ["x", "value 3"]


def test_drawing_changes_no_gradient():
    x, W = Value(3.0, label="x"), Tensor([1.0, 2.0], label="W")
    inner = W * x
    y = inner.sum()
    bp.draw(y, named_only=True)
    assert (x.grad, y.grad) == (0, 0)
    y.backward()
    bp.draw(y), bp.draw(y, named_only=True), bp.draw(inner, named_only=True), bp.explain(y)
    assert (x.grad, W.grad.tolist(), inner.grad.tolist()) == (3, [3, 3], [1, 1])


SAME_PROGRAM = """
import sys, microbp as bp
others = [bp.Value(0.0) for _ in range(int(sys.argv[1]))]
xs = [bp.Value(i / 7, label=f"x{i}") for i in range(20)]
y = sum(bp.sin(a * b) for a, b in zip(xs, reversed(xs)))
y.backward()
for picture in bp.draw(y), bp.draw(y, named_only=True), bp.draw(y, max_nodes=9):
    sys.stdout.buffer.write(picture.source.encode())
"""


def test_the_same_program_gives_the_same_bytes(monkeypatch):
    sources = set()
    for seed in "1", "999":
        monkeypatch.setenv("PYTHONHASHSEED", seed)
        sources.add(subprocess.check_output([sys.executable, "-c", SAME_PROGRAM, seed]))
    assert len(sources) == 1 and sources.pop().count(b"digraph") == 3


def test_named_only_has_the_total_derivative_and_counts_no_path_twice():
    x = Value(0.5, label="x")
    h = named(bp.exp(2 * x), "h")
    y = named(3 * h * h + x * x + bp.sin(x), "y")
    graph = Parsed(bp.draw(y, named_only=True, digits=10))
    assert len(graph.looks) == 3
    expected = {("x", "h"): 2 * math.e, ("h", "y"): 6 * math.e, ("x", "y"): 1 + math.cos(0.5)}
    for edge, slope in expected.items():
        assert numbers(*graph.on_edges(*edge)) == [pytest.approx(slope, rel=1e-9)]


def test_named_only_on_tensors():
    x, data = Tensor([1, 2], label="x"), Tensor([5, 5], label="data", requires_grad=False)
    z = named(np.array([[1, 2], [3, 4]]) @ (2 * x) + data, "z")
    a = named(3 * z * z, "a")
    graph = Parsed(bp.draw(named((a * [1, -1]).sum(), "y"), named_only=True))
    assert graph.on_edges("x", "z") == ["Jacobian 2×2 [[2, 4], [6, 8]]"]
    assert graph.on_edges("data", "z") == [""]
    assert graph.on_edges("z", "a") == ["[90, 162]"]
    assert graph.on_edges("a", "y") == ["[1, −1]"]


def chain(length, label=""):
    y = Value(1.0, label=label)
    for _ in range(length - 1):
        y = -y
    return named(y, "y")


def test_500_nodes_are_drawn_whole_and_one_more_is_trimmed():
    def drawn(picture):
        return picture.source.count(">value ")

    assert drawn(bp.draw(chain(500), fold_repeats=False)) == 500
    picture = bp.draw(chain(501))
    assert "Trimmed to the 100 nodes nearest the output: 401 of 501 left out." in picture.source
    assert drawn(picture) == 100
    assert drawn(bp.draw(chain(501), max_nodes=501, fold_repeats=False)) == 501


def test_100_000_nodes_fold_down_to_their_labels():
    picture = bp.draw(chain(100_000, label="x"))
    assert "Folded: 99,998 unlabelled nodes of 100,000 left out." in picture.source
    assert Parsed(picture).on_edges("x", "y") == ["−1"]


def test_a_wide_graph_of_labels_is_trimmed():
    picture = bp.draw(bp.stack([Value(i, label=f"x{i}") for i in range(2000)]))
    assert "… 1,901 more inputs" in picture.source
    assert "1,901 of 2,001 left out" in picture.source


def test_many_labels_over_one_large_region_take_bounded_work(monkeypatch):
    monkeypatch.setattr("microbp.viz.outline._SPARE_WORK", 0)
    shared = -chain(1000, label="x")
    trunk = -sum(-shared for _ in range(1000))
    y = sum(named(trunk * i, f"h{i}") for i in range(50))
    picture = bp.draw(y, named_only=True)
    graph = Parsed(picture)
    assert graph.on_edges("y", "h1") == ["−1000"]
    assert graph.on_edges("y", "h49") == []
    cut = sum(not graph.on_edges("y", f"h{i}") for i in range(50))
    assert f"Edges are cut short at {cut + 1} nodes" in picture.source  # y is one more


@pytest.mark.parametrize("program", ["dot", "pygraphviz"])
def test_it_saves_in_each_format_with_either_graphviz(program, request, monkeypatch, tmp_path):
    if program == "dot":
        request.getfixturevalue("dot")
    elif find_spec("pygraphviz"):
        hide_graphviz(monkeypatch, pygraphviz_too=False)
    else:
        pytest.skip("the render extra is not installed")
    picture = bp.draw(cs231n_neuron())
    for kind, start in {"svg": b"<?xml", "png": b"\x89PNG", "pdf": b"%PDF", "dot": b"digr"}.items():
        picture.save(tmp_path / f"graph.{kind}")
        assert (tmp_path / f"graph.{kind}").read_bytes().startswith(start)
    assert len(list(tmp_path.iterdir())) == 4
    assert "value 0.7311" in texts(picture._repr_svg_())


def test_a_neuron_fitted_to_a_slide_has_no_text_under_12_points(dot):
    a = cs231n_neuron()
    a.backward()
    svg = bp.draw(a).svg
    *_, width, height = map(float, re.search('viewBox="(.*?)"', svg)[1].split())
    smallest = min(map(float, re.findall('font-size="(.*?)"', svg)))
    assert smallest * min(960 / width, 540 / height) >= 12


def test_without_graphviz_dot_still_saves_and_the_error_says_what_to_install(monkeypatch, tmp_path):
    hide_graphviz(monkeypatch)
    picture = bp.draw(cs231n_neuron())
    picture.save(tmp_path / "graph.dot")
    assert (tmp_path / "graph.dot").read_text("utf-8") == picture.source
    with pytest.raises(ImportError, match=r"apt install graphviz.*pygraphviz"):
        picture.save(tmp_path / "graph.svg")
    assert not (tmp_path / "graph.svg").exists()
    assert picture._repr_svg_() is None and "pygraphviz" in repr(picture)


@pytest.mark.parametrize("name", ["slides/", "slides.svg/", "."])
def test_a_folder_is_no_name_for_a_file(name, mazur, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for made in bp.draw(Value(1.0)), bp.draw_network(mazur), bp.explain(mazur):
        with pytest.raises(IsADirectoryError, match="folder"):
            made.save(name)
    assert not list(tmp_path.iterdir())


def test_bad_arguments_are_named(mazur):
    with pytest.raises(TypeError, match="draw_network"):
        bp.draw(mazur)
    for option in {"digits": 2}, {"max_nodes": 0}, {"rankdir": "up"}:
        with pytest.raises(ValueError, match=next(iter(option))):
            bp.draw(Value(1.0), **option)
