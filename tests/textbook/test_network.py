"""Making, using, saving and loading a Network."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from microbp import Network
from microbp.textbook import file

FORMAT_1 = Path(__file__).with_name("network_format_1.json")
CORNERS = [[0, 0], [0, 1], [1, 0], [1, 1]]


def test_a_network_keeps_its_own_float64_copy_of_the_weights():
    theta = np.array([[1, 2]])
    net = Network([theta])
    theta[0, 0] = 9
    assert net.thetas[0].tolist() == [[1.0, 2.0]]
    assert net.thetas[0].dtype == np.float64


def test_the_defaults_are_the_textbooks():
    for net in (Network([[[0, 1]]]), Network.random((1, 1))):
        assert (net.activation, net.output) == ("sigmoid", "sigmoid")


def test_repr_names_the_sizes_and_functions():
    net = Network.random((3, 4, 2), activation="tanh", output="softmax")
    assert repr(net) == "<Network 3-4-2, tanh hidden units, softmax output>"
    assert repr(Network([[[0, 1]]])) == "<Network 1-1, sigmoid output>"


def test_random_weights_follow_the_seed_and_fill_the_stated_range():
    net = Network.random((40, 56, 2), seed=3)
    assert net.sizes == (40, 56, 2)
    assert np.array_equal(net.thetas[1], Network.random((40, 56, 2), seed=3).thetas[1])
    assert not np.array_equal(net.thetas[1], Network.random((40, 56, 2), seed=4).thetas[1])
    bound = 0.25  # √(6 / (40 + 56))
    assert -bound <= net.thetas[0].min() < -0.99 * bound
    assert 0.99 * bound < net.thetas[0].max() <= bound
    assert net.thetas[0][:, 0].all()


@pytest.mark.parametrize("sizes", [(3,), (), 3, (3, 0, 2), (3, 2.5), (3, "2"), (True, 2)])
def test_bad_sizes_are_refused(sizes):
    with pytest.raises(ValueError, match="sizes"):
        Network.random(sizes)


@pytest.mark.parametrize(
    ("thetas", "message"),
    [
        ([np.ones((4, 3)), np.ones((2, 4))], r"thetas\[1\] has shape \(2, 4\) but needs 5 columns"),
        ([np.ones((4, 3)), np.ones((2, 6))], "do not chain.* each of the 4 rows of thetas.0."),
        ([], "one or more matrices"),
        (None, "one or more matrices"),
        ("weights", "one or more matrices"),
        ({"W1": [[0, 1]]}, "one or more matrices"),
        ([[0.5, 1.0]], r"thetas\[0\] is flat"),
        ([0.5, 1.0], r"thetas\[0\] is 0.5"),
        ([[[0.5]]], "a bias and at least one weight"),
        ([np.ones((0, 3))], "a row for each unit"),
        ([np.ones((2, 2, 2))], r"shape \(2, 2, 2\)"),
        ([[[1, 2], [3]]], r"thetas\[0\] is ragged: row 1 has length 1, but row 0 has length 2"),
        ([[[1, 2], 3]], "row 1 is 3"),
        ([[[1, np.nan]]], r"thetas\[0\] at row 0, column 1"),
    ],
)
def test_bad_weights_are_named(thetas, message):
    with pytest.raises(ValueError, match=message):
        Network(thetas)


def test_an_unknown_function_is_named_with_the_choices():
    with pytest.raises(ValueError, match=r"unknown activation 'ReLU'. Did you mean 'relu'"):
        Network([[[0, 1]]], activation="ReLU")
    with pytest.raises(
        ValueError, match=r"output None. Choose from 'sigmoid', 'softmax', 'linear'"
    ):
        Network([[[0, 1]]], output=None)


def test_changed_attributes_are_used_and_checked_again():
    net = Network([[[0.0, 1.0]]], output="linear")
    net.thetas[0] += 1
    assert net.predict([[3.0]]).tolist() == [[7.0]]
    net.output = "sigmod"
    with pytest.raises(ValueError, match="unknown output"):
        net.predict([[3.0]])


@pytest.mark.filterwarnings("error")
def test_predict_saturates_quietly():
    assert Network([[[0, 1]]]).predict([-1e4, 1e4]).tolist() == [[0.0], [1.0]]
    softmax = Network([[[0, 1], [0, 2]]], output="softmax")
    assert softmax.predict([-1e4, 1e4]).tolist() == [[1.0, 0.0], [0.0, 1.0]]


def test_predict_of_no_rows_has_no_rows():
    assert Network.random((3, 2)).predict(np.empty((0, 3))).shape == (0, 2)


def test_a_file_of_format_1_loads_and_is_written_again_byte_for_byte(tmp_path, monkeypatch):
    monkeypatch.setattr(file, "MAX_BYTES", FORMAT_1.stat().st_size)  # the limit itself is allowed
    net = Network.load(FORMAT_1)  # XOR by two relu units, plus 0.1
    np.testing.assert_allclose(net.predict(CORNERS), [[0.1], [1.1], [1.1], [0.1]], rtol=1e-14)
    net.save(tmp_path / "net.json")
    assert (tmp_path / "net.json").read_text() == FORMAT_1.read_text()


@given(arrays(np.float64, (2, 3), elements=st.floats(allow_nan=False, allow_infinity=False)))
def test_save_and_load_keep_every_bit(tmp_path_factory, theta):
    path = tmp_path_factory.getbasetemp() / "bits.json"
    thetas = [theta, np.array([[-0.0, 5e-324, 0.1 + 0.2]])]
    Network(thetas, "tanh", "softmax").save(path)
    net = Network.load(path)
    assert [t.tobytes() for t in net.thetas] == [t.tobytes() for t in thetas]
    assert (net.activation, net.output) == ("tanh", "softmax")


def test_load_takes_the_network_of_a_problem_file(tmp_path):
    path = tmp_path / "problem.json"
    path.write_text(json.dumps({"thetas": [[[1, 2]]], "X": [[3]], "Y": [1], "ridge": 2}))
    assert Network.load(path).thetas[0].tolist() == [[1.0, 2.0]]


def test_load_names_the_file_of_a_fault(tmp_path):
    (tmp_path / "net.json").write_text("{}")
    with pytest.raises(ValueError, match=r"net\.json: the key 'thetas' is missing"):
        Network.load(tmp_path / "net.json")


@pytest.mark.parametrize("fault", ["a weight is NaN", "too large", "the disk is full"])
def test_a_failed_save_leaves_the_old_file_whole(tmp_path, monkeypatch, fault):
    def full(*_):
        raise OSError(28, "No space left on device")

    path = tmp_path / "net.json"
    path.write_text("old")
    net = Network.random((3, 2))
    if fault == "a weight is NaN":
        net.thetas[0][1, 1] = np.nan
    elif fault == "too large":
        monkeypatch.setattr(file, "MAX_BYTES", 100)
    else:
        monkeypatch.setattr(os, "replace", full)
    with pytest.raises((ValueError, OSError), match=r"NaN|limit|No space"):
        net.save(path)
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("name", ["new/", "new/.", "old", "old/", "file/"])
def test_a_folder_is_no_place_to_save(tmp_path, name):
    (tmp_path / "old").mkdir()
    (tmp_path / "file").write_text("kept")
    with pytest.raises(IsADirectoryError, match="name of a file"):
        Network([[[0.0, 1.0]]]).save(f"{tmp_path}/{name}")
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["file", "old"]
    assert (tmp_path / "file").read_text() == "kept"
