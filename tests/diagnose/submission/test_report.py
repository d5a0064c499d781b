"""One script in its own process, and the report on it."""

import json
import os
import sys
from html.parser import HTMLParser

import pytest

import microbp as bp
from microbp.diagnose.submission import process
from tests.diagnose.learner import RIGHT, WRONG, WRONG_LINE, notebook, save

MARKUP = "</pre></div><script>alert('$x$ & \x1b[2J')</script>"


@pytest.fixture(scope="module")
def wrong(tmp_path_factory):
    source = WRONG.replace("- hidden)", f"- hidden)  # {MARKUP}").replace("\n", "\r\n")
    path = save(tmp_path_factory.mktemp("work") / "a&b.py", source.encode("utf-8-sig"))
    return path, path.read_bytes(), bp.diagnose(path)


def test_a_wrong_script_gets_its_line_and_a_mend_that_is_right(wrong, tmp_path):
    path, content, report = wrong
    assert (report.ok, report.error, report.parameters) == (False, None, ["W1"])
    assert (report.lines[0], report.mistakes) == (WRONG_LINE, ["slope_of_other_activation"])
    assert f"@@ line {WRONG_LINE} @@\n  -    d_hidden = (d_out @ W2.T)" in str(report)
    assert "\x1b" not in str(report)
    assert json.loads(json.dumps(report.to_dict()))["mended"] == report.mended
    assert (path.read_bytes(), list(path.parent.iterdir())) == (content, [path])
    bp.diagnose(str(save(tmp_path / "mended.py", report.mended))).assert_ok()


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.rows = set(), []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if tag == "div":
            self.rows.append("")

    def handle_data(self, data):
        if self.rows:
            self.rows[-1] += data


def test_the_page_marks_the_backward_lines_and_text_stays_text(wrong, tmp_path):
    wrong[2].save(tmp_path / "report.html")
    for page in map(Page, [(tmp_path / "report.html").read_text("utf-8"), wrong[2]._repr_html_()]):
        assert "script" not in page.tags
        rows = {row.partition(" ")[0]: row for row in page.rows}
        assert rows[str(WRONG_LINE)].endswith(f"{MARKUP}✗ wrong")
        assert rows["11"].endswith("d_out = out - y✓ right")
        assert rows["8"].endswith("np.tanh(X @ W1)")


def test_a_report_is_never_saved_over_the_script_or_into_a_folder(wrong, tmp_path):
    path, content, report = wrong
    os.link(path, tmp_path / "same.html")
    for target, words in [
        (path, "being checked"),
        (tmp_path / "same.html", "being checked"),
        (f"{tmp_path}/new/", "is a folder"),
        (tmp_path / "other.py", "must end in .html"),
        (tmp_path / "absent" / "report.html", "no folder"),
    ]:
        with pytest.raises(ValueError, match=words):
            report.save(target)
    assert path.read_bytes() == content


def test_a_notebook_without_a_mend_gets_a_hint_by_cell(tmp_path):
    setup, loop = WRONG.split("for step")
    cells = "%matplotlib inline\ndisplay(1)", setup, f"%%time\nfor step{loop}"
    report = bp.diagnose(save(tmp_path / "work.ipynb", notebook(*cells)), mend=False)
    assert (report.ok, report.mended) == (False, None)
    assert "cell 3, line 7" in str(report)
    assert "belong together" not in str(report)
    assert "@@" not in str(report) + report._repr_html_()


def test_a_script_finds_its_files_and_spoils_none(tmp_path, capfd):
    work = tmp_path / "course" / "work"
    start = """\
import os, pathlib, shutil, sys
from helper import RATE
assert sys.argv[1:] == [] and sys.stdin.read() == ""
assert open("../data/x.txt").read() != ""
print("δ", os.listdir("results"))
open("../data/x.txt", "w").write("spoiled")
open(__file__, "a").write("# spoiled")
pathlib.Path("results/new.txt").write_text("new")
"""
    files = {
        "work.py": start + RIGHT,
        "helper.py": "RATE = 1",
        "../data/x.txt": "1",
        "results/a": "",
    }
    for name, content in files.items():
        save(work / name, content)
    before = {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}
    bp.diagnose(work / "work.py").assert_ok()
    assert {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")} == before
    assert capfd.readouterr() == ("", "")


def test_no_plot_window_opens(tmp_path):
    pytest.importorskip("matplotlib")
    start = "import matplotlib\nmatplotlib.use('TkAgg')\nimport matplotlib.pyplot as plt\n"
    start += "plt.plot([1])\nplt.show()\nassert plt.get_backend().lower() == 'agg'\n"
    bp.diagnose(save(tmp_path / "work.py", start + RIGHT)).assert_ok()


def test_a_script_that_hangs_is_stopped_with_its_children(tmp_path, monkeypatch):
    psutil = pytest.importorskip("psutil")
    monkeypatch.setattr(process, "_GRACE", 2.0)
    source = f"""\
import subprocess, sys
child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(100)", {str(tmp_path)!r}])
while True:
    try:
        child.wait()
    except BaseException:
        pass
"""
    assert "time limit" in bp.diagnose(save(tmp_path / "work.py", source), timeout=4).error
    children = [
        x for x in psutil.process_iter(["cmdline"]) if str(tmp_path) in (x.info["cmdline"] or ())
    ]
    assert psutil.wait_procs(children, timeout=5)[1] == []


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("print 'hello'", "Python 2"),
        ("for i in xrange(3): pass", "Python 2"),
        ("import os; os._exit(0)", ""),
        pytest.param(
            "X = np.zeros(10**9)",
            "memory",
            marks=pytest.mark.skipif(sys.platform == "darwin", reason="it counts touched pages"),
        ),
    ],
)
def test_a_script_that_cannot_run_has_an_error(tmp_path, source, words):
    report = bp.diagnose(
        save(tmp_path / "work.py", RIGHT.replace("    hidden =", f"    {source}\n    hidden ="))
    )
    assert not report.ok
    assert words in report.error.replace("Memory", "memory")


def test_bad_arguments_are_refused(tmp_path):
    path = save(tmp_path / "work.py", RIGHT)
    with pytest.raises(FileNotFoundError, match=r"absent\.py"):
        bp.diagnose(tmp_path / "absent.py")
    with pytest.raises(IsADirectoryError, match="command"):
        bp.diagnose(tmp_path)
    with pytest.raises(ValueError, match="for a function"):
        bp.diagnose(path, "nielsen")
    with pytest.raises(ValueError, match="timeout"):
        bp.diagnose(path, timeout=0)
