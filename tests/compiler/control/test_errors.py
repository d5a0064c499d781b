"""An error on the path that is taken is Python's own. One on another path is nobody's."""

import math
import subprocess
import sys

import numpy as np
import pytest

import microbp as bp

DATA = np.cos(np.arange(3000.0) ** 2)


def walks_off_the_end(x):
    k = 0
    while DATA[k] < x:
        k += 1
    return x * k


def walks_off_the_start(x):
    a, k = np.zeros(5), 0
    while k > -3 * x:
        k -= 1
        a[k] = x
    return a.sum()


def reads_past_a_list(x):
    xs, total = [1.0], 0.0
    for d in DATA:
        if d > 0.9:
            xs.append(d)
        total += xs[int(x)]
    return total


def leaves_the_domain(x):
    total = 0.0
    for d in DATA:
        total += math.sqrt(2 - x + d)
    return total


def divides_by_zero(x):
    total = 0.0
    for k in range(3000):
        if x > 1:
            total += 1 / (k - 2000)
    return total


def raises(x):
    for k, d in enumerate(DATA):
        if d + x > 2.5:
            raise KeyError(f"too large at {k}")
    return x


def asserts(x):
    for d in DATA:
        assert d + x < 2.5, "too large"
    return x


def never_assigns(x):
    for d in DATA:
        if d > x:
            found = d
    return found


@pytest.mark.parametrize(
    ("f", "error"),
    [
        (walks_off_the_end, IndexError),
        (walks_off_the_start, IndexError),
        (reads_past_a_list, IndexError),
        (leaves_the_domain, ValueError),
        (divides_by_zero, ZeroDivisionError),
        (raises, KeyError),
        (asserts, AssertionError),
        (never_assigns, NameError),
    ],
)
def test_an_error_is_raised_where_python_raises_it(compiling, f, error):
    fast = compiling(f)
    for x in 0.5, 0.7:
        assert fast(x) == pytest.approx(f(x))
    compiling.assert_built_once()
    with pytest.raises(error) as plain:
        f(2.0)
    with pytest.raises(type(plain.value)) as compiled:
        fast(2.0)
    assert str(compiled.value) == str(plain.value)
    assert fast(0.6) == pytest.approx(f(0.6))
    assert len(compiling.programs) == 1


def test_an_error_may_be_caught_inside_the_loop(compiling):
    def f(p):
        total = 0.0
        for d in DATA[:40]:
            try:
                total += math.log(d + p[0] + 1.3)
            except ValueError:
                total += p[1]
        return total

    compiling.right(f)


def test_a_loop_that_cannot_be_traced_once_costs_little_and_names_its_line(compiling):
    def f(x):
        for d in DATA[:400]:
            x = sorted([x, d, 0.1])[1] + 0.9 * x * d
        return x * x

    fast = compiling(bp.grad(f))
    line = f.__code__.co_firstlineno + 1
    with pytest.warns(RuntimeWarning, match=f"cannot be traced once(?s:.*)line {line}") as caught:
        found = [fast(x) for x in np.linspace(-9, 9, 6)]
    assert found == pytest.approx(
        [(f(x + 1e-6) - f(x - 1e-6)) / 2e-6 for x in np.linspace(-9, 9, 6)]
    )
    assert (len(compiling.programs), len(caught)) == (0, 1)


def test_a_path_with_many_guards_is_compiled_once_it_has_been_repeated(compiling):
    def f(x, data):
        return sum(sorted([d, 0.1, -0.2])[1] * x for d in iter(data))

    fast, expected = compiling(f), np.clip(DATA[:900], -0.2, 0.1).sum()
    assert [fast(x, DATA[:900]) for x in range(6)] == pytest.approx(np.arange(6) * expected)
    assert len(compiling.programs) == 1
    assert 1 <= compiling.plain_runs <= 3


ENDLESS = """
import signal, threading
import numpy as np
import microbp as bp

def spin(x):
    while x > 0:
        x = x * 0.5 + 1
    return x

def scanned(x):
    return bp.scan(lambda u, _: (np.tanh(u + 0.1), None), x * np.ones(9999), length=10**9)[0].sum()

fast = bp.compile({}, backend={!r}, check=False, threads=1)
threading.Timer(1.5, signal.raise_signal, [signal.SIGINT]).start()
try:
    fast(1.0)
except KeyboardInterrupt:
    print("interrupted")
"""


@pytest.mark.parametrize("name", ["spin", "scanned"])
def test_an_endless_loop_answers_an_interrupt(backend, name, tmp_path):
    (path := tmp_path / "endless.py").write_text(ENDLESS.format(name, backend))
    done = subprocess.run(
        [sys.executable, path], capture_output=True, text=True, timeout=100, check=False
    )
    assert done.stdout == "interrupted\n"
