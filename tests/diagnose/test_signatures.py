"""Parameters may come in any order if their names are plain, or in the usual one by any name."""

import functools

import pytest

import microbp as bp
from tests.diagnose.marking import load

RIGHT, _ = load("thetas_looped")


class Net:
    def backprop(self, weights, inputs, targets, strength):
        return RIGHT(weights, inputs, targets, strength)


@pytest.mark.parametrize(
    "function",
    [
        lambda a, b, c, d: RIGHT(a, b, c, d),
        lambda X, y, Thetas, Lambda: RIGHT(Thetas, X, y, Lambda),
        lambda thetas, X, Y, *, ridge: RIGHT(thetas, X, Y, ridge),
        lambda thetas, X, Y, verbose=False, lambda_=0: RIGHT(thetas, X, Y, lambda_),
        lambda thetas, X, Y, lr=0.1, alpha=0.0, **options: RIGHT(thetas, X, Y, alpha),
        lambda *arguments: dict(enumerate(RIGHT(*arguments), start=1)),
        lambda *arguments: [gradient.tolist() for gradient in RIGHT(*arguments)],
        functools.partial(Net.backprop, Net()),
        Net().backprop,
    ],
)
def test_the_arguments_find_their_parameters(function):
    report = bp.diagnose(function, sizes=(2, 3, 2))
    assert report.ok
    assert "ridge term" in str(report)


def test_a_name_that_two_parameters_could_bear_is_not_trusted():
    right, _ = load("unrolled_vectorised")

    def cost(params, inputs, hidden, labels, X, y, lam):
        return right(params, inputs, hidden, labels, X, y, lam)

    bp.diagnose(cost, "unrolled").assert_ok()
