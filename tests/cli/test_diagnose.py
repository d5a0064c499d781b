"""`microbp diagnose`."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from microbp.cli import main
from tests.diagnose.marking import source

EXAMPLE = Path(__file__).parents[2] / "examples" / "homework.py"


@pytest.fixture
def diagnose(tmp_path, capsys):
    """Save some code as work.py, and run the command on its function `homework`."""

    def run(code, *options, name="homework"):
        path = tmp_path / "work.py"
        path.write_bytes(code if isinstance(code, bytes) else code.encode())
        return main(["diagnose", f"{path}:{name}", *options]), *capsys.readouterr()

    return run


def test_right_code_exits_0_and_wrong_code_1(diagnose):
    status, out, err = diagnose(source("thetas_looped"))
    assert (status, err) == (0, "")
    assert "is right" in out
    status, out, err = diagnose(source("thetas_looped", "output_sign"))
    assert (status, err) == (1, "")
    assert "output_sign" in out


def test_json_is_all_that_is_printed_even_if_the_homework_prints(diagnose):
    code = "print('hello')\n" + source(
        "thetas_looped", "fine/prints", "slope_missing", "ridge_scale"
    )
    status, out, _ = diagnose(code, "--json")
    result = json.loads(out)
    assert (status, result["ok"], result["error"]) == (1, False, None)
    assert result["equations"] == ["recursion", "ridge"]
    assert result["mistakes"] == ["slope_missing", "ridge_scale"]
    assert [finding["layers"] for finding in result["findings"]] == [[2, 3], [1, 2, 3]]


def test_the_options_reach_diagnose(diagnose):
    code = source("unrolled_looped")
    assert diagnose(code, "--style", "unrolled")[0] == 0
    for option, value, words in [
        ("--first-label", "0", "labels_shifted"),
        ("--loss", "squared", "output_slope_missing"),
        ("--activation", "tanh", "forward pass goes wrong"),
        ("--output", "softmax", "forward pass goes wrong"),
        ("--sizes", "2,3,2", "2-3-2"),
    ]:
        assert words in diagnose(code, "--style", "unrolled", option, value)[1]


def test_a_function_that_raises_exits_1_with_its_line(diagnose):
    status, out, _ = diagnose("def homework(thetas, X, Y, ridge):\n    return X @ X\n")
    assert status == 1
    assert "line 2 of work.py" in out


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("def homewrok(): ...", "no function 'homework'. Did you mean 'homewrok'?"),
        ("homework = 3\ndef other(): ...", "It defines other."),
        ("def homework(:\n", "SyntaxError"),
        ("x = 1\nopen('absent.mat')", "line 2 of work.py"),
        ("raise SystemExit(0)", "could not be imported"),
        ("input('Name? ')", "EOFError"),
    ],
)
def test_a_file_without_a_usable_function_exits_2(diagnose, code, words):
    status, out, err = diagnose(code)
    assert (status, out) == (2, "")
    assert words in err


@pytest.mark.parametrize(
    ("target", "words"),
    [("absent.py:f", "absent.py: No such file"), ("homework.py", "as in homework.py:backprop")],
)
def test_a_missing_file_or_name_exits_2(target, words, capsys):
    assert main(["diagnose", target]) == 2
    assert words in capsys.readouterr().err


def test_a_file_as_people_save_it(diagnose, tmp_path):
    """A byte-order mark, CRLF, a module beside it, a dataclass and a script's main part."""
    (tmp_path / "beside_the_homework.py").write_text(source("thetas_looped"), "utf-8")
    code = (
        "from __future__ import annotations\nimport dataclasses\n"
        "from beside_the_homework import homework\n"
        "@dataclasses.dataclass\nclass Settings:\n    λ: float = 0\n"
        "if __name__ == '__main__':\n    raise RuntimeError\n"
    )
    path_before = list(sys.path)
    assert diagnose(code.replace("\n", "\r\n").encode("utf-8-sig"))[0] == 0
    assert sys.path == path_before
    del sys.modules["beside_the_homework"]


def test_an_edit_of_the_same_length_is_seen_at_once(diagnose):
    right = source("thetas_looped")
    assert diagnose(right)[0] == 0
    assert diagnose(right.replace("d = h - Y[t]\n", "d = Y[t] - h\n"))[0] == 1


def test_the_help_says_that_the_file_is_run(capsys):
    with pytest.raises(SystemExit):
        main(["diagnose", "--help"])
    assert "imports the file, which runs it" in " ".join(capsys.readouterr().out.split())


def test_the_example_is_diagnosed_on_a_console_without_greek():
    command = [sys.executable, "-m", "microbp", "diagnose", f"{EXAMPLE}:backprop"]
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (1, "")
    assert "slope_of_activation" in done.stdout
    assert "delta" in done.stdout
    assert "\\" not in done.stdout
