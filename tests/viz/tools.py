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
# What is wrong with the header, and with each of some steps.
CRAMPED = """(steps) => {
    const faults = [];
    const find = (x) => (typeof x === "string" ? document.querySelector(x) : x);
    const box = (x) => find(x).getBoundingClientRect();
    const title = document.querySelector("h1");
    if (box("header").height > Math.min(110, innerHeight / 4)) faults.push("the header is tall");
    for (const word of box(title).width > 1 ? title.textContent.matchAll(/[a-z]+/gi) : []) {
        const range = new Range();
        range.setStart(title.firstChild, word.index);
        range.setEnd(title.firstChild, word.index + word[0].length);
        if (range.getClientRects().length > 1) faults.push(`${word[0]} is broken`);
    }
    const controls = ["summary", "#switch", "#back", "#slider", "#next", "#count"].map(box);
    if (controls.some((x) => x.width < 40 || x.right > innerWidth)) faults.push("a control is cut");
    for (const index of steps) {
        show(index);
        const pane = document.getElementById("steps");
        const hasMore = pane.scrollHeight > pane.clientHeight + 2;
        if (hasMore === document.getElementById("more").hidden) faults.push(`${index}: sign`);
        if (pane.scrollWidth > pane.clientWidth) faults.push(`${index}: sideways`);
        const result = lesson.steps[index].questions.at(-1).shown;
        const edge = hasMore ? box("#more").top + 4 : box(pane).bottom;
        const inSight = (x) => box(x).height && box(x).bottom <= edge;
        const seen = [...pane.querySelectorAll(".current span")].filter(inSight);
        if (!seen.some((x) => x.textContent.endsWith(result))) faults.push(`${index}: result`);
    }
    return faults;
}"""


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
