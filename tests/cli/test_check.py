"""`microbp check`, as a user runs it."""

import json
import os
import subprocess
import sys
from importlib.util import find_spec

import pytest

from microbp.cli import main

# A handout of UMass CS589, with the gradients that it prints.
HANDOUT = """{
  "thetas": [[[0.4, 0.1], [0.3, 0.2]], [[0.7, 0.5, 0.6]]],
  "X": [[0.13], [0.42]],
  "Y": [[0.9], [0.23]],
  "gradients": [[[0.02735, 0.01333], [0.03318, 0.01618]], [[0.23000, 0.14037, 0.13756]]]
}"""


@pytest.fixture
def run(tmp_path, capsys):
    def run(content, *options):
        (tmp_path / "problem.json").write_text(content)
        return main(["check", str(tmp_path / "problem.json"), *options]), *capsys.readouterr()

    return run


def test_with_no_file_it_checks_iris_even_on_an_ascii_console():
    command = [sys.executable, "-m", "microbp", "check"]
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert (done.returncode, done.stderr) == (0, "")
    assert "Fisher" in done.stdout
    table = done.stdout.split("\n\n")[1].splitlines()
    assert ("native" in table[0]) == bool(find_spec("llvmlite"))
    assert table[2].startswith("delta(4) = a(4) - y")
    assert table[-1].split() == ["agrees"] * 4
    assert len({len(line) for line in table}) == 1


def test_published_gradients_pass(run):
    status, out, _ = run(HANDOUT)
    assert status == 0
    assert "yours" in out


@pytest.mark.parametrize(
    ("typed", "status"),
    [("0.03", 0), ("3.32e-2", 0), ("0.03000", 1), ("0.03319", 1), ("0", 1), ("0.0", 1)],
)
def test_a_gradient_is_held_to_the_digits_typed(run, typed, status):
    found, out, _ = run(HANDOUT.replace("0.03318", typed))
    assert found == status
    assert ("layer 1, gradient of Θ⁽¹⁾, row 1, column 0" in out) == bool(status)


def test_json_names_the_mismatch(run):
    status, out, _ = run(HANDOUT.replace("0.14037", "0.24037"), "--json")
    report = json.loads(out)
    assert (status, report["ok"]) == (1, False)
    assert report["cost"] == pytest.approx(0.82098, abs=5e-6)
    assert report["mismatches"] == [
        {
            "route": "yours",
            "quantity": "gradient",
            "layer": 2,
            "row": 0,
            "column": 1,
            "found": 0.24037,
            "expected": pytest.approx(0.14037, abs=5e-6),
            "entries": 1,
        }
    ]


@pytest.mark.parametrize("content", [HANDOUT[:-1], HANDOUT.replace("0.42", "null")])
def test_bad_input_exits_2_with_one_line(run, content):
    status, out, err = run(content)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert "problem.json" in err


def test_a_missing_file_exits_2(tmp_path, capsys):
    assert main(["check", str(tmp_path / "none.json")]) == 2
    assert "none.json" in capsys.readouterr().err
