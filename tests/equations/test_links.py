"""The manual's page on the equations links to tests that exist, and to all ten equations."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGE = (ROOT / "docs" / "equations.md").read_text("utf-8")
LINKS = re.findall(r"\[([^\]]+)\]\(\.\./(tests/[^)]+)\)", PAGE)


def names_in(path):
    return re.findall(r"^def (test_\w+)", (ROOT / path).read_text("utf-8"), re.MULTILINE)


def test_each_link_names_a_test_in_its_file():
    assert LINKS
    assert [name for name, path in LINKS if name not in names_in(path)] == []


def test_each_of_the_ten_equations_is_linked():
    ten = names_in("tests/equations/test_ten_equations.py")[:10]
    assert set(ten) <= {name for name, _ in LINKS}
