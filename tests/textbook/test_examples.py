"""X, Y, the ridge and the loss, in the forms that people pass, right and wrong."""

from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

from microbp import Network
from microbp.textbook.examples import as_inputs, as_targets
from microbp.textbook.problem import pose

ONE_OUTPUT = Network.random((2, 1), seed=0)
THREE_OUTPUTS = Network.random((2, 3), seed=0)
SOFTMAX = Network.random((2, 3), seed=0, output="softmax")
X = [[1.0, 2.0], [3.0, 0.0], [5.0, 1.0]]
Y = [0.0, 1.0, 1.0]


@pytest.mark.parametrize(
    "given",
    [
        [[1, 2], [3, False], [5, True]],
        ((1, Fraction(2)), (Decimal(3), 0), (np.float32(5), np.array(1))),
        [np.array(row) for row in X],
        np.array(X, dtype=np.uint8),
        np.array(X, dtype=np.float32),
        np.array(X, dtype=object),
        np.asfortranarray(X),
        np.ma.masked_invalid(X),
        pd.DataFrame(X),
        pd.DataFrame({"a": [1, 3, 5], "b": [2, 0, 1]}, index=[7, 8, 9], dtype="Int64"),
        pd.Series(X),
    ],
)
def test_every_form_of_a_table_gives_the_same_array(given):
    inputs = pose(ONE_OUTPUT, given, Y).X
    assert type(inputs) is np.ndarray
    assert inputs.dtype == np.float64
    assert inputs.tolist() == X


@pytest.mark.parametrize(
    "given", [Y, [False, True, True], [[0], [1], [1]], pd.Series(Y, index=[4, 5, 6]) == 1]
)
def test_the_targets_of_one_output_may_be_flat(given):
    assert pose(ONE_OUTPUT, X, given).Y.tolist() == [[0.0], [1.0], [1.0]]


def test_a_flat_y_holds_class_numbers_from_0():
    assert pose(THREE_OUTPUTS, X, [2, 0, 2.0]).Y.tolist() == [[0, 0, 1], [1, 0, 0], [0, 0, 1]]
    assert pose(Network.random((2, 2)), X, [1, 0, 1]).Y.tolist() == [[0, 1], [1, 0], [0, 1]]


def test_a_problem_keeps_its_own_copies():
    net, inputs, targets = Network.random((2, 1)), np.array(X), np.array(Y)
    problem = pose(net, inputs, targets)
    for ours, theirs in [(problem.X, inputs), (problem.Y, targets)]:
        assert not np.shares_memory(ours, theirs)
    assert not np.shares_memory(problem.network.thetas[0], net.thetas[0])
    assert (problem.ridge, problem.loss) == (0.0, "cross_entropy")


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        (None, "is empty"),
        ("", "is empty"),
        (" ", "is empty"),
        (np.nan, r"is empty \(NaN\)"),
        (pd.NA, "is empty"),
        (np.ma.masked, "is empty"),
        (-np.inf, "is infinite"),
        (10**400, "is infinite, or too large"),
        ("3.5", "is the text '3.5', not a number. Remove the quotes"),
        ("Yes", r"is the text 'Yes', not a number\.$"),
        (1j, "is 1j, not a real number"),
        ([1.0], "is a list"),
        ({}, "is {}, not a real number"),
    ],
)
def test_a_bad_cell_is_named_by_row_and_column(cell, message):
    with pytest.raises(ValueError, match=rf"^X at row 2, column 1 \(counting from 0\) {message}"):
        pose(ONE_OUTPUT, [[1, 2], [3, 4], [5, cell]], Y)
    with pytest.raises(ValueError, match=rf"^Y at row 1, column 0 \(counting from 0\) {message}"):
        pose(ONE_OUTPUT, X, [0, cell, 1])


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (pd.DataFrame({"age": [1, 2, 3], "bp": [4, None, 6]}), "row 1, column 1 'bp' .* empty"),
        (pd.DataFrame({"age": [1, 2, 3], "type": ["No"] * 3}), "row 0, column 1 'type' .* 'No'"),
        (np.ma.masked_equal(X, 5), "row 2, column 0 .* empty"),
        (np.array(X).astype(str), "row 0, column 0 .* text '1.0'"),
        (np.array(X) + 0j, "not a real number"),
        (np.array(X, dtype=int).astype("datetime64[ns]"), "1970"),
        (np.array(X, dtype=int).astype("timedelta64[ns]"), "nanoseconds"),
        (np.ones((3, 3)) * 2, "X has 3 columns, but the network has 2 inputs. Column 0 of thetas"),
        ([[1, 5, 6], [1, 7, 8], [1, 9, 9]], "Leave out the column of ones"),
        (np.transpose(X) + 1, "transpose"),
        ([1, 2], "X is flat"),
        (X[:2], "X has 2 rows but Y has 3"),
        (X + X, "X has 6 rows but Y has 3"),
        ([], "X has no rows"),
        (np.empty((0, 2)), "X has no rows"),
        ([[], [], []], "X has 0 columns"),
        (None, "X is None. It must be a table"),
        ("data.csv", "X is 'data.csv'. It must be a table"),
    ],
)
def test_a_bad_x_is_refused_with_the_cause(given, message):
    with pytest.raises(ValueError, match=message):
        pose(ONE_OUTPUT, given, Y)


@pytest.mark.parametrize(
    ("net", "given", "message"),
    [
        (ONE_OUTPUT, [0, 1, -1], r"row 2, column 0 .* is -1\. .* must be in \[0, 1\]"),
        (ONE_OUTPUT, [0, 1.0000001, 2], r"row 1, .* is 1.0000001\. "),
        (ONE_OUTPUT, X, r"Y has 2 columns, but the network has 1 outputs\.$"),
        (ONE_OUTPUT, [], "X has 3 rows but Y has 0"),
        (THREE_OUTPUTS, pd.DataFrame([[0, 0, 2]] * 3, columns=[*"abc"]), "column 2 'c'"),
        (THREE_OUTPUTS, [1, 2, 3], "row 2, .* is 3.* class numbers from 0 to 2. Subtract 1"),
        (THREE_OUTPUTS, [0, -1, 2], "row 1, .* class numbers"),
        (THREE_OUTPUTS, [0, 0.5, 2], "row 1, .* class numbers"),
        (THREE_OUTPUTS, [[0], [1], [2]], "Class numbers go in a flat Y"),
        (SOFTMAX, [[1, 0, 0], [0.5, 0.2, 0.2], [0, 0, 0]], "row 1 .* sums to 0.9.* sum to 1"),
        (SOFTMAX, [[1, 0, 0], [0, 0, 1], [0, 1e-5, 1]], "row 2 .* sums to 1.00001"),
        (SOFTMAX, [[1.5, -0.5, 0]] * 3, r"must be in \[0, 1\]"),
    ],
)
def test_a_bad_y_is_refused_with_the_cause(net, given, message):
    with pytest.raises(ValueError, match=message):
        pose(net, X, given, loss="deviance")


def test_squared_error_takes_any_target():
    assert pose(ONE_OUTPUT, X, [-3, 0, 7], loss="squared").Y.tolist() == [[-3], [0], [7]]


def test_softmax_targets_rounded_to_float32_are_made_to_sum_to_1():
    rows = [np.float32([0.1, 0.2, 0.7]), [0.3, 0.6, 0.1], [0, 0, 1]]
    targets = pose(SOFTMAX, X, rows).Y
    np.testing.assert_allclose(targets.sum(axis=1), 1, rtol=3e-16)
    np.testing.assert_allclose(targets[0], [0.1, 0.2, 0.7], rtol=1e-7)
    assert targets[1:].tolist() == rows[1:]


def test_rows_of_a_chunk_are_counted_from_the_start_of_the_table():
    with pytest.raises(ValueError, match="X at row 101,"):
        as_inputs([1, None], 1, first_row=100)
    for rows in ([[1, 0], [None, 1]], [[1, 0], [2, -1]], [[1, 0], [1, 1]], [0, 2]):
        with pytest.raises(ValueError, match="row 101"):
            as_targets(rows, 2, "softmax", "deviance", first_row=100)


@pytest.mark.parametrize(
    ("ridge", "message"),
    [(-0.1, "is negative"), (np.nan, "NaN"), (np.inf, "infinite"), ("1", "text"), (True, "True")],
)
def test_a_bad_ridge_is_refused(ridge, message):
    with pytest.raises(ValueError, match=f"^ridge .*{message}"):
        pose(ONE_OUTPUT, X, Y, ridge=ridge)


@pytest.mark.parametrize("ridge", [2, np.float32(2), np.array(2.0)])
def test_a_ridge_is_any_kind_of_number(ridge):
    assert repr(pose(ONE_OUTPUT, X, Y, ridge=ridge).ridge) == "2.0"


@pytest.mark.parametrize(
    ("output", "loss", "message"),
    [
        ("sigmoid", "crossentropy", "unknown loss 'crossentropy'. Did you mean 'cross_entropy'"),
        ("linear", "cross_entropy", "does not go with a linear output. Use loss 'squared'"),
        ("softmax", "squared", "Use loss 'cross_entropy' or 'deviance'"),
    ],
)
def test_a_loss_that_does_not_fit_is_refused(output, loss, message):
    with pytest.raises(ValueError, match=message):
        pose(Network.random((2, 2), output=output), X, Y, loss=loss)


def test_bare_weights_are_not_a_network():
    with pytest.raises(TypeError, match=r"not list. Make one with bp.Network\(thetas\)"):
        pose(ONE_OUTPUT.thetas, X, Y)
