"""The manual's list of rules is what its generator writes."""

import runpy
from pathlib import Path

import pytest


def test_the_list_of_rules_is_current():
    pytest.importorskip("scipy")
    maker = runpy.run_path(str(Path(__file__).parents[2] / "docs" / "make_rules.py"))
    written = maker["PAGE"].read_text(encoding="utf-8")
    if maker["versions"]() not in written:
        pytest.skip("the page lists the names of other versions")
    assert written == maker["page"](), "run `python docs/make_rules.py`"
