"""Homework as it is handed in: whole projects, course templates, and all that is round training."""

import re

import pytest

from microbp.diagnose.script import judge_source, judging, place
from microbp.diagnose.script.run import watch
from tests.diagnose.learner import RIGHT, save

SETUP, LOOP = (RIGHT[: RIGHT.index("for step")], RIGHT[RIGHT.index("for step") :])
SLIP = "(1 - hidden**2)", "hidden * (1 - hidden)"
TRAIN = "import numpy as np\ndef train():\n" + "".join(f"    {x}\n" for x in RIGHT.split("\n")[1:])
LAYER = """\
import numpy as np
class Layer:
    def __init__(self, n, k):
        self.W, self.b = np.random.randn(n, k), np.zeros(k)
    def forward(self, x):
        self.x, self.a = x, np.tanh(x @ self.W + self.b)
        return self.a
    def backward(self, error):
        hidden = self.a
        delta = error * (1 - hidden**2)
        back = delta @ self.W.T
        self.W -= 0.1 * self.x.T @ delta
        self.b -= 0.1 * delta.sum(axis=0)
        return back
"""
USES_LAYER = """
import numpy as np
X, y, layers = np.random.randn(6, 2), np.random.rand(6, 1), [Layer(2, 3), Layer(3, 1)]
for _ in range(50):
    error = layers[1].forward(layers[0].forward(X)) - y
    print(np.mean(error**2))
    layers[0].backward(layers[1].backward(error))
"""
TEMPLATE = """\
import numpy as np
np.random.seed(2)
def forward(X, p):
    hidden = np.tanh(p["W1"] @ X + p["b1"])
    return 1 / (1 + np.exp(-(p["W2"] @ hidden + p["b2"]))), hidden
def backward(X, Y, p, out, hidden):
    m = X.shape[1]
    d2 = out - Y
    d1 = p["W2"].T @ d2 * (1 - hidden**2)
    return {"dW1": d1 @ X.T / m, "db1": d1.sum(axis=1, keepdims=True) / m,
            "dW2": d2 @ hidden.T / m, "db2": d2.sum(axis=1, keepdims=True) / m}
X, Y = np.random.randn(2, 5), np.random.randn(1, 5) > 0
p = {"W1": np.random.randn(4, 2), "b1": np.zeros((4, 1)),
     "W2": np.random.randn(1, 4), "b2": np.zeros((1, 1))}
out, hidden = forward(X, p)
"""
COST = "cost = -np.mean(Y * np.log(out) + (1 - Y) * np.log(1 - out))\n"
SHOWN = "grads = backward(X, Y, p, out, hidden)\nprint(grads['dW1'])\n"
GRID = """\
def predict(a, b):
    return float((np.tanh(np.array([a, b]) @ W1) @ W2)[0])
grid = [[predict(a, b) for a in np.linspace(0, 1, 40)] for b in np.linspace(0, 1, 40)]
"""
PATH = "import os, sys\nsys.path.insert(0, os.path.join(os.path.dirname(__file__), {!r}))\n"


def in_loop(line):
    return RIGHT.replace("    d_out =", f"    {line}\n    d_out =")


def in_function(line):
    return TRAIN.replace("    for step", f"    {line}\n    for step") + "train()\n"


# Each is right, and is wrong with SLIP. The first file is the one that is run.
PROGRAMS = {
    "src layout": {
        "scripts/run.py": "from net.layer import Layer" + USES_LAYER,
        "src/net/__init__.py": "",
        "src/net/layer.py": LAYER,
    },
    "parent folder": {
        "week3/run.py": PATH.format("..") + "from layer import *" + USES_LAYER,
        "layer.py": LAYER,
    },
    "sibling folder": {
        "week3/run.py": PATH.format("../common") + "from layer import Layer" + USES_LAYER,
        "common/layer.py": LAYER,
    },
    "relative import": {
        "pkg/run.py": "from .layer import Layer" + USES_LAYER,
        "pkg/layer.py": LAYER,
        "pkg/__init__.py": "",
    },
    "trains on import": {"run.py": "import work", "work.py": RIGHT},
    "module named like a package": {
        "run.py": "from test import Layer" + USES_LAYER,
        "test.py": LAYER,
    },
    "unused import in a module": {
        "run.py": "from work import train\ntrain()",
        "work.py": "import cv3\n" + TRAIN,
    },
    "unused star import": "from testCases_v2 import *\n" + RIGHT,
    "missing progress bar": "from bars import trange, bar\n"
    + RIGHT.replace("range(1000)", "bar(range(1000))"),
    "missing plots in the loop": "import plotz as plt\n" + in_loop("plt.plot(loss); plt.pause(1)"),
    "Colab's drive": "from google.colab import drive\ndrive.mount('/content/drive')\n" + RIGHT,
    "prompt in a function": in_function("input('Press Enter')"),
    "prompt with a default": RIGHT.replace("1000", "int(input('Steps? ') or 50)"),
    "failing statement": SETUP + "picture = open('cat.png')\nprint(picture.size)\n" + LOOP,
    "failing part of main": in_function("picture = open('cat.png')"),
    "grid before": SETUP + GRID + LOOP,
    "grid in the loop": SETUP
    + GRID.split("grid")[0]
    + in_loop("if step % 100 == 0: " + GRID.split("\n")[2])[len(SETUP) :],
    "type in the loop": in_loop("assert type(hidden) == np.ndarray and type(loss) is np.float64"),
    "type that raises": in_loop(
        "if type(out) is not np.ndarray: raise TypeError('an array, please')"
    ),
    "dtype and float": in_loop("assert out.dtype == np.float64 and isinstance(loss, float)"),
    "handed-out values": SETUP + "assert np.allclose(W1[0, 0], 1.62434536)\n" + LOOP,
    "unittest first": "import unittest\nclass T(unittest.TestCase):\n    def test(self): pass\n"
    "unittest.main(exit=False)\n" + RIGHT,
    "saves in the loop": "import json, pickle\n"
    + in_loop("pickle.dumps(W1); json.dumps(W2.tolist())"),
    "gradients in a dict": TEMPLATE + COST + SHOWN,
    "gradients with no loss": TEMPLATE + SHOWN,
    "gradients only printed": TEMPLATE + COST + "print(backward(X, Y, p, out, hidden))\n",
    "gradients with a numeric check": TEMPLATE
    + COST
    + SHOWN
    + """\
for i in range(4):
    p["W1"][i, 0] += 1e-5
    up = forward(X, p)[0]
    p["W1"][i, 0] -= 1e-5
    print((-np.mean(Y * np.log(up) + (1 - Y) * np.log(1 - up)) - cost) / 1e-5, grads["dW1"][i, 0])
""",
    "a numeric check before training": SETUP
    + """\
def cost():
    return np.sum((np.tanh(X @ W1) @ W2 - y) ** 2) / 2
for index in np.ndindex(W1.shape):
    W1[index] += 1e-5
    up = cost()
    W1[index] -= 2e-5
    print((up - cost()) / 2e-5)
    W1[index] += 1e-5
"""
    + LOOP,
    "two networks in main": "import numpy as np\n"
    + TRAIN.replace("train", "first").replace(SLIP[0], "(1 - hidden * hidden)")
    + TRAIN
    + "def main():\n    first()\n    train()\nmain()",
    "gradients of typed weights": TEMPLATE.replace(
        "np.random.randn(1, 4)", "np.array([[0.1, -0.4, 0.3, 0.9]])"
    ).replace(
        "np.random.randn(4, 2)", "np.array([[0.1, 0.2], [0.3, -0.5], [0.7, 0.4], [-0.6, 0.8]])"
    )
    + COST
    + SHOWN,
    "weights from a file": "import numpy as np\nnp.save('w.npy', np.random.randn(2, 3))\n"
    + RIGHT.replace("np.random.randn(2, 3)", "np.load('w.npy')"),
    "zero weights": RIGHT.replace(
        "np.random.randn(2, 3), np.random.randn(3, 1)", "np.zeros((2, 3)), np.zeros((3, 1))"
    ),
    "saturated units": RIGHT.replace("np.random.randn(2, 3)", "900 * np.random.rand(2, 3)"),
    "absolute error shown": RIGHT.replace("np.sum((out - y) ** 2) / 2", "np.mean(np.abs(out - y))"),
    "a warm-up exercise first": "import numpy as np\nv = np.random.randn(2)\nfor _ in range(300):\n"
    "    v -= 0.1 * np.eye(2) @ (np.eye(2) @ v - np.array([1.0, 2.0]))\n" + RIGHT,
}


def judged(tmp_path, monkeypatch, files, change=("", "")):
    files = {"run.py": files} if isinstance(files, str) else files
    paths = [save(tmp_path / name, source.replace(*change)) for name, source in files.items()]
    monkeypatch.chdir(paths[0].parent)
    return judge_source(paths[0].read_text(), str(paths[0]))


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_right_program_is_right_and_its_slip_is_found_in_its_file(name, tmp_path, monkeypatch):
    monkeypatch.setattr(watch, "_PATIENCE", 3000)  # so that a smaller grid will do
    verdict = judged(tmp_path / "right", monkeypatch, PROGRAMS[name])
    assert (verdict.ok, verdict.error) == (True, None)
    verdict = judged(tmp_path / "wrong", monkeypatch, PROGRAMS[name], SLIP)
    assert verdict.wrong, verdict.error
    file, line = place(verdict.files, verdict.lines[0])
    assert SLIP[1] in verdict.files[file].split("\n")[line - 1]
    assert [*verdict.mends] == [file]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("d_out = out - y", "d_out = np.sign(out - y)"),  # an absolute error that it never computes
        ("d_out = out - y", "d_out = np.clip(out - y, -1, 1)"),
        ("d_out = out - y", "d_out = y - out"),
        ("** 2) / 2", "** 2) / 2 + 0.1 * np.sum(W1**2)"),
        ("np.sum((out - y) ** 2) / 2", "np.sum((out - y) ** 2) / 2 + np.sum(hidden**2)"),
    ],
)
def test_a_script_is_held_to_the_whole_of_its_own_loss(old, new):
    assert judge_source(RIGHT.replace(old, new), "run.py", mend=False).wrong


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (
            RIGHT.replace(
                "np.random.randn(2, 3), np.random.randn(3, 1)", "np.zeros((2, 3)), np.zeros((3, 1))"
            ),
            "start equal",
        ),
        (RIGHT.replace("0.05", "5.0"), "diverges"),
        (RIGHT + "print(acuracy)\n", "NameError"),
        (in_loop("if step == 900: print('step ' + step)"), "TypeError"),
    ],
)
def test_a_right_gradient_is_not_all(source, words, monkeypatch):
    monkeypatch.setattr(judging, "TO_THE_END", 20)
    verdict = judge_source(source, "run.py")
    assert verdict.ok and words in " ".join([*verdict.warnings, verdict.crash or ""])


@pytest.mark.parametrize(
    ("start", "words"),
    [
        ("y = np.loadtxt('data/labels.csv')", "labels.csv.*--with"),
        ("import pandas as pd; y = pd.read_csv('labels.csv').values", "labels.csv.*--with"),
        ("import sys; y = y * float(sys.argv[1])", "after `--`"),
        ("y = y * float(input('Scale? '))", "pipe the answers"),
        ("from course_data import load; y = load()", "course_data"),
    ],
)
def test_what_is_missing_is_named(start, words):
    source = (
        (SETUP + start + "\n" + LOOP)
        .replace("y = np.array", "z = np.array")
        .replace("y * f", "z * f")
    )
    assert re.search(words, judge_source(source, "run.py").error)


@pytest.mark.parametrize("new", ["X @ d_hidden", "X.T @ d_hiden"])
def test_half_a_step_is_not_judged(new):
    verdict = judge_source(RIGHT.replace("X.T @ d_hidden", new), "run.py")
    assert not verdict.ok and "stopped at line 14" in verdict.error


def test_a_first_step_is_judged_although_showing_it_fails():
    assert judge_source(RIGHT + "    print('loss: ' + loss)\n", "run.py").ok
