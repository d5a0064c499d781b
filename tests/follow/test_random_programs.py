"""Seeded programs that view and change arrays agree with plain NumPy and with its differences."""

import random

import numpy as np
import pytest

import microbp as bp
from tests.follow.tools import differences, imported

POINT = np.linspace(0.3, 1.4, 12) * np.tile([1, -1, 1], 4)
STARTS = ["np.zeros((3, 4))", "np.ones((4, 3), order='F')", "x * 1", "x", "x[0] * np.arange(6.0)"]
STARTS += ["np.sin(x.reshape(3, 4).T)", "np.arange(12.0) / 9", "np.array([[x[1], 1], x[2:4]])"]
VIEWS = ["{a}.T", "{a}[::-1]", "{a}[1:]", "{a}[..., ::2]", "{a}[0, ...]", "{a}[None]", "{a}"]
VIEWS += ["{a}.reshape(-1)", "{a}.ravel()", "{a}.ravel('K')", "{a}.reshape(2, -1, order='F')"]
VIEWS += ["np.flip({a}, -1)", "np.swapaxes({a}, 0, -1)", "np.asarray({a})", "np.squeeze({a})"]
VIEWS += ["np.split({a}, 2)[1]", "np.atleast_2d({a})", "np.ascontiguousarray({a})", "{a}.real"]
COPIES = ["{a}.copy()", "np.array({a})", "{a}[[0, 0, -1]]", "{a}.flatten()", "np.tile({a}, 2)"]
COPIES += ["np.roll({a}, 1)", "np.triu({a})", "np.sin({a})", "{a} * {b}", "np.append({a}, {s})"]
WRITES = ["{a}[...] = {b}", "{a}[{k}] = {s}", "{a}[{k}] += {s}", "{a} *= np.cos({b})", "{a} -= {s}"]
WRITES += ["{a}[1:] = {a}[:-1]", "{a}[{a} > 0.537] = {s}", "{a}.flat[{k}] = {s}", "{a}.fill({s})"]
WRITES += ["np.add({b}, {s}, out={a})", "np.add.at({a}, [0, {k}, 0], {s})", "{a}[{k}] = 0.25"]
WRITES += ["{a}[[0, -1]] = {a}[[-1, 0]]", "{a} += {a}.T", "{a}[::2] /= 2 + np.sin({s})"]


def write_program(seed):
    """Draw statements, and keep those that plain NumPy accepts."""
    draw = random.Random(seed)
    lines, names, scope = [], [], {"np": np, "x": POINT.copy()}
    while len(lines) < 22:
        name = f"a{len(names)}"
        kinds = draw.choice([VIEWS, VIEWS, COPIES, WRITES, WRITES]) if names[2:] else STARTS
        a, b, c = (draw.choice(names or ["x"]) for _ in range(3))
        s = draw.choice([f"np.sin(x[{draw.randrange(12)}])", f"np.tanh({c}.mean())"])
        line = draw.choice(kinds).format(a=a, b=b, s=s, k=draw.choice([0, 1, -1]))
        line = line if kinds is WRITES else f"{name} = {line}"
        try:
            exec(line, scope)  # noqa: S102
        except (ValueError, IndexError, TypeError):
            continue
        if kinds is not WRITES:
            if not isinstance(scope[name], np.ndarray) or not 0 < scope[name].size < 60:
                continue
            names.append(name)
        lines.append(line)
    lines.append(f"return np.concatenate([np.ravel(a) for a in ({', '.join(names)})])")
    return "import numpy as np\n\ndef f(x):\n" + "".join(f"    {line}\n" for line in lines)


@pytest.mark.parametrize("seed", range(120))
def test_a_random_program(seed, tmp_path):
    f = imported(tmp_path, write_program(seed)).f
    x = POINT.copy()
    np.testing.assert_allclose(bp.vjp(f, x)[0], f(x.copy()), atol=1e-12)
    np.testing.assert_allclose(bp.jacobian(f)(x), differences(f, x), atol=1e-6)
    np.testing.assert_array_equal(x, POINT)


@pytest.mark.filterwarnings("ignore:.*memory order")
@pytest.mark.filterwarnings("error:(?!.*memory order).*runs uncompiled")
@pytest.mark.parametrize("seed", range(120, 150))
def test_a_random_program_compiled_and_at_second_order(seed, tmp_path):
    f = imported(tmp_path, write_program(seed)).f
    gradient = bp.grad(lambda x: np.sum(f(x) ** 2))
    fast = bp.compile(gradient, backend="python")
    for x in (POINT, POINT * 1.1):
        expected = differences(lambda x: np.sum(f(x) ** 2), x)
        np.testing.assert_allclose(fast(x), expected, atol=1e-6, rtol=1e-6)
    np.testing.assert_allclose(bp.jacobian(gradient)(x), differences(gradient, x), atol=1e-5)
