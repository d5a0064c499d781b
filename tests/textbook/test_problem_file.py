"""Reading problem files: as people save them, as they mistype them, and past the limits."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_iris

from microbp.textbook import Network, file
from microbp.textbook import problem as problem_module
from microbp.textbook.digits import allowances
from microbp.textbook.problem import default_problem, read_problem

FIELDS = {
    "format": 1,
    "thetas": [[[1.0, -2.0], [0.5, 3.0]], [[0.0, 1.0, -1.0]]],
    "activation": "tanh",
    "output": "sigmoid",
    "X": [[1.0], [2.0]],
    "Y": [0.0, 1.0],
    "ridge": 2.0,
    "loss": "deviance",
    "gradients": [[[0.25, 0.125], [0.5, 1.5]], [[0.75, 0.75, 0.75]]],
}
CLEAN = json.dumps(FIELDS, indent=1)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("files") / "problem.json"

    def read(content):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_problem(path)

    return read


def changed(**fields):
    return json.dumps(FIELDS | fields)


def without(*keys):
    return json.dumps({key: value for key, value in FIELDS.items() if key not in keys})


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(CLEAN, id="clean"),
        pytest.param(CLEAN.encode("utf-8-sig"), id="byte-order mark"),
        pytest.param(CLEAN.encode("utf-16"), id="PowerShell"),
        pytest.param(CLEAN.replace("\n", "\r\n"), id="CRLF"),
        pytest.param(CLEAN.replace(".0", ""), id="whole numbers"),
        pytest.param(changed(format=1.0, Y=[False, True]), id="booleans"),
        pytest.param(without("format"), id="no format"),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(read, content):
    problem = read(content)
    assert [theta.tolist() for theta in problem.network.thetas] == FIELDS["thetas"]
    assert (problem.network.activation, problem.network.output) == ("tanh", "sigmoid")
    assert (problem.X.tolist(), problem.Y.tolist()) == ([[1], [2]], [[0], [1]])
    assert (problem.ridge, problem.loss) == (2.0, "deviance")
    assert [gradient.tolist() for gradient in problem.gradients] == FIELDS["gradients"]
    np.testing.assert_allclose(problem.allowances[0], [[0.005, 0.0005], [0.05, 0.05]])


def test_what_is_left_out_takes_its_default(read):
    problem = read(without("activation", "output", "ridge", "loss", "gradients"))
    assert (problem.network.activation, problem.network.output) == ("sigmoid", "sigmoid")
    assert (problem.ridge, problem.loss, problem.gradients) == (0, "cross_entropy", None)
    assert read(changed(gradients=None)).gradients is None


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (" \n", "the file is empty"),
        ('{"thetas": [[[1, 2]]],\n "X": [[1]] "Y": [1]}', r"JSON at line 2, column 13, near .*'"),
        (CLEAN[:60], "not valid JSON"),
        (b'{"loss": "\xe9"}', "byte 10.*Save it as UTF-8"),
        ("[1, 2]", "one JSON object"),
        (changed(rigde=1), "unknown key 'rigde'. Did you mean 'ridge'"),
        (changed(x=[[1]]), "unknown key 'x'. Did you mean 'X'"),
        ('{"ridge": 1, "ridge": 2}', "'ridge' appears twice"),
        (without("thetas"), "'thetas' is missing"),
        (without("X"), "'X' is missing"),
        (without("Y"), "'Y' is missing"),
        (changed(format=2, layers=[]), "format 2, which is newer .* Upgrade microbp"),
        (changed(format="1"), "format is '1'. Write the number 1, without quotes"),
        (changed(format=0), "format is 0"),
        (changed(format=1.5), "format is 1.5"),
        (changed(format=True), "format is True"),
        (changed(X=[[1], ["2"]]), "X at row 1, column 0 .* Remove the quotes"),
        (changed(X=[[1], [None]]), "X at row 1, column 0 .* is empty"),
        (changed(X=[[1], [np.nan]]), "X at row 1, column 0 .*NaN"),
        (changed(X=[[-np.inf], [1]]), "X at row 0, column 0 .* infinite"),
        (changed(X=[[7], [1]]).replace("7]", "9" * 5000 + "]", 1), "too large"),
        (changed(X=[[1], [2, 3]]), "X is ragged: row 1"),
        (changed(X=5), "X is 5"),
        (changed(ridge="0.7"), "ridge is the text '0.7'.* Remove the quotes"),
        (changed(ridge=None), "ridge is empty"),
        (changed(gradients=[[[1, 2]]]), r"gradients has the shapes \[\(1, 2\)\], .*\(1, 3\)"),
        (changed(gradients=[[["0.1"]]]), r"gradients\[0\] at row 0, column 0 .* quotes"),
        (changed(thetas=[[[[1, 2]]]]), "nested too deeply"),
        ('{"thetas":' + "[" * 500 + "]" * 500 + "}", "nested too deeply"),
        ("[" * 200_000, "nested too deeply. The limit is 4 levels"),
    ],
    ids=lambda text: text[-30:],
)
def test_a_faulty_file_gets_one_line_that_names_the_cause(read, content, message):
    with pytest.raises(ValueError, match=rf"^\S*problem\.json: .*{message}.*$"):
        read(content)


@pytest.mark.parametrize(
    ("content", "near"),
    [
        ("// note", "// note"),
        ('{"X": [10, 20, 30, 40, 50; 60, 70, 80, 90, 100]}', " 20, 30, 40, 50; 60, 70, 80, 9"),
    ],
)
def test_broken_json_is_shown_with_15_characters_on_each_side(read, content, near):
    with pytest.raises(ValueError, match=f"near '{near}':"):
        read(content)


def test_a_file_past_the_size_limit_is_refused_unread(tmp_path):
    path = tmp_path / "huge.json"
    with path.open("wb") as stream:
        stream.truncate(64 * 2**20 + 1)
    with pytest.raises(ValueError, match="larger than the limit of 64 MiB"):
        read_problem(path)


def test_a_file_at_its_limits_is_read(read, monkeypatch):
    monkeypatch.setattr(file, "MAX_BYTES", len(CLEAN))
    monkeypatch.setattr(problem_module, "MAX_ACTIVATIONS", 2 * 4)
    assert read(CLEAN).ridge == 2
    with pytest.raises(ValueError, match="larger than the limit"):
        read(CLEAN + " ")


def test_a_short_file_cannot_ask_for_a_huge_computation(read):
    wide = {"thetas": [[[0, 0]] * 4000], "X": [0] * 5000, "Y": [0] * 5000}
    with pytest.raises(ValueError, match=r"5,000 examples times 4,001 units .* 20,000,000"):
        read(json.dumps(wide))
    deep = {"thetas": [[[0, 1]]] * 999, "X": [0], "Y": [0]}
    assert len(read(json.dumps(deep)).network.sizes) == 1000
    with pytest.raises(ValueError, match="more layers than the limit of 1,000"):
        read(json.dumps(deep | {"thetas": [[[0, 1]]] * 1000}))


def a_result_or_a_clear_error(read, content):
    try:
        problem = read(content)
    except ValueError as error:
        assert type(error) is ValueError
        assert "\n" not in str(error)
        assert str(error).endswith(".")  # ours end in a full stop; NumPy's and Python's do not
    else:
        assert len(problem.X) == len(problem.Y) > 0
        assert all(np.isfinite(a).all() for a in [problem.X, problem.Y, *problem.network.thetas])


any_json = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner),
    max_leaves=8,
)


@settings(max_examples=80)
@given(st.sampled_from(list(FIELDS)), any_json)
def test_any_value_in_any_field_gives_a_result_or_a_clear_error(read, key, value):
    a_result_or_a_clear_error(read, changed(**{key: value}))


@settings(max_examples=80)
@given(
    st.integers(0, len(changed())),
    st.integers(0, 6),
    st.binary(max_size=4) | st.text('[]{},:"-0e9.', max_size=4).map(str.encode),
)
def test_any_damage_to_a_file_gives_a_result_or_a_clear_error(read, start, length, patch):
    content = changed().encode()
    a_result_or_a_clear_error(read, content[:start] + patch + content[start + length :])


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        (["0.02735", "0.23000", "-12.5"], [5e-6, 5e-6, 0.05]),
        (["-9.2783e-03", "1E+2", "1.0e-3"], [5e-8, 50, 5e-5]),
        (["0.0274", "0.0", "0", "0.0133", "0.23"], [5e-5, 5e-5, 5e-5, 5e-5, 5e-3]),
        (["0.0274", "0.00", "0.000e+00", "0.0133"], [5e-5, 5e-3, 5e-5, 5e-5]),
        (["0.00123", "-12.0", "-12", "457"], [5e-6, 0.05, 0.05, 0.5]),  # three significant digits
        (["0", "0.0"], [0, 0]),
        (["0", "0e0", "3", "1e2"], [0.5, 0.5, 0.5, 50]),
    ],
)
def test_a_typed_number_is_allowed_half_a_unit_in_its_last_digit(typed, expected):
    np.testing.assert_allclose(allowances([[typed]])[0], [expected], rtol=1e-12)


def test_the_default_problem_is_fishers_iris_data():
    problem, iris = default_problem(), load_iris()
    assert np.array_equal(problem.X, iris.data)
    assert np.array_equal(problem.Y, np.eye(3)[iris.target])
    assert (problem.network.sizes, problem.ridge) == ((4, 5, 4, 3), 0.7)
    seeded = Network.random((4, 5, 4, 3), seed=0)
    for theta, unrounded in zip(problem.network.thetas, seeded.thetas, strict=True):
        assert np.array_equal(theta, unrounded.round(2))
