"""`microbp draw`, and the parser of its expression."""

import math
import os
import subprocess
import sys

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from microbp import Value
from microbp.cli import main
from microbp.cli.expression import FUNCTIONS, MAX_DEPTH, MAX_LENGTH, evaluate, variables
from tests.viz.tools import hide_graphviz


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def printed(capsys):
    pairs = (line.split(" = ") for line in capsys.readouterr().out.splitlines()[:-1])
    return {name: float(number) for name, number in pairs}


def test_it_draws_a_neuron_with_its_gradients(tmp_path, capsys):
    assert main(["draw", "sigmoid(w*x + b)", "w=2", "x=-1", "b=0.5", "-o", "neuron.dot"]) == 0
    h = 1 / (1 + math.exp(1.5))
    slope = h * (1 - h)
    expected = {"value": h, "∂/∂w": -slope, "∂/∂x": 2 * slope, "∂/∂b": slope}
    assert printed(capsys) == pytest.approx(expected, rel=1e-5)
    assert f"grad {2 * slope:.4f}" in (tmp_path / "neuron.dot").read_text("utf-8")


@pytest.mark.parametrize(
    ("words", "value", "slope"),
    [
        (["-log(x)", "x=2", "-o", "g.dot"], -math.log(2), -0.5),
        (["-o", "g.dot", " x*x\n", "x = 3"], 9, 6),
        (["x**3", "-o", "g.dot", "x=2"], 8, 12),
        (["x", "x=2", "-o", "g.dot"], 2, 1),
        (["pi * e * x", "x=1", "e=2", "-o", "g.dot"], 2 * math.pi, 2 * math.pi),
        (["max(0, x) + where(x > 1, x*x, 0) + exp(0)", "x=2", "-o", "g.dot"], 7, 5),
        (["x + 1/0 + 9**9**9**9", "x=2", "-o", "g.dot"], math.inf, 1),
        (["x + 1" + "0" * 400, "x=2", "-o", "g.dot"], math.inf, 1),
    ],
)
def test_expressions_as_people_type_them(words, value, slope, capsys):
    assert main(["draw", *words]) == 0
    found = printed(capsys)
    assert (found["value"], found["∂/∂x"]) == pytest.approx((value, slope), rel=1e-5)


def test_a_name_is_matched_as_python_would_match_it():
    assert evaluate("2 * µ + ℓ", variables(["µ=3", "ℓ=1"])).data == 7


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_listed_function_can_be_drawn(name):
    arguments = ["x > 0" if name == "where" else "x", "0.25", "0.75"][: FUNCTIONS[name]]
    assert main(["draw", f"x + {name}({', '.join(arguments)})", "x=0.5", "-o", "g.dot"]) == 0


@pytest.mark.parametrize(
    ("words", "named"),
    [
        (["w*x + bias", "x=1"], "no value is given for w, bias"),
        (["x*2"], "no value is given for x"),
        (["sigmod(x)", "x=1"], "unknown function 'sigmod'. Did you mean sigmoid?"),
        (["np.exp(x)", "x=1"], "unknown function 'np.exp'. Did you mean exp?"),
        (["x^2", "x=1"], "^ is not a power here. Write **"),
        (["2x", "x=1"], "a * for every product"),
        (["exp(x", "x=1"], "never closed"),
        (["exp(x, x)", "x=1"], "exp takes one argument, not 2"),
        (["where(x, 1, 2)", "x=1"], "needs one comparison"),
        (["x % 2", "x=1"], "'x % 2' is not allowed"),
        (["x + 1j", "x=1"], "'1j' is not allowed"),
        (["x.data", "x=1"], "'x.data' is not allowed"),
        (["open('made', 'w')"], "unknown function 'open'"),
        (["1 + 2"], "no variable"),
        ([" "], "empty"),
        (["x", "x=one"], "the value of x is 'one'"),
        (["x", "x=1", "x=2"], "x is given a value twice"),
        (["x", "+", "1", "x=1"], "in quotes"),
        (["x", "x=1", "-o", "graph.jpg"], "must end in .svg, .png, .pdf or .dot"),
        (["x", "x=1", "-o", "absent/graph.dot"], "absent/graph.dot: No such file"),
    ],
)
def test_bad_input_is_named_and_exits_2(words, named, capsys, tmp_path):
    assert main(["draw", *words]) == 2
    assert named in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_without_graphviz_it_says_what_to_install_and_keeps_the_old_file(
    monkeypatch, capsys, tmp_path
):
    hide_graphviz(monkeypatch)
    (tmp_path / "graph.svg").write_text("old")
    assert main(["draw", "x*x", "x=1"]) == 2
    assert "pygraphviz" in capsys.readouterr().err
    assert (tmp_path / "graph.svg").read_text() == "old"


def test_the_limits_are_where_they_are_stated():
    x = {"x": Value(1.0)}
    assert evaluate("x" + "+x" * MAX_DEPTH, x).data == MAX_DEPTH + 1
    assert evaluate("abs(" * MAX_DEPTH + "x" + ")" * MAX_DEPTH, x).data == 1
    assert evaluate("x+" + " " * (MAX_LENGTH - 3) + "x", x).data == 2
    with pytest.raises(ValueError, match=f"limit of {MAX_DEPTH}"):
        evaluate("x" + "+x" * (MAX_DEPTH + 1), x)
    with pytest.raises(ValueError, match=f"limit of {MAX_LENGTH:,}"):
        evaluate("x+" + " " * (MAX_LENGTH - 2) + "x", x)


CAPPED = """
import resource
resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
from microbp.cli import main
for expression in [
    "x+" * 10**7 + "x", "x+" * 4999 + "x", "(" * 4999 + "x" + ")" * 4999, "0" + "-" * 9998 + "x",
    "x**" * 3333 + "x", "exp(" * 1999 + "x" + ")" * 1999, "(-" * 199 + "-" * 9000 + "x" + ")" * 199,
]:
    assert main(["draw", expression, "x=1", "-o", "graph.dot"]) == 2
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")
def test_past_the_limits_it_refuses_under_a_cap_on_memory_and_time():
    environment = {**os.environ, "OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(
        [sys.executable, "-c", CAPPED], capture_output=True, text=True, env=environment
    )
    assert done.returncode == 0, done.stderr
    assert ["past the limit" in line for line in done.stderr.splitlines()] == [True] * 7


PIECES = [
    *"xy012.+-*/()^,<>=[]{}:'\\\n\0 ",
    "**",
    "1e999",
    "exp(",
    "where(",
    "max(",
    "lambda ",
    "if",
]
SOUP = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)
WELL_FORMED = st.recursive(
    st.sampled_from(["x", "y", "0", "-1", "0.5", "1e308", "pi"]),
    lambda inner: st.one_of(
        st.tuples(inner, st.sampled_from(["+", "-", "*", "/", "**"]), inner).map(
            lambda parts: f"({''.join(parts)})"
        ),
        st.tuples(st.sampled_from(list(FUNCTIONS)), st.lists(inner, min_size=1, max_size=3)).map(
            lambda call: f"{call[0]}({', '.join(call[1])})"
        ),
    ),
    max_leaves=6,
)


@settings(max_examples=300)
@given(st.one_of(st.text(), SOUP, WELL_FORMED))
@example("x\ud800")
@example("x + " + "1" * 5000)
def test_any_text_gives_a_result_or_a_clear_error(text):
    try:
        result = evaluate(text, variables(["x=0", "y=-2"]))
    except ValueError as error:
        assert any(word in str(error) for word in ("expression", "function", "takes", "^", "where"))
        assert len(str(error)) < 400
    else:
        result.backward()
        assert isinstance(result.data, float)
