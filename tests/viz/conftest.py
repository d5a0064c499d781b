"""Fixtures for the tests of the pictures."""

import shutil

import pytest

import microbp as bp
from microbp.textbook.problem import default_problem
from microbp.textbook.run import closed_form
from tests.viz.tools import DESKTOP, find_chromium, require

_QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture
def dot():
    require(shutil.which("dot"), "Graphviz's dot")


@pytest.fixture(scope="module")
def browser():
    chromium = find_chromium()
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(
            executable_path=chromium, args=_QUIET, ignore_default_args=["--hide-scrollbars"]
        )
        yield launched
        launched.close()


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a page. Afterwards, it must have logged no error and asked for nothing but itself."""
    complaints, pages = [], []

    def open_page(html, screen=DESKTOP, address="", **options):
        path = tmp_path / "lesson.html"
        path.write_text(html, "utf-8")
        page = browser.new_page(offline=True, **screen, **options)
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(error))
        page.on("request", lambda x: x.url.startswith(path.as_uri()) or complaints.append(x.url))
        page.goto(path.as_uri() + address)
        pages.append(page)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert not complaints


@pytest.fixture
def iris():
    return closed_form(default_problem())


@pytest.fixture
def mazur():
    """Matt Mazur's "A Step by Step Backpropagation Example", whose numbers are published."""
    thetas = [[[0.35, 0.15, 0.2], [0.35, 0.25, 0.3]], [[0.6, 0.4, 0.45], [0.6, 0.5, 0.55]]]
    return bp.backprop(bp.Network(thetas), [[0.05, 0.1]], [[0.01, 0.99]], loss="squared")
