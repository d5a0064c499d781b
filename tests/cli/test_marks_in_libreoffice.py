"""The marks of a class, as LibreOffice Calc reads them."""

import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

from microbp.cli import main
from tests.viz.tools import require

HOMEWORK = (Path(__file__).resolve().parents[2] / "examples" / "homework.py").read_text("utf-8")
TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
# Separators by their codes, then quotes, and UTF-8. The last option makes it evaluate formulas.
IMPORT = "CSV:{},34,76,1,,0,false,true,false,false,false,0,true"


@pytest.fixture(scope="module")
def calc(tmp_path_factory):
    """Opens a CSV file. Returns its rows by column, and the formulas that Calc found."""
    program = require(shutil.which("soffice"), "LibreOffice")
    profile = f"-env:UserInstallation={tmp_path_factory.mktemp('profile').as_uri()}"

    def open_table(path, separators="44"):
        options = ["--headless", f"--infilter={IMPORT.format(separators)}", "--convert-to", "fods"]
        subprocess.run([program, profile, *options, path], cwd=path.parent, check=True, timeout=300)
        root = ElementTree.parse(path.with_suffix(".fods"))
        head, *rows = (
            [
                "\n".join("".join(line.itertext()) for line in cell)
                for cell in row
                for _ in range(int(cell.get(f"{TABLE}number-columns-repeated", 1)))
            ]
            for row in root.iter(f"{TABLE}table-row")
        )
        formulas = [x.get(f"{TABLE}formula") for x in root.iter(f"{TABLE}table-cell")]
        return [dict(zip(head, row, strict=True)) for row in rows], list(filter(None, formulas))

    return open_table


def test_each_student_has_a_row_and_their_words_stay_text(calc, tmp_path):
    right = HOMEWORK.replace("* sigmoid_gradient(below)", "* below * (1 - below)")
    scripts = {
        "José 李": right.replace("range(2000)", "range(9)"),
        'Lee, "Sam"': HOMEWORK,
        "007": "",
        "=1+1": "raise ValueError('=2+2;=3+3\\n=4+4')",
    }
    (folder := tmp_path / "submissions").mkdir()
    for student, source in scripts.items():
        (folder / f"{student}.py").write_text(source, "utf-8")
    marks = tmp_path / "marks.csv"
    assert main(["diagnose", str(folder), "--csv", str(marks)]) == 1

    rows, formulas = calc(marks)
    assert formulas == [] and calc(marks, separators="44/59")[1] == []  # with ; as well as ,
    verdicts = {row["student"]: row["verdict"] for row in rows}
    assert verdicts.pop("'007") == "not checked"
    assert verdicts == {"José 李": "right", 'Lee, "Sam"': "wrong", "'=1+1": "not checked"}
    assert ["29" in row["places"] for row in rows if row["verdict"] == "wrong"] == [True]

    (plain := tmp_path / "plain.csv").write_text("student\n=1+1\n")
    assert calc(plain)[0] == [{"student": "2"}]  # so a formula would have been run
