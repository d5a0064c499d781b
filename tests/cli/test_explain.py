"""`microbp explain`."""

import json
import os

import pytest

from microbp.cli import main
from tests.viz.tools import hide_graphviz

MAZUR = {
    "thetas": [[[0.35, 0.15, 0.2], [0.35, 0.25, 0.3]], [[0.6, 0.4, 0.45], [0.6, 0.5, 0.55]]],
    "X": [[1, 1], [0.05, 0.1]],
    "Y": [[0, 0], [0.01, 0.99]],
    "loss": "squared",
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    hide_graphviz(monkeypatch)
    (tmp_path / "mazur.json").write_text(json.dumps(MAZUR))
    return tmp_path


def test_with_no_file_it_explains_the_default_problem(folder, capsys):
    assert main(["explain"]) == 0
    assert capsys.readouterr().out == "Wrote lesson.html\n"
    lesson = (folder / "lesson.html").read_text("utf-8")
    assert "<svg" in lesson
    assert "a₁ = 5.1" in lesson  # the sepal length of Fisher's first iris


@pytest.mark.parametrize("name", ["lesson.html", "handout.md", "handout.tex"])
def test_it_follows_the_chosen_row_of_a_problem_file(folder, name):
    assert main(["explain", "mazur.json", "--example", "1", "-o", name]) == 0
    assert "0.1384985616" in (folder / name).read_text("utf-8")  # Mazur prints 0.138498562


@pytest.mark.parametrize(
    ("words", "named"),
    [
        (["absent.json"], "absent.json: No such file"),
        (["mazur.json", "--example", "2"], "example must be from 0 to 1"),
        (["mazur.json", "-o", "mazur.json"], "must end in .html, .md or .tex"),
        (["mazur.json", "-o", "absent/lesson.html"], "absent/lesson.html: No such file"),
    ],
)
def test_bad_input_is_named_and_exits_2(folder, words, named, capsys):
    assert main(["explain", *words]) == 2
    assert named in capsys.readouterr().err
    assert os.listdir(folder) == ["mazur.json"]


def test_an_output_that_cannot_be_written_leaves_the_old_file_whole(folder, capsys):
    resource = pytest.importorskip("resource")
    assert main(["explain", "mazur.json", "-o", "warm.html"]) == 0  # so all is imported
    (folder / "lesson.html").write_text("old")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, before[1]))  # as if the disk filled up
    try:
        status = main(["explain", "mazur.json"])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert status == 2
    assert "lesson.html: File too large" in capsys.readouterr().err
    assert (folder / "lesson.html").read_text() == "old"
    assert sorted(os.listdir(folder)) == ["lesson.html", "mazur.json", "warm.html"]
