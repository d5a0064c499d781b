"""`fit`: the steps that it takes, published results, and how it stops."""

import io
import sys

import numpy as np
import pandas as pd
import pytest

import microbp as bp
from microbp.networks import training
from tests.equations.network import Case, equal
from tests.equations.test_worked_examples import assert_prints_as

CASE = Case.random((2, 4, 3, 2))
NET = bp.Network(CASE.thetas)
LINE = bp.Network([[[0.0, 0.0]]], output="linear")


def fit(**options):
    return bp.fit(NET, CASE.X, CASE.Y, **options)


def same(one, other):
    return all(map(np.array_equal, one.thetas, other.thetas))


@pytest.mark.parametrize("loss", ["cross_entropy", "deviance", "squared"])
def test_sgd_follows_the_gradient_of_backprop(loss):
    result = fit(ridge=0.7, loss=loss, optimizer="sgd", learning_rate=0.3, momentum=0.5, steps=3)
    net, velocities = bp.Network(CASE.thetas), [0, 0, 0]
    for cost in result.costs:
        run = bp.backprop(net, CASE.X, CASE.Y, 0.7, loss, method="tensor")
        assert equal(cost, run.cost)
        velocities = [0.5 * v + g for v, g in zip(velocities, run.gradients, strict=True)]
        net.thetas = [theta - 0.3 * v for theta, v in zip(net.thetas, velocities, strict=True)]
    assert all(map(equal, result.network.thetas, net.thetas))
    assert (len(result.costs), result.interrupted) == (3, False)
    assert same(NET, CASE)


def test_adams_first_step_is_the_learning_rate():
    result = bp.fit(LINE, [1.0, 2.0], [3.0, 5.0], loss="squared", steps=1)
    np.testing.assert_allclose(result.network.thetas, [[[0.01, 0.01]]], rtol=1e-7)


def test_no_steps_give_a_copy():
    result = fit(steps=0)
    assert same(result.network, NET)
    assert result.network is not NET
    assert repr(result) == "<FitResult: 0 steps>"


def test_the_published_pima_fit(shared_data):
    """Logistic regression in Felipe González's course at ITAM.

    It takes steps of 0.001 on the deviance summed over 200 examples, which is 0.2 on the mean.
    github.com/felipegonzalez/aprendizaje-maquina-mcd-2017, logistica.html
    """
    train, test = (pd.read_csv(shared_data / f"Pima.{part}.csv") for part in ("tr", "te"))
    columns = ["age", "bmi", "bp", "glu", "npreg", "ped", "skin"]

    def examples(frame):
        return (frame[columns] - train[columns].mean()) / train[columns].std(), frame.type == "Yes"

    start, options = bp.Network([np.zeros((1, 8))]), {"learning_rate": 0.2, "steps": 999}
    net = bp.fit(start, *examples(train), loss="deviance", optimizer="sgd", **options).network
    assert_prints_as(
        net.thetas[0],
        "-0.95583051 0.45200719 0.51263229 -0.05472949 1.01705067 0.34734305 0.55927529 "
        "-0.02247172",
    )
    X, Y = examples(test)
    assert_prints_as(bp.backprop(net, X, Y, loss="deviance").cost, "0.8813972")
    assert_prints_as(np.mean((net.predict(X)[:, 0] > 0.5) != Y), "0.1987952")


def test_minibatches_follow_the_seed():
    first, again, other = (fit(batch_size=3, steps=10, seed=seed) for seed in (1, 1, 2))
    assert same(first.network, again.network)
    assert first.costs == again.costs
    assert not same(first.network, other.network)
    assert same(fit(batch_size=100, steps=10).network, fit(steps=10).network)


@pytest.mark.parametrize("loss", ["cross_entropy", "deviance"])
def test_a_pass_of_minibatches_averages_to_the_objective_with_its_ridge(loss):
    """The weights barely move, and each pass over 7 examples has batches of 3, 3 and 1."""
    costs = fit(ridge=0.7, loss=loss, batch_size=3, steps=6, learning_rate=1e-300).costs
    objective = bp.backprop(NET, CASE.X, CASE.Y, 0.7, loss).cost
    assert equal(np.reshape(costs, (2, 3)) @ [3, 3, 1] / 7, [objective, objective])
    assert costs[:3] != costs[3:]


def test_divergence_names_the_step_and_gives_advice():
    """At rate 10, each step multiplies the error by −9, and the cost by 81: 81⁶ > 10¹⁰."""
    with pytest.raises(FloatingPointError, match=r"step 7: .*smaller learning_rate, such as 1\b"):
        bp.fit(LINE, [0.0], [2.0], loss="squared", optimizer="sgd", learning_rate=10)


def test_a_run_that_ends_while_diverging_says_so():
    with pytest.raises(FloatingPointError, match="step 5"):
        bp.fit(LINE, [0.0], [2.0], loss="squared", optimizer="sgd", learning_rate=10, steps=5)


@pytest.mark.parametrize(("y", "message"), [(1e200, "before any weight"), (1e5, "overflowed")])
def test_an_overflow_in_the_last_step_is_not_returned_as_a_result(y, message):
    with pytest.raises(FloatingPointError, match=f"step 1: .*{message}"):
        bp.fit(LINE, [1.0], [y], loss="squared", optimizer="sgd", learning_rate=1e305, steps=1)


@pytest.mark.parametrize("done", [0, 4])
def test_ctrl_c_returns_the_steps_that_were_finished(monkeypatch, done):
    expected = fit(steps=done)

    def interrupt(costs, *_):
        if len(costs) > done:  # the weights have already moved
            raise KeyboardInterrupt

    monkeypatch.setattr(training, "_require_progress", interrupt)
    result = fit(steps=10**12)
    assert result.interrupted
    assert "interrupted" in repr(result)
    assert equal(result.costs, expected.costs)
    assert all(map(equal, result.network.thetas, expected.network.thetas))


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(
    ("stream", "notebook", "progress", "quiet_seconds", "shown"),
    [
        (Terminal, False, None, 0, True),
        (Terminal, False, None, 3600, False),
        (Terminal, False, False, 0, False),
        (io.StringIO, False, None, 0, False),
        (io.StringIO, False, True, 0, True),
        (io.StringIO, True, None, 0, True),
    ],
)
def test_a_long_run_shows_a_bar_where_someone_is_watching(
    monkeypatch, stream, notebook, progress, quiet_seconds, shown
):
    monkeypatch.setattr(sys, "stderr", stream())
    monkeypatch.setattr(training, "_QUIET_SECONDS", quiet_seconds)
    monkeypatch.setattr(training, "_in_notebook", lambda: notebook)
    fit(steps=3, progress=progress)
    assert ("3/3" in sys.stderr.getvalue()) == shown


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"optimizer": "Adam"}, "Did you mean 'adam'"),
        ({"learning_rate": 0}, "learning_rate"),
        ({"learning_rate": -1}, "learning_rate"),
        ({"steps": -1}, "steps"),
        ({"steps": 2.5}, "steps"),
        ({"batch_size": 0}, "batch_size"),
        ({"momentum": 0.9}, "momentum is for"),
        ({"ridge": -1}, "ridge"),
        ({"loss": "mse"}, "unknown loss"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        fit(**options)


def test_empty_cells_in_real_data_are_named(shared_data):
    pima = pd.read_csv(shared_data / "Pima.tr2.csv", index_col="rownames")
    with pytest.raises(ValueError, match=r"X at row 200, column 3 'skin' .* is empty"):
        bp.fit(bp.Network.random((7, 1)), pima.drop(columns="type"), pima.type == "Yes")
