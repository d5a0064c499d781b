"""The page of slips is current, and the manual's reports are real."""

import re
import runpy
from pathlib import Path

import pytest

import microbp as bp
from tests.diagnose.learner import RIGHT, WRONG, save
from tests.diagnose.marking import EQUATION_OF

DOCS = Path(__file__).parents[2] / "docs"
LEARNERS, TEACHERS, MANUAL = (
    (DOCS / f"{name}.md").read_text("utf-8")
    for name in ("diagnosing", "marking", "diagnose-functions")
)


def test_the_page_of_slips_is_current():
    page = runpy.run_path(str(DOCS / "make_slips.py"))["page"]()
    assert (DOCS / "slips.md").read_text("utf-8") == page, "run python docs/make_slips.py"
    listed = {}
    for section in page.split("\n## ")[1:]:
        equation, *names = re.findall(r"`(\w+)`", section)
        listed |= dict.fromkeys(names, equation)
    assert listed.items() >= EQUATION_OF.items()


@pytest.fixture(scope="module")
def manual(tmp_path_factory):
    """The names that the manual's blocks define."""
    script = tmp_path_factory.mktemp("manual") / "blocks.py"
    script.write_text("\n".join(re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL)), "utf-8")
    return runpy.run_path(str(script))


def test_the_manual_shows_the_report_that_is_printed(manual):
    assert manual["report"].to_dict()["text"] in MANUAL


def test_the_manual_s_transcript_is_a_real_run():
    report = bp.diagnose(DOCS.parent / "examples" / "homework.py")
    assert (report.error, report.parameters, bool(report.mended)) == (None, ["theta1"], True)
    assert report.to_dict()["text"] in LEARNERS


def test_the_autograder_s_test_passes_only_a_script_that_works(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    recipe = save(tmp_path / "recipe.py", re.search(r"```python\n(.*?)```", TEACHERS, re.DOTALL)[1])
    test = runpy.run_path(str(recipe))["test_backpropagation"]
    save(tmp_path / "homework.py", RIGHT)
    test()
    for source, words in [(WRONG, "line 12"), (RIGHT + "print(los)", "NameError")]:
        save(tmp_path / "homework.py", source)
        with pytest.raises(AssertionError, match=words):
            test()
