"""Every Python block of the README and the manual runs, and the reference is complete."""

import re
import runpy
from pathlib import Path

import pytest

import microbp as bp

ROOT = Path(__file__).resolve().parents[1]
BLOCK = re.compile(r"^( *)```python\n(.*?)^\1```", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks_of(page):
    found = BLOCK.findall(page.read_text(encoding="utf-8"))
    return [re.sub(f"(?m)^{indent}", "", block) for indent, block in found]


@pytest.mark.parametrize("page", list(filter(blocks_of, PAGES)), ids=lambda page: page.name)
def test_the_blocks_of_a_page_run_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script = tmp_path / "page.py"
    script.write_text("\n".join(blocks_of(page)), encoding="utf-8")
    runpy.run_path(str(script), run_name="__main__")


def test_the_reference_has_every_public_name():
    text = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    listed = {line.rpartition(".")[2] for line in text.splitlines() if line.startswith(":::")}
    assert {*bp.__all__, *bp.nn.__all__, *bp.optim.__all__} <= listed


def test_the_readmes_links_lead_somewhere():
    text = (ROOT / "README.md").read_text(encoding="utf-8")
    targets = re.findall(r'(?:\]\(|src=")([^)#"]+)', text)
    assert targets
    assert [target for target in targets if not (ROOT / target).exists()] == []


def test_the_readmes_diagnosis_is_the_manuals():
    """A test of `diagnose` holds the manual's to a real run."""
    run = re.compile(r"```text\n\$ microbp diagnose examples/homework.py\n.*?```", re.DOTALL)
    readme, manual = (page.read_text("utf-8") for page in (PAGES[0], ROOT / "docs/diagnosing.md"))
    assert run.findall(readme) == run.findall(manual) != []
