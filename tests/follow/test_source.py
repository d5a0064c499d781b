"""Where a function's source comes from, and what happens without it."""

import io
import linecache
import math
import pdb
import sys

import numpy as np
import pytest

import microbp as bp
from tests.follow.tools import imported

SOURCE = "import math\n\ndef f(x):\n    return math.exp(2 * x)  # π\n"


@pytest.mark.parametrize(
    "text",
    [
        b"\xef\xbb\xbf" + SOURCE.replace("\n", "\r\n").encode(),
        b"# coding: latin-1\n" + SOURCE.replace("π", "é").encode("latin-1"),
        SOURCE.replace("    ", "\t").replace("\n\n", "\n\f\n").rstrip(),
        "import math\nif True:\n    f, g = (lambda x: math.exp(2 * x)), (lambda x: math.exp(x))\n",
        "import math\ng, f = lambda x: math.exp(x), lambda x: math.exp(2 * x)\n",
        'import math\ndef f(x):\n    """a\ndef g():\nb"""\n    return math.exp(\n2 * x)\n',
        "from __future__ import annotations\n" + SOURCE.replace("f(x)", "f(x: Nothing[1]) -> a.b"),
        "import math\ndef make(k):\n    class A:\n        def __call__(self, x, *, m=1):\n"
        "            nonlocal k\n            return math.exp(k * m * x)\n"
        "    return A()\nf = make(2)",
    ],
)
def test_files_as_people_write_them(text, tmp_path):
    assert bp.grad(imported(tmp_path, text).f)(0.0) == 2


def test_a_function_that_was_edited_after_its_import_is_not_replaced(tmp_path):
    f = imported(tmp_path, "def f(x):\n    return 2 * x\n").f
    g = imported(tmp_path, SOURCE, "other").f
    (tmp_path / "program.py").write_text("def f(x):\n    return 3 * x\n")
    (tmp_path / "other.py").write_text(SOURCE.replace("2", "3"))
    assert bp.grad(f)(1.0) == 2
    assert bp.grad(g)(0.0) == 2


def test_a_function_that_has_only_moved_is_found(tmp_path):
    f = imported(tmp_path, SOURCE).f
    (tmp_path / "program.py").write_text("import os\nimport sys\n" + SOURCE)
    assert bp.grad(f)(0.0) == 2


def test_a_module_that_was_reloaded_is_followed_anew(tmp_path):
    assert bp.grad(imported(tmp_path, SOURCE).f)(0.0) == 2
    assert bp.grad(imported(tmp_path, SOURCE.replace("2", "2.5")).f)(0.0) == 2.5


def test_a_notebook_cell():
    shell = pytest.importorskip("IPython.core.interactiveshell").InteractiveShell
    main, cells = sys.modules["__main__"], shell.instance()
    try:
        cells.run_cell("import math, numpy as np\n%precision 3")
        cells.run_cell(
            "%precision\ndef f(x):\n  a = np.zeros(1)\n  a[0] = math.sin(x)\n  return a[0]"
        )
        assert bp.grad(cells.user_ns["f"])(0.0) == 1
    finally:
        shell.clear_instance()
        sys.modules["__main__"] = main


def without_source(text, **names):
    scope = {"np": np, "bp": bp, "math": math, **names}
    exec(compile(text, "<stdin>", "exec"), scope)  # noqa: S102
    assert not linecache.getlines("<stdin>")
    return scope["f"]


def test_without_source_nodes_and_numpy_still_work():
    f = without_source(
        "def f(x):\n"
        "    y = z = np.sin(x) * x[0]\n"
        "    y += bp.exp(x)\n"
        "    return np.stack([z, bp.Tensor(x)]).sum() + np.array([x[0], x[1]]).sum()\n"
    )
    np.testing.assert_allclose(bp.grad(f)(np.zeros(2)), [3, 3])
    np.testing.assert_allclose(bp.compile(bp.grad(f))(np.zeros(2)), [3, 3])


def test_without_source_a_filled_array_is_read():
    kept = np.zeros(1)
    given = without_source("f = lambda a: 3 * a[0]")
    hidden = without_source("f = lambda a: 3 * kept[0]", kept=kept)

    def f(x, helper):
        kept[0] = x
        return helper(kept)

    assert bp.grad(f)(1.0, given) == 3
    assert bp.grad(f)(1.0, hidden) == 3


def test_pdb_stops_in_the_users_frame():
    shown = io.StringIO()
    debugger = pdb.Pdb(stdin=io.StringIO("next\np sorted(locals()), a\ncontinue\n"), stdout=shown)
    debugger.use_rawinput, debugger.nosigint = False, True

    def f(x):
        a = np.zeros(2)
        debugger.set_trace()
        a[0] = 2 * x
        a[1] = 2 * x
        return a[0]

    before = sys.gettrace()
    try:
        assert bp.grad(f)(1.5) == 2
    finally:
        sys.settrace(before)
    assert "['a', 'debugger', 'x'], array([" in shown.getvalue()
    assert "-> a[0] = 2 * x" in shown.getvalue()
