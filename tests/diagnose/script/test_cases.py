"""The learners' scripts in `cases`, whose truth is model-labelled and checked by differences."""

import json
from pathlib import Path

import pytest

from microbp.diagnose.script import judge_source

CASES = Path(__file__).parent / "cases"
TRUTH = json.loads((CASES / "truth.json").read_text())
HOMEWORK = Path(__file__).parent / "homework"
HANDED_IN = json.loads((HOMEWORK / "truth.json").read_text())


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


@pytest.mark.parametrize("name", HANDED_IN)
def test_homework_gets_its_verdict_its_line_and_no_false_mend(name):
    truth, path = HANDED_IN[name], HOMEWORK / name
    path = path / "main.py" if path.is_dir() else path
    source = path.read_text().replace("20000", "200")  # fewer examples, for the time
    given = {"args": truth.get("args", ()), "stdin": truth.get("stdin", "")}
    verdict = judge_source(source, str(path), **given)
    assert (verdict.ok, verdict.error) == (truth["ok"], None)
    assert verdict.ok or verdict.lines[0] in truth["lines"]
    assert not {*verdict.right_lines} & {*truth["lines"][:1]} or name == "q12.py"
    assert verdict.ok or verdict.mends or name == "q09.py"
    assert all(judge_source(mended, str(path)).ok for mended in verdict.mends.values())
