"""SGD and Adam, against steps worked out on paper and against PyTorch."""

import numpy as np
import pytest

import microbp as bp
from microbp.nn import MLP
from microbp.optim import SGD, Adam

KINDS = pytest.mark.parametrize("make", [bp.Value, lambda x: bp.Tensor([x])])


def path(optimizer, x, steps):
    """Where x goes while ½x² is minimised. The gradient is x itself."""
    visited = []
    for _ in range(steps):
        optimizer.zero_grad()
        bp.sum(x * x / 2).backward()
        optimizer.step()
        visited.append(x.item())
    return visited


@KINDS
def test_sgd(make):
    x = make(8.0)
    assert path(SGD([x], learning_rate=0.25), x, 3) == [6.0, 4.5, 3.375]


@KINDS
def test_sgd_with_momentum(make):
    x = make(8.0)  # the velocities are 8, 4 + 6 and 5 + 3.5
    assert path(SGD([x], learning_rate=0.25, momentum=0.5), x, 3) == [6.0, 3.5, 1.375]


@KINDS
def test_adam(make):
    x = make(2.0)
    mean = (0.5 * 2 + 1) / (0.5 + 1)  # the gradients 2 and 1, the older weighted by β₁
    square = (0.75 * 2**2 + 1**2) / (0.75 + 1)
    optimizer = Adam([x], learning_rate=1.0, betas=(0.5, 0.75), epsilon=1e-300)
    assert path(optimizer, x, 2) == pytest.approx([1.0, 1 - mean / square**0.5], rel=1e-14)


@pytest.mark.parametrize(("name", "options"), [("SGD", {"momentum": 0.9}), ("Adam", {})])
def test_pytorch_takes_the_same_steps(name, options):
    torch = pytest.importorskip("torch", reason="PyTorch is not installed")
    ours = bp.Tensor([1.0, -2.0, 0.0, 1e-7])
    theirs = torch.tensor(ours.data.copy(), requires_grad=True)
    for x, library in [(ours, bp), (theirs, torch)]:
        optimizer = getattr(library.optim, name)([x], 0.01, **options)
        for _ in range(20):
            optimizer.zero_grad()
            (x**4 + x * x).sum().backward()
            optimizer.step()
    np.testing.assert_allclose(ours.data, theirs.detach().numpy(), rtol=1e-10)


def test_a_parameter_listed_twice_moves_once_and_equal_ones_both_move():
    x, y = bp.Value(1.0), bp.Value(1.0)
    (x + y).backward()
    SGD(iter([x, y, x]), learning_rate=0.5).step()
    assert (x.data, y.data) == (0.5, 0.5)


def test_a_frozen_parameter_stays_even_with_momentum():
    x = bp.Value(8.0)
    optimizer = SGD([x], learning_rate=0.25, momentum=0.5)
    path(optimizer, x, 1)
    x.requires_grad = False
    optimizer.step()
    assert x.data == 6.0


def test_the_learning_rate_may_change_between_steps():
    x = bp.Value(8.0)
    optimizer = SGD([x], learning_rate=0.25)
    optimizer.learning_rate = 1.0
    assert path(optimizer, x, 1) == [0.0]


def test_an_optimiser_trains_a_module():
    model = MLP(1, [1])
    optimizer = SGD(model.parameters(), learning_rate=0.1, momentum=0.5)
    for _ in range(100):
        optimizer.zero_grad()
        sum((model([x]) - (3 * x + 1)) ** 2 for x in (-1, 1)).backward()
        optimizer.step()
    assert [p.data for p in model.parameters()] == pytest.approx([3, 1])


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda x: SGD([]), ValueError, "no parameters"),
        (lambda x: SGD([x, np.ones(2)]), TypeError, r"parameters\[1\] is a ndarray"),
        (lambda x: SGD([x * 0.1]), ValueError, "not a leaf"),
        (lambda x: SGD([x], learning_rate=-1), ValueError, "learning_rate"),
        (lambda x: SGD([x], learning_rate=np.nan), ValueError, "learning_rate"),
        (lambda x: SGD([x], momentum=1), ValueError, "momentum .* below 1"),
        (lambda x: Adam([x], betas=(0.9, 1.0)), ValueError, r"betas\[1\]"),
        (lambda x: Adam([x], epsilon=0), ValueError, "epsilon"),
    ],
)
def test_bad_arguments_are_refused(make, error, message):
    with pytest.raises(error, match=message):
        make(bp.Value(1.0))
