"""What the tests of the pictures share: outside programs, and reading a picture back."""

import html
import os
import re
import shlex
import shutil
from importlib.util import find_spec
from xml.etree import ElementTree

import pytest

import microbp as bp

SVG = "{http://www.w3.org/2000/svg}"
AWKWARD = r'<b>R&D</b> {a|b} "q" \N 100% δ誤差'
DESKTOP = {"viewport": {"width": 1280, "height": 720}}
PHONE = {"viewport": {"width": 390, "height": 844}, "is_mobile": True, "has_touch": True}
_NUMBER = r"(?<![\w.])−?\d+(?:\.\d+)?(?:e−?\d+)?"


def require(found, what):
    """Skip without an outside tool, or fail where MICROBP_REQUIRE_TOOLS says it must be there."""
    if not found:
        stop = pytest.fail if os.environ.get("MICROBP_REQUIRE_TOOLS") == "1" else pytest.skip
        stop(f"{what} is not installed")
    return found


def hide_graphviz(monkeypatch, pygraphviz_too=True):
    monkeypatch.setenv("PATH", "")
    if pygraphviz_too:
        monkeypatch.setattr("microbp.viz.render.find_spec", lambda name: None)


def find_chromium():
    require(find_spec("playwright"), "Playwright")
    names = "chromium", "chromium-browser", "google-chrome"
    return require(next(filter(None, map(shutil.which, names)), None), "Chromium")


def texts(svg):
    """Each line of text in an SVG, which must be well-formed."""
    root = ElementTree.fromstring(svg) if isinstance(svg, str) else svg
    return ["".join(text.itertext()).replace("\xa0", " ") for text in root.iter(f"{SVG}text")]


def groups(svg, kind):
    """The elements of class "node" or "edge", by id."""
    found = ElementTree.fromstring(svg).iter(f"{SVG}g")
    return {group.get("id"): group for group in found if group.get("class") == kind}


def numbers(text):
    return [float(found.replace("−", "-")) for found in re.findall(_NUMBER, text)]


def named(node, label):
    node.label = label
    return node


def shared_node():
    """L = h² + 5h, where h = sin(x) and x = 3."""
    x = bp.Value(3.0, label="x")
    h = named(bp.sin(x), "h")
    return x, h, named(h**2 + 5 * h, "L")


def title(page):
    return page.locator(".step:visible h2").text_content()


def open_step(page, heading):
    page.click("summary")
    page.locator("#contents a").get_by_text(heading).first.click()


class Parsed:
    """The DOT of a picture, read without Graphviz. A node is found by its first line of text."""

    def __init__(self, picture):
        statements = re.findall(
            r"\t(\w+)(?: -> (\w+))? \[(?:label=<(<.*>)> )?(.*)\]", picture.source
        )
        self.looks, self._lines, self._edges = {}, {}, []
        for name, head, label, look in statements:
            lines = list(ElementTree.fromstring(label).itertext()) if label else []
            if head:
                self._edges.append((name, head, " ".join(lines)))
            elif name not in ("graph", "node", "edge"):
                self._lines[name] = lines
                self.looks[name] = dict(pair.split("=") for pair in shlex.split(look))

    def _id(self, label):
        (name,) = (name for name, lines in self._lines.items() if lines[0] == label)
        return name

    def lines(self, label):
        return self._lines[self._id(label)]

    def look(self, label):
        return self.looks[self._id(label)]

    def is_filled(self, label, colour):
        return self.look(label)["fillcolor"] == colour

    def on_edges(self, tail, head):
        return [text for *ends, text in self._edges if ends == [self._id(tail), self._id(head)]]


def plain(lesson):
    """The Markdown handout, with the escapes undone."""
    return html.unescape(re.sub(r"\\(.)", r"\1", lesson.markdown))


def steps_of(lesson):
    """Each step of the Markdown handout, as (title, text)."""
    return [tuple(step.split("\n", 1)) for step in re.split(r"### \d+\. ", plain(lesson))[1:]]
