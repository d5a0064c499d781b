"""`fit`: train a network by gradient descent, and stop well when that cannot go on."""

import itertools
import math
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from microbp._pickles import picklable
from microbp.arrays.tensor import Tensor
from microbp.engine.op import quietly
from microbp.networks.data import Rows, training_data
from microbp.networks.model import Model
from microbp.networks.sums import flatten, unflatten
from microbp.optim import SGD, Adam
from microbp.textbook import Network
from microbp.textbook.equations import Array, ridge_gradient
from microbp.textbook.examples import as_loss
from microbp.textbook.inputs import as_count, as_number, one_of
from microbp.textbook.network import checked_copy

_USUAL_RATES = {"adam": 0.01, "sgd": 0.1}
# Times the first cost. A run may recover from the smaller growth, but not if it ends there.
_DIVERGED, _ENDED_DIVERGED = 1e10, 1e6
_QUIET_SECONDS = 1.0  # a run shorter than this shows no bar


@picklable
@dataclass(frozen=True, eq=False, repr=False)
class FitResult:
    """What `fit` returns.

    Attributes:
        network: The trained network.
        costs: For each step taken, the objective just before it. With minibatches, that is the
            batch's estimate of the objective over all examples.
        interrupted: Whether Ctrl-C ended the run early.
    """

    network: Network
    costs: list[float]
    interrupted: bool

    def __repr__(self) -> str:
        costs = f", cost {self.costs[0]:.6g} to {self.costs[-1]:.6g}" if self.costs else ""
        return f"<FitResult: {len(self.costs)} steps{costs}{', interrupted' * self.interrupted}>"


@quietly
def fit(
    net: Network,
    X: ArrayLike,
    Y: ArrayLike,
    ridge: float = 0.0,
    loss: str = "cross_entropy",
    *,
    optimizer: str = "adam",
    learning_rate: float | None = None,
    steps: int = 1000,
    momentum: float = 0.0,
    batch_size: int | None = None,
    seed: int | None = 0,
    progress: bool | None = None,
) -> FitResult:
    """Train a copy of `net`. Ctrl-C returns the progress so far.

    Args:
        net: The network to start from. It is not changed.
        X: One row of inputs per example. A Dask array stays on its workers.
        Y: One row of targets per example, or flat: one output's targets, or class numbers from 0.
        ridge: λ, the strength of the penalty on the weights.
        loss: `"cross_entropy"`, `"deviance"` or `"squared"`.
        optimizer: `"adam"` or `"sgd"`.
        learning_rate: By default 0.01 for Adam and 0.1 for SGD.
        steps: How many times the weights move.
        momentum: For SGD.
        batch_size: The examples used in one step. By default, all of them.
        seed: Decides the minibatches. The examples are shuffled again for each pass over them.
        progress: Whether a long run shows a bar. By default it does in a terminal or a notebook.

    Raises:
        FloatingPointError: If the cost diverges.

    Examples:
        >>> X, Y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
        >>> result = bp.fit(bp.Network.random((2, 4, 1), seed=0), X, Y, learning_rate=0.1)
        >>> result.network.predict(X).round().ravel()
        array([0., 1., 1., 0.])
    """
    net = checked_copy(net)
    model = Model.of(net, as_loss(loss, net.output))
    ridge, steps = as_number("ridge", ridge), as_count("steps", steps, least=0)
    weights = Tensor(flatten(net.thetas))
    descent = _optimizer(optimizer, weights, learning_rate, momentum)
    data = training_data(model, X, Y)
    m = data.examples
    batch = m if batch_size is None else min(as_count("batch_size", batch_size, least=1), m)

    # ∂S/∂θ = slopes · θ. The penalty is that of all m examples, however few a batch holds.
    slopes = flatten([ridge_gradient(np.ones_like(theta)) for theta in net.thetas])
    penalty = model.factors(m, ridge)[1] * slopes

    costs: list[float] = []
    done, theta, interrupted = 0, weights.data.copy(), False
    bar = _bar(steps, progress)
    try:
        for step, rows in zip(range(1, steps + 1), _batches(m, batch, seed), strict=False):
            of_costs, _ = model.factors(m if rows is None else len(rows), ridge)
            total, gradient = data.sums(theta, rows)
            pull = penalty * theta
            costs.append(float(of_costs * total + pull @ theta / 2))
            weights.grad = of_costs * gradient + pull
            descent.step()
            growth = _DIVERGED if step < steps else _ENDED_DIVERGED
            _require_progress(costs, growth, weights.data, descent.learning_rate)
            done, theta = step, weights.data.copy()
            bar.set_postfix_str(f"cost {costs[-1]:.6g}", refresh=False)
            bar.update()
    except KeyboardInterrupt:
        interrupted = True
    finally:
        bar.close()
    trained = Network(unflatten(theta, model.sizes), net.activation, net.output)
    return FitResult(trained, costs[:done], interrupted)


def _optimizer(name: str, weights: Tensor, rate: float | None, momentum: float) -> SGD | Adam:
    one_of("optimizer", name, _USUAL_RATES)
    rate = _USUAL_RATES[name] if rate is None else as_number("learning_rate", rate)
    if rate == 0:
        raise ValueError("learning_rate must be above 0, or the weights never move.")
    if name == "sgd":
        return SGD([weights], rate, as_number("momentum", momentum))
    if momentum:
        raise ValueError("momentum is for optimizer='sgd'. Adam has its own.")
    return Adam([weights], rate)


def _batches(m: int, batch: int, seed: int | None) -> Iterator[Rows]:
    """The rows of each step, where None is all of them. A pass's last batch may be short."""
    if batch == m:
        yield from itertools.repeat(None)
    generator = np.random.default_rng(seed)
    while True:
        order = generator.permutation(m)
        yield from (order[start : start + batch] for start in range(0, m, batch))


def _require_progress(costs: list[float], growth: float, weights: Array, rate: float) -> None:
    cost = costs[-1]
    if not math.isfinite(costs[0]):
        raise FloatingPointError(
            f"training diverged at step 1: the cost is {cost} before any weight has moved. "
            "Scale down X, Y or the starting weights."
        )
    if not cost <= growth * max(costs[0], 1.0):
        symptom = f"the cost has gone from {costs[0]:.3g} to {cost:.3g}"
    elif not math.isfinite(weights @ weights):
        symptom = "the weights have overflowed"
    else:
        return
    raise FloatingPointError(
        f"training diverged at step {len(costs)}: {symptom}. Try a smaller learning_rate, such "
        f"as {rate / 10:g}, and standardise the columns of X."
    )


def _bar(steps: int, progress: bool | None) -> Any:
    from tqdm import tqdm

    if progress is None:
        progress = _in_notebook() or (sys.stderr is not None and sys.stderr.isatty())
    return tqdm(total=steps, desc="fit", unit="step", delay=_QUIET_SECONDS, disable=not progress)


def _in_notebook() -> bool:
    shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
    return hasattr(shell, "kernel")
