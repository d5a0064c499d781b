"""What only native code has: lanes, its own exp and log, rolled loops, and memory to free."""

import gc
import math

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import microbp as bp

llvm = pytest.importorskip("llvmlite.binding")

from microbp.compiler.backends.llvm import jit  # noqa: E402
from microbp.compiler.backends.llvm.scalars import driver, loops  # noqa: E402

pytestmark = pytest.mark.filterwarnings("error:.*runs uncompiled")
rng = np.random.default_rng(0)
SIZES = np.concatenate(
    [
        2.0 ** rng.uniform(-1074, 1023.9, 300),
        2.0 ** rng.uniform(-60, 10, 300),
        rng.uniform(0, 2, 400),
        rng.uniform(700, 746, 100),
        np.pi / 2 * rng.integers(1, 600_000, 100),
        1 + 2.0 ** rng.uniform(-53, -1, 50),
        1 - 2.0 ** rng.uniform(-53, -1, 50),
        [5e-324, 2.2250738585072014e-308, 1.7976931348623157e308, 709.782712893384, 745.13],
    ]
)
EXACT = {
    "exp": (mpmath.exp, -math.inf),
    "log": (mpmath.log, 0),
    "log1p": (mpmath.log1p, -1),
    "tanh": (mpmath.tanh, -math.inf),
    "sin": (mpmath.sin, -math.inf),
    "cos": (mpmath.cos, -math.inf),
    "sigmoid": (lambda x: 1 / (1 + mpmath.exp(-x)), -math.inf),
    "softplus": (lambda x: mpmath.log1p(mpmath.exp(x)), -math.inf),
}
inf, nan = math.inf, math.nan
AT_THE_ENDS = {  # at −∞, −2, −1, −0, ∞ and NaN; None where nothing is special
    "exp": [0, None, None, 1, inf, nan],
    "log": [nan, nan, nan, -inf, inf, nan],
    "log1p": [nan, nan, -inf, -0.0, inf, nan],
    "tanh": [-1, None, None, -0.0, 1, nan],
    "sin": [nan, None, None, -0.0, nan, nan],
    "cos": [nan, None, None, 1, nan, nan],
    "sigmoid": [0, None, None, 0.5, 1, nan],
    "softplus": [0, None, None, None, inf, nan],
}


@pytest.fixture(params=[2, 4, 8])
def lanes(request, monkeypatch):
    monkeypatch.setattr(jit, "host_lanes", lambda: request.param)
    return request.param


@pytest.mark.parametrize("name", EXACT)
def test_vector_functions_are_within_4_ulp(name):
    exact, lowest = EXACT[name]
    points = np.concatenate([SIZES, -SIZES])
    points = points[points > lowest]
    found = bp.compile(getattr(bp, name), backend="native", rows=(0,))(points)
    with mpmath.workprec(120):
        for x, h in zip(points.tolist(), found.tolist(), strict=True):
            truth = exact(mpmath.mpf(x))
            if math.isinf(float(truth)):
                assert h == float(truth)
            else:
                assert abs(h - truth) <= 4 * math.ulp(float(truth)), x


@pytest.mark.parametrize("name", EXACT)
def test_vector_functions_at_the_ends(name, lanes):
    found = bp.compile(getattr(bp, name), backend="native", rows=(0,))(
        [-inf, -2, -1, -0.0, inf, nan]
    )
    for h, expected in zip(found.tolist(), AT_THE_ENDS[name], strict=True):
        assert expected is None or repr(h) == repr(float(expected))


def every_kind_of_instruction(w, x):
    z = w @ x
    return bp.softplus(z) + np.tanh(z) * np.sin(z) + np.log(bp.sigmoid(z)) + np.sqrt(bp.relu(z))


def test_each_width_gives_the_tensor_routes_answer(lanes):
    w, X = rng.normal(size=3), rng.normal(size=(13, 3))
    gradient = bp.grad(every_kind_of_instruction)
    each = np.array([gradient(w, x) for x in X])
    assert_allclose(bp.compile(gradient, backend="native", rows=(1,))(w, X), each, rtol=1e-11)
    total = bp.compile(gradient, backend="native", rows=(1,), reduce="sum")(w, X)
    assert_allclose(total, each.sum(0), rtol=1e-11)


@pytest.mark.parametrize("width", [1, 3, 8, 9])
def test_rows_of_any_width_reach_their_lanes(width, lanes):
    fast = bp.compile(lambda x: 2 * x, backend="native", rows=(0,))
    for count in (1, lanes, 4 * lanes + 1, 9 * lanes - 1):
        X = rng.normal(size=(count, width))
        assert_array_equal(fast(X), 2 * X)


@pytest.mark.parametrize("width", [2, 9, 1000])
def test_empty_lanes_add_nothing_to_a_sum(width, lanes):
    def terms(s, x):
        return x, s * x, x * x, 3 / x, s + 0 * x, s

    fast = bp.compile(terms, backend="native", rows=(1,), reduce="sum")
    for s in (2.0, np.inf):
        for count in (1, lanes + 1, 4 * lanes - 1):
            X = rng.uniform(1, 2, (count, width))
            expected = zip(*(terms(s, x) for x in X), strict=True)
            for found, each in zip(fast(s, X), expected, strict=True):
                assert_allclose(found, np.sum(each, axis=0), rtol=1e-13)


def test_the_ir_has_no_fast_math_and_compiles_for_aarch64(lanes, monkeypatch):
    texts, parse = [], llvm.parse_assembly
    monkeypatch.setattr(
        llvm, "parse_assembly", lambda text, *a: texts.append(text) or parse(text, *a)
    )
    gradient = bp.grad(every_kind_of_instruction)
    bp.compile(gradient, backend="native", rows=(1,), reduce="sum")(np.ones(3), np.ones((2, 3)))
    assert f"<{lanes} x double>" in texts[0]
    assert not {"fast", "nnan", "ninf", "nsz", "reassoc", "arcp", "afn"} & set(texts[0].split())
    if llvm.llvm_version_info[0] == 20:
        pytest.skip("LLVM 20 is not used for AArch64, where it can abort")
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    machine = llvm.Target.from_triple("aarch64-unknown-linux-gnu").create_target_machine()
    assert ".2d" in machine.emit_assembly(parse(texts[0], jit._new_context()))  # on two doubles


def test_an_llvm_that_can_abort_is_not_used(monkeypatch):
    monkeypatch.setattr(llvm, "llvm_version_info", (20, 1, 8))
    monkeypatch.setattr(llvm, "get_process_triple", lambda: "aarch64-unknown-linux-gnu")
    with pytest.raises(ImportError, match="too old"):
        bp.compile(np.exp, backend="native")


def test_native_code_is_freed_with_its_function(monkeypatch):
    engines, create = [], llvm.create_mcjit_compiler
    monkeypatch.setattr(
        llvm, "create_mcjit_compiler", lambda *a: engines.append(create(*a)) or engines[-1]
    )
    fast = bp.compile(bp.exp, backend="native")
    assert fast(0.0) == 1
    gc.collect()
    assert not engines[0].closed
    del fast
    assert engines[0].closed


@given(st.lists(st.tuples(st.text("abc", min_size=1, max_size=40), st.integers(1, 30)), max_size=5))
def test_stretches_cover_a_text_exactly(runs):
    text = "".join(body * repeats for body, repeats in runs)
    found = loops.stretches(text)
    assert (
        "".join(text[start : start + period] * repeats for start, period, repeats in found) == text
    )


def test_a_loop_is_rolled_up_again(monkeypatch):
    plans, make = [], driver.Plan
    monkeypatch.setattr(driver, "Plan", lambda *a: plans.append(make(*a)) or plans[-1])

    def f(x):
        for k in iter(range(3000)):  # an iterator is always unrolled
            x = x * 0.5 + k
        return x

    assert_array_equal(bp.compile(f, backend="native", rows=0)([1.0]), f(1.0))
    assert plans[0].written < 1000  # of 6,000
