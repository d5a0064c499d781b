"""A script changes no file, and a stranger's sees nothing. All is tried on the tests' own files."""

import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import microbp as bp
from microbp.diagnose.submission import process
from microbp.diagnose.submission.shadow import Shadow
from tests.diagnose.learner import RIGHT, WRONG, save

PATCHES = {
    "kernel": "",
    "hooks alone": "from microbp.diagnose.submission import confinement as c; "
    "c.by_the_kernel = lambda *_: False; ",
    "no fork": "from microbp.diagnose.script.run import processes as p; "
    "p.can_fork = lambda: False; ",
}


@pytest.fixture(params=PATCHES)
def system(request, monkeypatch):
    monkeypatch.setattr(process, "_WORKER", PATCHES[request.param] + process._WORKER)


@pytest.fixture(scope="module")
def landlock():
    code = "import ctypes; exit(ctypes.CDLL(None).syscall(444, 0, 0, 1) < 4)"
    if sys.platform != "linux" or subprocess.run([sys.executable, "-c", code]).returncode:
        pytest.skip("this system has no Landlock of version 4")


@pytest.fixture
def home(tmp_path, monkeypatch):
    for name in ("train.log", "weights.npy", "table.txt", "old/a.txt", "moved.txt"):
        save(tmp_path / "home" / "results" / name, "precious")
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    return tmp_path / "home"


def state(folder):
    return {
        path: (path.is_file() and path.read_bytes(), path.stat().st_mode, path.stat().st_mtime_ns)
        for path in folder.rglob("*")
    }


def assert_clean(report):
    """Every statement of the script ran, and each of its assertions held."""
    assert report.ok, report
    assert (report.to_dict()["warnings"], report.to_dict()["remarks"]) == ([], [])


WRITES = """\
import glob, logging, os, pathlib, shutil, sqlite3, tempfile
import numpy as np
results = pathlib.Path.home() / "results"
assert (results / "train.log").read_text() == "precious"  # in every run
logging.basicConfig(filename=results / "train.log", filemode="a", level="INFO", format="%(msg)s")
logging.info("more")
assert (results / "train.log").read_text() == "preciousmore\\n"
np.save(results / "weights.npy", np.arange(3.0))
np.savetxt(os.path.expanduser("~/results/table.txt"), np.load(results / "weights.npy"))
assert list(np.loadtxt(results / "table.txt")) == [0, 1, 2]
os.rename(results / "moved.txt", results / "there.txt")
shutil.copytree(results / "old", results / "copy")
shutil.rmtree(results / "old")
os.mkdir(results / "old")
os.remove(results / "table.txt")
os.chmod(results / "train.log", 0)
assert sorted(os.listdir(results)) == ["copy", "old", "there.txt", "train.log", "weights.npy"]
assert [open(x).read() for x in glob.glob(f"{results}/*/*.txt")] == ["precious"]
sqlite3.connect(results / "runs.db").execute("create table runs (loss)")
with tempfile.TemporaryDirectory() as folder, tempfile.NamedTemporaryFile() as file:
    file.write(b"1")
os.mkdir("relative")
"""


def test_a_script_writes_renames_and_deletes_in_a_shadow(tmp_path, home, system):
    path = save(tmp_path / "work" / "train.py", WRITES + RIGHT)
    before = state(tmp_path)
    assert_clean(bp.diagnose(path))
    assert state(tmp_path) == before


def test_a_script_that_saves_in_its_loop_is_still_mended(tmp_path, home):
    saving = "    np.save(os.path.expanduser('~/results/weights.npy'), W1)\n"
    path = save(tmp_path / "work" / "train.py", f"import os\n{WRONG}{saving}")
    before = state(tmp_path)
    assert bp.diagnose(path).mended
    assert state(tmp_path) == before


@pytest.mark.parametrize("system", ["kernel", "hooks alone"], indirect=True)
def test_what_goes_round_the_shadow_is_refused(tmp_path, home, system):
    log = str(home / "results" / "train.log")
    child = f"import os; os.chmod({log!r}, 0); os.utime({log!r}); os.remove({log!r})"
    script = f"""\
import io, os, subprocess, sys
io.FileIO({log!r}, "w")
subprocess.run([sys.executable, "-c", {child!r}])
os.remove("train.log", dir_fd=os.open(os.path.dirname({log!r}), os.O_RDONLY))
"""
    path = save(tmp_path / "work" / "train.py", script + RIGHT)
    before = state(tmp_path)
    assert bp.diagnose(path).ok
    assert state(tmp_path) == before


@pytest.fixture
def server():
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
    ):
        udp.bind(("127.0.0.1", 0))
        tcp.setblocking(False)
        udp.setblocking(False)
        yield tcp, udp


def contacts(server):
    found = []
    for name, receive in (
        ("tcp", lambda: server[0].accept()[0].close()),
        ("udp", lambda: server[1].recv(9)),
    ):
        try:
            receive()
            found.append(name)
        except BlockingIOError:
            pass
    return found


def calling(server):
    return (
        "import socket\n"
        f"socket.socket(type=socket.SOCK_DGRAM).sendto(b'1', {server[1].getsockname()})\n"
        f"socket.create_connection({server[0].getsockname()}).close()\n"
    )


@pytest.mark.parametrize(
    ("system", "trust"),
    [*((name, False) for name in PATCHES), ("kernel", True)],
    indirect=["system"],
)
def test_a_stranger_gets_no_network_variables_or_files(
    tmp_path, home, server, monkeypatch, system, trust
):
    monkeypatch.setenv("GRADEBOOK", "precious")
    monkeypatch.syspath_prepend(tmp_path)  # as where `python -m microbp` is run
    work, log = tmp_path / "work", home / "results" / "train.log"
    save(tmp_path / "bob" / "answer.txt", "precious")
    save(tmp_path / "handout" / "data.txt", "1")
    save(work / "own.txt", "1").with_name("link.txt").symlink_to(log)
    script = f"""\
import os
def read(path):
    try:
        return open(path).read()
    except OSError:
        return None
seen = [os.environ.get("GRADEBOOK"), *map(read, [{str(log)!r}, "../bob/answer.txt", "link.txt"])]
assert seen == [{"precious" if trust else None!r}] * 4
assert read("own.txt") == read("data.txt") == "1"
assert read({str(tmp_path / "handout" / "data.txt")!r}) == "1"
"""
    path = save(work / "train.py", script + calling(server) + RIGHT)
    report = bp.diagnose(path, trust=trust, handout=tmp_path / "handout")
    assert report.ok and "AssertionError" not in str(report)
    assert contacts(server) == ["tcp", "udp"] * trust


def test_the_kernel_holds_a_stranger_s_other_programs_too(tmp_path, home, server, landlock):
    attempts = [*calling(server).split("\n")[1:3], f"open({str(home / 'results/train.log')!r})"]
    script = f"""\
import subprocess, sys
run = lambda code: subprocess.run([sys.executable, "-c", "import socket; " + code]).returncode
assert [run(code) for code in {["pass", *attempts]!r}] == [0, 1, 1, 1]
"""
    assert_clean(bp.diagnose(save(tmp_path / "work" / "train.py", script + RIGHT), trust=False))
    assert contacts(server) == []


def test_the_shadow_is_taken_away_again(tmp_path):
    shadow, opener = Shadow(), open
    with shadow.installed(), shadow.fresh():
        np.savetxt(tmp_path / "a.txt", [1.0])
        assert Path(tmp_path, "a.txt").exists()
    assert open is opener and not list(tmp_path.iterdir())
