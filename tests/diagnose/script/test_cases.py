"""The learners' scripts in `cases`, whose truth is model-labelled and checked by differences."""

import json
from pathlib import Path

import pytest

from microbp.diagnose.script import judge_source

CASES = Path(__file__).parent / "cases"
TRUTH = json.loads((CASES / "truth.json").read_text())


@pytest.mark.parametrize("name", [name for name in TRUTH if TRUTH[name]["ok"]])
def test_a_right_script_is_called_right(name):
    verdict = judge_source((CASES / name).read_text(), name)
    assert (verdict.ok, verdict.error, verdict.wrong, verdict.lines) == (True, None, [], [])
    assert verdict.right and verdict.steps > 1


@pytest.mark.parametrize("name", [name for name in TRUTH if not TRUTH[name]["ok"]])
def test_a_wrong_script_gets_its_parameters_its_line_and_a_mend(name):
    verdict = judge_source((CASES / name).read_text(), name)
    assert not verdict.ok and sorted(verdict.wrong) == sorted(TRUTH[name]["wrong"])
    assert set(verdict.lines) & set(TRUTH[name]["lines"]) and len(verdict.lines) <= 5
    assert judge_source(*verdict.mends.values(), name).ok
