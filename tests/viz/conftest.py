"""Fixtures for the tests of the pictures."""

import shutil

import pytest

import microbp as bp
from tests.viz.tools import find_chromium, require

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
        launched = playwright.chromium.launch(executable_path=chromium, args=_QUIET)
        yield launched
        launched.close()


@pytest.fixture
def mazur():
    """Matt Mazur's "A Step by Step Backpropagation Example", whose numbers are published."""
    thetas = [[[0.35, 0.15, 0.2], [0.35, 0.25, 0.3]], [[0.6, 0.4, 0.45], [0.6, 0.5, 0.55]]]
    return bp.backprop(bp.Network(thetas), [[0.05, 0.1]], [[0.01, 0.99]], loss="squared")
