"""A label comes out as it was typed, in every format."""

import html
import shutil
import subprocess
from importlib.util import find_spec

import pytest

import microbp as bp
from microbp import Value
from tests.viz.tools import AWKWARD, hide_graphviz, named, texts

LABELS = [
    AWKWARD,
    r"&amp; &#65; \\ \n \l \G a\ ]]> <!-- $x$ `y` *z* _u_ [v](w) ~~s~~ # ^ -- ,, end" + "\\",
    "</script><script>window.ran = 1</script> ${x} $title",
]


def graph_with(label):
    x = Value(0.5, label=label)
    own = bp.primitive(label, lambda x: 2 * x, lambda h, x: 2.0)
    y = named(own(x) * x, label)
    y.backward()
    return y


@pytest.mark.parametrize("label", LABELS)
def test_in_a_graph_rendered_by_dot(label, dot):
    assert texts(bp.draw(graph_with(label)).svg).count(label) == 3


@pytest.mark.skipif(not find_spec("pygraphviz"), reason="the render extra is not installed")
@pytest.mark.parametrize("label", LABELS)
def test_in_a_graph_rendered_by_pygraphviz(label, monkeypatch):
    hide_graphviz(monkeypatch, pygraphviz_too=False)
    assert texts(bp.draw(graph_with(label)).svg).count(label) == 3


@pytest.mark.parametrize(
    ("label", "shown"),
    [("a\nb\0\ud800", r"a b\x00\ud800"), (7, "7"), ("x" * 99_999, "x" * 199 + "…"), (" ", "")],
    ids=["control", "number", "long", "blank"],
)
def test_a_label_that_no_format_can_hold_is_made_visible(label, shown, dot):
    y = bp.exp(Value(0.5, label=label))
    assert {shown, "value 0.5"} <= {"", *texts(bp.draw(y).svg)}
    assert shown in bp.explain(y).html


@pytest.mark.parametrize("label", LABELS)
@pytest.mark.parametrize("with_graphviz", [True, False])
def test_in_the_lesson(label, with_graphviz, browser, dot, monkeypatch):
    if not with_graphviz:
        hide_graphviz(monkeypatch)
    page = browser.new_page()
    page.set_content(bp.explain(graph_with(label)).html)
    assert label in page.title()
    assert label in page.locator("#step-1 td").all_text_contents()
    assert label in page.locator("#picture").text_content()
    assert page.locator("b").count() == 0 and page.evaluate("window.ran") is None
    page.keyboard.press("End")
    assert label in page.locator(".step.current").text_content()
    page.close()


@pytest.mark.parametrize("label", LABELS)
def test_in_markdown(label):
    markdown_it = pytest.importorskip("markdown_it")
    reader = markdown_it.MarkdownIt("commonmark").enable(["table", "strikethrough"])
    rendered = reader.render(bp.explain(graph_with(label)).markdown)
    escaped = html.escape(label, quote=False).replace('"', "&quot;")
    assert f"<td>{escaped}</td>" in rendered
    assert f"back to {escaped}</h3>" in rendered


def test_in_latex_source():
    typed = r"\textless{}b\textgreater{}R\&D\textless{}/b\textgreater{} \{a\textbar{}b\} "
    typed += r"\textquotedbl{}q\textquotedbl{} \textbackslash{}N 100\% δ誤差"
    assert typed in bp.explain(graph_with(AWKWARD)).latex


@pytest.mark.parametrize("engine", ["pdflatex", "xelatex"])
def test_the_handouts_compile(engine, mazur, tmp_path):
    if not (shutil.which(engine) and shutil.which("pdftotext")):
        pytest.skip(f"{engine} or pdftotext is not installed")
    y = sum(map(graph_with, LABELS)) + bp.relu(bp.Tensor([1e-9, 2.0]) @ [[1, 2], [3, 4]])[0] ** 2
    for name, subject, expected in ("node", y, AWKWARD[:-3]), ("run", mazur, "0.1384985616"):
        bp.explain(subject).save(tmp_path / f"{name}.tex")
        command = [engine, "-interaction=nonstopmode", "-halt-on-error", f"{name}.tex"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True)
        assert done.returncode == 0, done.stdout[-2000:]
        text = subprocess.check_output(["pdftotext", f"{name}.pdf", "-"], cwd=tmp_path)
        assert expected in text.decode()
