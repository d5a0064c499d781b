"""The command as a whole, in a process of its own, and the plumbing under all its parts."""

import os
import subprocess
import sys

import pytest

import microbp as bp
from microbp._files import write_whole
from microbp.cli import main

COMMAND = [sys.executable, "-m", "microbp"]


def run(*words, **environment):
    return subprocess.run([*COMMAND, *words], capture_output=True, env=os.environ | environment)


def test_version_and_help(capsys):
    assert run("--version").stdout.decode().strip() == f"microbp {bp.__version__}"
    assert main([]) == 2
    assert {"check", "explain", "draw", "diagnose"} <= set(capsys.readouterr().err.split())


def test_a_console_that_cannot_print_delta():
    done = run("check", PYTHONIOENCODING="ascii", NO_COLOR="1")
    assert (done.returncode, done.stderr) == (0, b"")
    assert b"delta(4) = a(4) - y" in done.stdout
    assert b"\x1b" not in done.stdout and b"\\u" not in done.stdout
    for command in ("check", "explain", "draw", "diagnose"):
        assert run(command, "--help", PYTHONIOENCODING="ascii").returncode == 0


def test_a_closed_pipe_gives_no_traceback():
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([*COMMAND, "check"], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert done.stderr == b""


def test_a_write_that_fails_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    path = tmp_path / "old.txt"
    path.write_text("old")
    monkeypatch.setattr(os, "replace", full)
    with pytest.raises(OSError, match=r"No space.*old\.txt"):
        write_whole(path, "new")
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


def test_a_write_keeps_a_link_and_the_files_mode(tmp_path):
    path, link = tmp_path / "old.txt", tmp_path / "link.txt"
    path.touch(mode=0o600)
    link.symlink_to(path)
    write_whole(link, "δ")
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == ("δ".encode(), 0o600)
