"""`microbp diagnose` on what a class hands in."""

import csv
import io
import json
import re
import zipfile

import pytest

from microbp.cli import main
from microbp.diagnose.submission import students
from tests.diagnose.learner import RIGHT, WRONG, WRONG_LINE, notebook, save

MODULE = "def train():\n" + "".join(f"    {line}\n" for line in WRONG.splitlines())
MAIN = "from network import train\ntrain()\n"


def zipped(files):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


@pytest.fixture
def marked(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(files, *words):
        for name, content in files.items():
            save(tmp_path / name, content)
        main(["diagnose", *words, "--json", "--no-mend"])
        return {row["student"]: row for row in json.loads(capsys.readouterr().out)}

    return run


def sorted_out(tmp_path, files):
    for name, content in files.items():
        save(tmp_path / name, content)
    found, others = students.students_in(tmp_path, [])
    return {x.name: sorted(x.parts) for x in found}, [x.name for x in others]


def test_a_zip_from_canvas_gives_a_row_and_a_link_for_each_student(marked, tmp_path):
    files = {
        "adalovelace_11_501_main-1.py": MAIN,
        "adalovelace_11_502_network-1.py": MODULE,
        "<b>ob_LATE_12_503_hw 2.zip": zipped(
            {"hw\\work.ipynb": notebook(RIGHT), "__MACOSX/._a.py": "\0"}
        ),
        "cy_13_504_report.pdf": "%PDF",
        "di_14_505_hw.zip": "damaged",
        "ed_15_506_hw.py": RIGHT + "print(los)\n",
    }
    rows = marked({"all.zip": zipped(files)}, "all.zip", "--csv", "marks.csv", "-o", "all.html")
    with open("marks.csv", encoding="utf-8-sig", newline="") as file:
        table = [(row["student"][-2:], row["verdict"]) for row in csv.DictReader(file)]
    unchecked = [("cy", "not checked"), ("di", "not checked")]
    assert table == [("ob", "right"), ("ce", "wrong"), *unchecked, ("ed", "right")]
    assert rows["adalovelace"]["places"][0] == f"line {WRONG_LINE + 1} of network.py"
    assert (
        "report.pdf" in rows["cy"]["error"] and "hw.zip cannot be unpacked" in rows["di"]["error"]
    )
    assert "Well done" not in rows["ed"]["text"]
    page = (tmp_path / "all.html").read_text("utf-8")
    opening = page[: page.index("<article")]
    assert "2 right, 1 wrong, 2 not checked" in opening and "stops with an error" in opening
    assert {*re.findall(r'href="#(student-\d)"', opening)} == {
        *re.findall(r'id="(student-\d)"', page)
    }
    assert "<b>" not in page


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (
            ["Zoë Ng_7_assignsubmission_file_/a.py", "Zoë Ng_7_assignsubmission_onlinetext/t.html"],
            ["Zoë Ng"],
        ),
        (
            ["Al Li_7_assignsubmission_file_a.py", "Al Li_8_assignsubmission_file/a.py"],
            ["Al Li (7)", "Al Li (8)"],
        ),
        (["week 3/doe--jo_late_1_2_a.py", "week 3/roe_3_text.html"], ["doe--jo", "roe"]),
        (
            ["all/ann/a.py", "all/Bo/src/a.py", "all/cy.zip", "all/di/notes.txt"],
            ["ann", "Bo", "cy", "di"],
        ),
        (["ann/src/a.py"], ["ann"]),
    ],
)
def test_students_are_named_as_their_system_names_them(tmp_path, names, expected):
    assert [*sorted_out(tmp_path, dict.fromkeys(names, RIGHT))[0]] == expected


def test_a_loose_module_is_no_submission_but_an_imported_script_is(tmp_path):
    files = {
        "ann.py": MAIN,
        "network.py": MODULE,
        "bo.py": RIGHT,
        "cy.py": "import bo",
        "x.csv": "",
    }
    found, others = sorted_out(tmp_path, files)
    assert ([*found], others) == (["ann", "bo", "cy"], ["network.py", "x.csv"])


def test_a_wrong_program_counts_before_a_right_one_unless_an_entry_is_named(marked):
    files = {"all/ann/a.py": RIGHT, "all/ann/src/main.py": WRONG, "all/bo/a.py": "print(1)"}
    row = marked(files, "all")["ann"]
    assert (row["file"], row["ok"], row["others"]) == (
        "ann/src/main.py",
        False,
        ["ann/a.py: right"],
    )
    rows = marked({}, "all", "--entry", "main.py")
    assert rows["ann"]["others"] == [] and "has no main.py" in rows["bo"]["error"]


def test_data_comes_from_the_handout_and_not_from_another_student(marked):
    reading = "import numpy as np\nn = int(np.loadtxt({!r}))\n" + RIGHT.replace("1000", "n")
    files = {
        "all/ann/a.py": reading.format("C:\\Users\\ann\\steps.txt"),
        "all/bo/b.py": reading.format("../ann/own.txt"),
        "all/ann/own.txt": "9",
        "all/handout/steps.txt": "9",
    }
    rows = marked(files, "all")
    assert re.search(r"steps\.txt.*--with", rows["ann"]["error"])
    rows = marked({}, "all", "--with", "all/handout")
    assert {name: row["ok"] for name, row in rows.items()} == {"ann": True, "bo": False}
    assert marked({}, "all", "--with", "all/handout", "--trust")["bo"]["ok"]


def test_an_archive_writes_nothing_outside_its_folder(tmp_path):
    names = ["../up.py", "..\\..\\back.py", str(tmp_path / "absolute.py")]
    students.unpack(
        save(tmp_path / "a.zip", zipped(dict.fromkeys(names, ""))), tmp_path / "x" / "y"
    )
    assert [x.is_relative_to(tmp_path / "x" / "y") for x in tmp_path.rglob("*.py")] == [True] * 3


def test_an_archive_past_the_limit_is_refused_before_it_is_unpacked(tmp_path, capsys):
    data = bytearray(zipped({"ann/a.py": RIGHT}))
    at = data.index(b"PK\1\2") + 24  # the size that the central directory states
    data[at : at + 4] = (students.MOST_BYTES + 1).to_bytes(4, "little")
    assert main(["diagnose", str(save(tmp_path / "all.zip", bytes(data)))]) == 2
    assert "all.zip holds more than 1 GB" in capsys.readouterr().err
