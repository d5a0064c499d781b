"""Value beside micrograd, and Tensor beside PyTorch and hand-written NumPy."""

import gc
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import micrograd.engine
import micrograd.nn
import numpy as np

import microbp as bp
import microbp.nn
from benchmarks import workloads
from benchmarks.timing import Figures, peak_bytes, race

sys.setrecursionlimit(100_000)  # micrograd's sort recurses


def scalar_mlp(Value: Any, nn: Any) -> Callable[[], Any]:
    """One micrograd program, for either package."""
    model = nn.MLP(2, [16, 16, 1])
    params = workloads.layers(2, 16, 16, 1)
    leaves = []  # in the order of `params`
    for layer, W, b in zip(model.layers, params[::2], params[1::2], strict=True):
        for neuron, weights, bias in zip(layer.neurons, W.T.tolist(), b.tolist(), strict=True):
            neuron.w, neuron.b = list(map(Value, weights)), Value(bias)
        leaves += [neuron.w[k] for k in range(len(W)) for neuron in layer.neurons]
        leaves += [neuron.b for neuron in layer.neurons]
    X, Y = workloads.data(100, 2, 1)
    examples = list(zip(X.tolist(), (2 * Y[:, 0] - 1).tolist(), strict=True))

    def run() -> Any:
        model.zero_grad()
        losses = [(1 + -y * model(list(map(Value, x)))).relu() for x, y in examples]
        loss = sum(losses) * (1 / len(losses))
        loss.backward()
        return loss.data, [leaf.grad for leaf in leaves]

    return run


def scalar_gradient(Value: Any, f: Callable[[Any], Any], x: np.ndarray) -> Callable[[], Any]:
    def run() -> Any:
        leaves = list(map(Value, x.tolist()))
        y = f(leaves)
        y.backward()
        return y.data, [leaf.grad for leaf in leaves]

    return run


def value() -> Figures:
    contenders = {
        "Value": scalar_mlp(bp.Value, microbp.nn),
        "micrograd": scalar_mlp(micrograd.engine.Value, micrograd.nn),
    }
    figures = {"mlp, scalars": race(contenders, 7, fewest_calls=4)}
    figures["mlp, bytes"] = {name: peak_bytes(run) for name, run in contenders.items()}
    gc.disable()
    figures["mlp, no collector"] = race(contenders, 7)
    gc.enable()
    return figures


def tensor() -> Figures:
    figures = {}
    for sizes, rows in ((2, 2, 1), 4), ((7, 5, 1), 200), ((400, 25, 10), 5000):
        params, (X, Y) = workloads.layers(*sizes), workloads.data(rows, sizes[0], sizes[-1])
        marked = (bp.Tensor(x, requires_grad=False) for x in (X, Y))
        contenders = {
            "Tensor": _microbp(params, *marked),
            "value_and_grad": partial(bp.value_and_grad(_loss), params, X, Y),
            "PyTorch": _pytorch(params, X, Y, fused=True),
            "PyTorch, same ops": _pytorch(params, X, Y, fused=False),
            "NumPy": _by_hand(params, X, Y),
        }
        figures[f"{'-'.join(map(str, sizes))} on {rows:,} rows"] = race(contenders)
    return figures


def _loss(params: list[Any], X: Any, Y: Any) -> Any:
    return workloads.cross_entropy(bp, workloads.last_z(params, X, bp.sigmoid), Y) / len(X)


def _microbp(params: list[np.ndarray], X: Any, Y: Any) -> Callable[[], Any]:
    leaves = [bp.Tensor(p) for p in params]

    def run() -> Any:
        for leaf in leaves:
            leaf.grad = None
        loss = _loss(leaves, X, Y)
        loss.backward()
        return loss.data, [leaf.grad for leaf in leaves]

    return run


def _pytorch(params: list[np.ndarray], X: Any, Y: Any, fused: bool = True) -> Callable[[], Any]:
    import torch

    torch.set_num_threads(1)
    W1, b1, W2, b2 = leaves = [torch.tensor(p, requires_grad=True) for p in params]
    X, Y = torch.tensor(X), torch.tensor(Y)
    lib = torch.nn.functional

    def run() -> Any:
        if fused:
            z = torch.addmm(b2, torch.addmm(b1, X, W1).sigmoid(), W2)
            loss = lib.binary_cross_entropy_with_logits(z, Y, reduction="sum") / len(X)
        else:
            z = workloads.last_z(leaves, X, torch.sigmoid)
            loss = workloads.cross_entropy(lib, z, Y) / len(X)
        return loss.item(), [g.numpy() for g in torch.autograd.grad(loss, leaves)]

    return run


def _by_hand(params: list[np.ndarray], X: Any, Y: Any) -> Callable[[], Any]:
    W1, b1, W2, b2 = params

    def run() -> Any:
        a = 1 / (1 + np.exp(-(X @ W1 + b1)))
        z = a @ W2 + b2
        cost = (np.maximum(z, 0) + np.log1p(np.exp(-np.abs(z))) - Y * z).sum() / len(X)
        delta3 = (1 / (1 + np.exp(-z)) - Y) / len(X)
        delta2 = delta3 @ W2.T * a * (1 - a)
        return cost, [(delta2.T @ X).T, delta2.sum(0), a.T @ delta3, delta3.sum(0)]

    return run
