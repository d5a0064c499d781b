"""The lesson in a running Jupyter Notebook, as the output of a cell that the reader has run."""

import json
import os
import secrets
import subprocess
import sys
import time
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import pytest

import microbp as bp
from tests.viz.tools import CRAMPED, require, title

SOURCE = "import microbp as bp\nbp.explain(bp.sigmoid(bp.Value(0.5, label='x')), worksheet=True)"
PATIENCE = 120  # seconds, for a busy machine


@pytest.fixture
def notebook(tmp_path):
    """The address of a notebook with one cell, on a server of its own."""
    require(find_spec("notebook"), "Jupyter Notebook")
    import nbformat

    cells, kernel = (
        [nbformat.v4.new_code_cell(SOURCE)],
        {"name": "python3", "display_name": "Python"},
    )
    document = nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel})
    nbformat.write(document, tmp_path / "lesson.ipynb")
    folders = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    paths = [str(Path(bp.__file__).parents[1]), os.environ.get("PYTHONPATH", "")]
    environment = {
        **os.environ,
        **dict.fromkeys(folders, str(tmp_path / "state")),
        "JUPYTER_TOKEN": secrets.token_hex(),
        "PYTHONPATH": os.pathsep.join(filter(None, paths)),
    }
    options = ["--no-browser", "--allow-root", "--ip=127.0.0.1"]
    options.append("--LabApp.extension_manager=readonly")  # the default one looks things up on PyPI
    command = [sys.executable, "-m", "notebook", *options]
    server = subprocess.Popen(command, cwd=tmp_path, env=environment)
    try:
        deadline = time.monotonic() + PATIENCE
        while not any(tmp_path.glob("state/jpserver-*-open.html")):  # the last file that it writes
            assert server.poll() is None and time.monotonic() < deadline, "Jupyter did not start"
            time.sleep(0.1)
        found = json.loads(next(tmp_path.glob("state/jpserver-*.json")).read_text())
        yield f"{found['url']}notebooks/lesson.ipynb?token={found['token']}"
    finally:
        server.terminate()
        server.wait(PATIENCE)


def test_a_lesson_takes_its_keys_and_leaves_the_notebook_alone(browser, notebook):
    page = browser.new_page(viewport={"width": 1000, "height": 1000})
    page.set_default_timeout(PATIENCE * 1000)
    page.goto(notebook)
    page.wait_for_selector(".jp-Notebook-ExecutionIndicator[data-status=idle]", state="attached")
    for _ in range(PATIENCE // 10):  # a cell that is run while its kernel connects may be dropped
        page.click(".jp-Cell .cm-content"), page.keyboard.press("Control+Enter")
        with suppress(import_module("playwright.sync_api").TimeoutError):
            page.wait_for_selector("iframe.microbp-lesson", timeout=10_000)
            break
    lesson = page.wait_for_selector("iframe.microbp-lesson").content_frame()
    address = page.url
    lesson.click("#next")
    lesson.click(".current input")
    page.keyboard.type("0.622"), page.keyboard.press("Enter")  # 1 / (1 + exp(−0.5)) = 0.62246
    assert lesson.inner_text(".verdict") == "Right: 0.6225"
    page.keyboard.press("Enter"), page.keyboard.press("b"), page.keyboard.press("ArrowRight")
    assert title(lesson) == "From out back to x" and lesson.evaluate(CRAMPED, [1]) == []
    assert page.url == address and page.locator(".jp-Cell").count() == 1  # b would add a cell
    assert page.get_by_text("not trusted hides").locator("visible=true").count() == 0
    page.close()
