"""Each run starts afresh, on systems that cannot fork too."""

import os
import signal

import numpy as np

from microbp.diagnose.script import judge_source
from tests.diagnose.learner import WRONG, WRONG_LINE


def test_without_fork_no_run_sees_an_earlier_one(monkeypatch):
    monkeypatch.delattr(os, "fork", raising=False)
    start = "import numpy as np; np.runs = getattr(np, 'runs', 0) + 1; np.runs > 1 and exit()"
    verdict = judge_source(WRONG.replace("import numpy as np", start), "work.py", seconds=300)
    assert verdict.lines[0] == WRONG_LINE and verdict.mends
    assert not hasattr(np, "runs")


def test_without_an_interval_timer_a_run_is_still_stopped(monkeypatch):
    monkeypatch.delattr(signal, "setitimer", raising=False)
    assert "did not finish" in judge_source("while True: pass", "work.py", seconds=0.5).error
