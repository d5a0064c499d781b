"""Files as people save them, notebooks, and the copy of what lies beside a script."""

import ast
import codecs
import sys

import pytest

import microbp as bp
from microbp.diagnose.submission import scratch
from microbp.diagnose.submission.source import read_source
from tests.diagnose.learner import RIGHT, WRONG, notebook, save

TEXT = "# coding: {}\nname = 'Zoë'\n"


@pytest.mark.parametrize(
    ("coding", "encode"),
    [
        ("utf-8", lambda text: text.encode("utf-8-sig")),
        ("utf-8", lambda text: text.replace("\n", "\r\n").encode()),
        ("utf-8", lambda text: text.replace("\n", "\r").encode()),
        ("utf-8", lambda text: text.replace("\n", "\r\n").encode("utf-16")),
        ("cp1252", lambda text: text.encode("cp1252")),
    ],
)
def test_a_script_reads_the_same_however_it_was_saved(tmp_path, coding, encode):
    text = TEXT.format(coding)
    assert read_source(save(tmp_path / "a.py", encode(text))).text == text


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.py", "\n\n\nname = 'Zoë'".encode("cp1252"), "Save it as UTF-8"),
        ("a.py", "# coding: klingon\n", "klingon"),
        ("a.py", b"PK\3\4\0\0", "not a text file"),
        ("a.ipynb", notebook(RIGHT)[:-9], "damaged"),
        ("a.ipynb", "[1]", "damaged"),
        ("a.ipynb", '{"worksheets": []}', "format 4"),
    ],
)
def test_a_file_without_python_names_the_cause(tmp_path, name, content, words):
    report = bp.diagnose(save(tmp_path / name, content))
    assert (report.ok, report.lines, report.mended) == (False, [], None)
    assert words in report.error


@pytest.mark.parametrize(
    ("cell", "python"),
    [
        ("%matplotlib inline\n!pip install 'numpy\nx = 1", "x = 1"),
        ("pip install numpy", ""),
        ("ls -l", ""),
        ("ls = 1", "ls = 1"),
        ("np.dot?\n?np.dot", ""),
        ("files = !ls", "files = get_ipython().getoutput('ls')"),
        ("\n\n    x = 1\n    y = 2", "x = 1\ny = 2"),
        (">>> x = 1", "x = 1"),
        ("w = %time train(1)", "w = train(1)"),
        ("%prun -q -s time w = train(w)", "w = train(w)"),
        ("%%capture out\n!ls\nfor i in a:\n    %time f(i)", "for i in a:\n    f(i)"),
        ("%run -i layers.py", "from layers import *"),
        ("x = 1\nfrom __future__ import division", "x = 1"),
        ("x = 1\nreturn 2", "raise SyntaxError(\"'return' outside function\")"),
        ("!wget a \\\n  -O b\nx = 1", "x = 1"),
        ("if x:\n    !rm a\ny = 1", "if x:\n    pass\ny = 1"),
        ("%%time\nx = 1", "x = 1"),
        ("for i in a:\n    %time train(i)", "for i in a:\n    train(i)"),
        ("%timeit -n 10 train()", "train()"),
        ("\n%%bash\nx=1", ""),
        ("%ls\nx = (7\n% 3\n!= 2)\ns = '''\n%d\n!'''", "x = 7 % 3 != 2\ns = '\\n%d\\n!'"),
    ],
)
def test_magics_are_skipped_and_no_line_moves(tmp_path, cell, python):
    source = read_source(save(tmp_path / "a.ipynb", codecs.BOM_UTF8 + notebook(cell).encode()))
    assert ast.dump(ast.parse(source.text)) == ast.dump(ast.parse(python))
    assert source.text.count("\n") == cell.count("\n") + 1


def test_a_notebook_s_lines_are_placed_by_cell(tmp_path):
    source = read_source(save(tmp_path / "a.ipynb", notebook("a = 1\nb = 2\n", "", "c = 3\nd = 4")))
    assert source.place(source.text.split("\n").index("d = 4") + 1) == "cell 3, line 2"


def test_a_cell_that_is_no_python_is_passed_over_and_named(tmp_path):
    report = bp.diagnose(save(tmp_path / "a.ipynb", notebook("x = 1\nTask 2: train it", RIGHT)))
    assert report.ok and "cell 1, line 2 with SyntaxError" in report.to_dict()["warnings"][0]


def test_an_exported_notebook_is_placed_by_its_own_lines(tmp_path):
    setup, loop = WRONG.split("for step")
    timed = f"get_ipython().run_cell_magic('time', '', {'for step' + loop!r})\n"
    export = f"!pip install numpy\n{setup}{timed}"
    report = bp.diagnose(save(tmp_path / "a.py", export), mend=False)
    assert (report.parameters, report.places[0]) == (["W1"], ("a.py", 8))


def test_a_notebook_without_ipython_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "IPython.core.inputtransformer2", None)
    assert "microbp[notebooks]" in bp.diagnose(save(tmp_path / "a.ipynb", notebook(RIGHT))).error


def test_what_a_script_names_is_copied_even_past_the_limits(tmp_path, monkeypatch):
    monkeypatch.setattr(scratch, "MOST_BYTES", 5)
    folder = tmp_path / "course" / "work"
    copied = ["small", "named.csv", "deep/joined.csv", "loader.py", "../data/digits.csv"]
    left = ["other.csv", ".git/HEAD", "../unrelated.csv"]
    for name in copied + left:
        save(folder / name, "1" if name in ("small", *left[1:]) else "open('../data/digits.csv')")
    source = "import loader\nopen('named.csv'), open(os.path.join('deep', \"joined.csv\"))"
    home = scratch.copy_surroundings(folder, source, tmp_path / "copy")
    assert [name for name in copied + left if (home / name).exists()] == copied
