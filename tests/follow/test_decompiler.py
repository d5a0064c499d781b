"""A function with no source is followed from its bytecode, and means what it means with one."""

import contextlib
import math
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

import microbp as bp

X = np.array([0.3, -0.5, 1.2])
BODIES = {
    "loops": """
    total = 0.0
    for k, v in enumerate(x):
        if v < 0:
            continue
        while total < 2:
            total += math.exp(v) * (k + 1)
        else:
            total = total * float(v)
    return total
""",
    "arrays": """
    out = np.zeros(4)
    out[1:] = x
    view = out[::2]
    view *= x[0]
    first, *rest = out
    return first + sum(float(v) ** 2 for v in rest) + out[-1:][0]
""",
    "closures": """
    total = 1.0
    def add(v, scale=2.0, *, power=2):
        nonlocal total
        total += scale * math.sin(v) ** power
    [add(v, power=3) for v in x if -1 < v < 1]
    return total * (lambda *a, **k: a[0] * k["b"])(*x[:1], **{"b": x[2]})
""",
    "errors": """
    try:
        y = math.log(x[1])
    except ValueError:
        y = math.sqrt(x[0])
    finally:
        z = x[2]
    with contextlib.suppress(KeyError):
        y = {}[0]
    return y * z
""",
    "generators": """
    def pairs():
        for v in x:
            yield v, float(v) or 1.0
    table = {k: a * b for k, (a, b) in enumerate(pairs())}
    return table[0] * table[2] if not table[1] < 0 and 2 in table else 0.0
""",
}


@pytest.mark.parametrize("name", BODIES)
def test_against_differences(name, route):
    names = {"math": math, "np": np, "contextlib": contextlib}
    exec(f"def f(x):{BODIES[name]}", names)  # noqa: S102
    f = names["f"]
    value, gradient = route(bp.value_and_grad(f, check=False))(X)
    assert_allclose(value, f(X))
    assert_allclose(gradient, [(f(X + h) - f(X - h)) / 2e-6 for h in 1e-6 * np.eye(3)], 1e-6, 1e-8)


def test_a_function_under_a_cell_magic():
    pytest.importorskip("IPython")
    cell = "%%time\ndef f(x):\n    class Box:\n        size = math.exp(x)\n    return Box.size"
    program = f"""
from IPython import InteractiveShell
from traitlets.config import Config
shell = InteractiveShell.instance(config=Config(HistoryManager={{"enabled": False}}))
for cell in ["import math, microbp as bp", {cell!r}, "print('slope', bp.grad(f)(0.0))"]:
    shell.run_cell(cell, store_history=True).raise_error()
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "slope 1.0" in done.stdout, done.stdout + done.stderr
