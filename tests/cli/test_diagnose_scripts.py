"""`microbp diagnose` on a script, and on a folder of them."""

import csv
import json
import os
import subprocess
import sys

import pytest

from microbp.cli import main
from microbp.diagnose.submission import marking
from tests.diagnose.learner import RIGHT, WRONG, WRONG_LINE, notebook, save


@pytest.fixture
def diagnose(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    return lambda *words: (main(["diagnose", *words]), *capsys.readouterr())


@pytest.mark.parametrize(("source", "status"), [(RIGHT, 0), (WRONG, 1), ("import absent", 2)])
def test_the_status_the_json_and_the_page(diagnose, tmp_path, source, status):
    save(tmp_path / "work.py", f"print('hello'); {source}")
    found, out, err = diagnose("work.py", "--json", "--no-mend", "-o", "report.html")
    result = json.loads(out)
    assert (found, err, result["ok"], result["mended"]) == (status, "", status == 0, None)
    assert result["lines"][:1] == [WRONG_LINE] * (status == 1)
    assert bool(result["error"]) == (status == 2)
    assert "print(&#x27;hello&#x27;)" in (tmp_path / "report.html").read_text("utf-8")


def test_no_submission_spoils_another(diagnose, tmp_path):
    files = {
        "=1+1.py": WRONG,
        "ada/work.ipynb": notebook(RIGHT),
        "binary.py": b"\0\1",
        "exits.py": "import sys\nsys.exit(0)",
        "hangs.py": "while True:\n    pass",
        "killed.py": "import os\nos.kill(os.getpid(), 9)",
        "removes.py": "import glob, os\nfor name in glob.glob('*.py'): os.remove(name)\n1 / 0",
        "zoë.py": WRONG,
    }
    for name, content in {**files, ".ipynb_checkpoints/old.ipynb": "", "notes.txt": ""}.items():
        save(tmp_path / "all" / name, content)
    options = "--csv marks.csv -o all.html --timeout 6 --workers 3 --no-mend"
    status, out, err = diagnose("all/", *options.split())
    assert status == 1
    assert "8 submissions: 1 right, 2 wrong, 5 not checked." in out
    assert "2 the slope does not belong to the activation: =1+1, zoë" in " ".join(out.split())
    assert "/8" in err
    with open("marks.csv", encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["file"] for row in rows] == ["'=1+1.py", *list(files)[1:]]
    assert [row["verdict"] for row in rows] == ["wrong", "right", *["not checked"] * 5, "wrong"]
    assert all(row["error"] for row in rows[2:7])
    assert all((tmp_path / "all" / name).exists() for name in files)
    assert (tmp_path / "all.html").read_text("utf-8").count("<h2>") == 8


def test_a_script_gets_its_arguments_and_what_is_piped_in(tmp_path):
    start = "import sys\nassert sys.argv[1:] == ['--json', '7']\nsteps = int(input('How many?'))\n"
    path = save(tmp_path / "work.py", start + RIGHT.replace("1000", "steps"))
    command = [sys.executable, "-m", "microbp", "diagnose", path, "--", "--json", "7"]
    done = subprocess.run(command, input=b"9\r\n", capture_output=True)
    assert done.stdout.startswith(b"work.py is right. Well done!")


def test_importing_a_function_s_file_changes_no_file(diagnose, tmp_path):
    save(tmp_path / "work.py", "open('log.txt', 'w').close()\ndef backprop(thetas, X, Y): pass")
    save(tmp_path / "log.txt", "precious")
    assert diagnose("work.py:backprop")[0] == 1
    assert sorted(os.listdir()) == ["log.txt", "work.py"]
    assert (tmp_path / "log.txt").read_text() == "precious"


@pytest.mark.parametrize(
    ("text", "cell"),
    [("\t=A1", "'=A1"), ("@x", "'@x"), ("-w", "'-w"), ("a;+1", "a;'+1"), ("a\r\nb - c", "a b - c")],
)
def test_a_cell_is_never_a_formula(text, cell):
    assert marking._cell(text) == cell


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("work.py -o work.py", "being checked"),
        (". --csv work.py", "being checked"),
        ("work.py -o out/", "is a folder"),
        (". --csv absent/marks.csv", "no folder"),
        ("empty", "holds no script"),
        (". --workers 0", "--workers"),
        ("work.py --with absent", "absent: No such file"),
        ("work.py --entry a.py", "for a class"),
        ("work.py:backprop -- 1", "for a script"),
        ("work.py --style nielsen", "for a function"),
        ("work.py:backprop --no-mend", "for a script"),
    ],
)
def test_bad_input_exits_2_before_anything_runs(diagnose, tmp_path, words, message):
    (tmp_path / "empty").mkdir()
    source = f"open({str(tmp_path / 'ran')!r}, 'w')"
    save(tmp_path / "work.py", source)
    status, out, err = diagnose(*words.split())
    assert (status, out) == (2, "")
    assert message in err
    assert sorted(os.listdir()) == ["empty", "work.py"]
    assert (tmp_path / "work.py").read_text() == source


@pytest.mark.parametrize("target", [r"C:\work\hw.py", r"C:\work\hw.py:backprop", "C:/work/hw.py"])
def test_the_colon_of_a_drive_names_no_function(diagnose, target):
    status, _, err = diagnose(target)
    assert status == 2
    assert f"{target.removesuffix(':backprop')}: No such file" in err
    assert ("Windows path" in err) == (os.name != "nt")
