"""Networks without biases, with a tanh output or with a mean of squared errors, in every style."""

import itertools
from dataclasses import dataclass

import numpy as np
import pytest

import microbp as bp

UNITS = {
    "sigmoid": (lambda z: 1 / (1 + np.exp(-z)), lambda a: a * (1 - a)),
    "tanh": (np.tanh, lambda a: 1 - a * a),
    "relu": (lambda z: np.maximum(z, 0), lambda a: 1.0 * (a > 0)),
    "linear": (lambda z: z, np.ones_like),
}
SCALES = {
    "half": lambda Y: 0.5 / len(Y),
    "mean": lambda Y: 1 / Y.size,
    "half_mean": lambda Y: 0.5 / Y.size,
    "mean_of_sums": lambda Y: 1 / len(Y),
    "half_sum": lambda Y: 0.5,
}
STYLES = ["thetas", "unrolled", "nielsen", "columns", "cs231n"]


@dataclass
class Work:
    """Squared error. `biases` are "used", given but "ignored", "hidden" only, or "absent"."""

    hidden: str = "sigmoid"
    output: str = "sigmoid"
    scale: str = "half"
    biases: str = "used"
    cost: bool = True
    slip: str = ""
    cost_scale: str = ""

    def solve(self, Ws, bs, X, Y, ridge):
        used = [
            self.biases == "used" or (self.biases, W is Ws[-1]) == ("hidden", False) for W in Ws
        ]
        A, ridge = [X], ridge / len(X)
        for W, b, adds in zip(Ws, bs, used, strict=True):
            z = A[-1] @ W.T + (b if adds else 0)
            A.append(UNITS[self.output if W is Ws[-1] else self.hidden][0](z))
        cost = SCALES[self.cost_scale or self.scale](Y) * np.sum((A[-1] - Y) ** 2)
        cost += ridge / 2 * sum(np.sum(W**2) for W in Ws)
        delta = 2 * SCALES[self.scale](Y) * (A[-1] - Y) * (-1 if self.slip == "output_sign" else 1)
        delta *= 1 if self.slip == "output_slope_missing" else UNITS[self.output][1](A[-1])
        delta *= len(X) if self.slip == "not_averaged" else 1
        (h, slope), pairs = UNITS[self.hidden], []
        for W, a, adds in zip(Ws[::-1], A[-2::-1], used[::-1], strict=True):
            pairs.insert(0, (delta.T @ a + ridge * W, delta.sum(axis=0) * adds))
            slopes = {"slope_missing": 1, "slope_of_activation": slope(h(a)), "odd": np.cos(a)}
            delta = delta @ W * slopes.get(self.slip, slope(a))
        return cost, pairs

    def result(self, cost, gradients):
        return (cost, gradients) if self.cost else gradients

    def thetas(self, thetas, X, Y, ridge):
        first = int(self.biases != "absent")
        Ws, bs = [t[:, first:] for t in thetas], [t[:, 0] for t in thetas]
        cost, pairs = self.solve(Ws, bs, X, Y, ridge)
        return self.result(cost, [np.c_[b, W] if first else W for W, b in pairs])

    def unrolled(self, p, n, s, K, X, y, ridge):
        one = self.biases != "absent"
        thetas = [p[: s * (n + one)].reshape(s, n + one), p[s * (n + one) :].reshape(K, s + one)]
        found = self.thetas(thetas, X, np.eye(K)[y], ridge)
        cost, gradients = found if self.cost else (None, found)
        return self.result(cost, np.concatenate([g.ravel() for g in gradients]))

    def nielsen(self, weights, x, y, biases=None):
        cost, pairs = self.solve(weights, [b[:, 0] for b in biases], x.T, y.T, 0)
        nabla_w, nabla_b = map(list, zip(*pairs, strict=True))
        return self.result(cost, nabla_w if self.biases == "absent" else (nabla_b, nabla_w))

    def columns(self, p, X, Y, ridge, turn=np.asarray):
        layers = range(1, len(p) // (1 if self.biases == "absent" else 2) + 1)
        Ws, bs = [turn(p[f"W{n}"]) for n in layers], [np.ravel(p.get(f"b{n}")) for n in layers]
        cost, pairs = self.solve(Ws, bs, X.T, Y.T, ridge)
        found = {f"dW{n}": turn(W) for n, (W, _) in enumerate(pairs, start=1)}
        found |= {f"db{n}": b for n, (_, b) in enumerate(pairs, start=1) if b.any()}
        return self.result(cost, found)

    def cs231n(self, p, X, y, reg):
        outputs = p[max(key for key in p if key.startswith("W"))].shape[1]
        return self.columns(p, X.T, np.eye(outputs)[y].T, reg * len(X), np.transpose)

    def diagnose(self, style="thetas", **keywords):
        return bp.diagnose(getattr(self, style), style, **keywords)


@pytest.mark.parametrize("work", [Work("tanh", "tanh", "mean", "hidden"), Work(biases="ignored")])
def test_this_homework_has_the_gradient_of_its_cost(work):
    generator = np.random.default_rng(0)
    a, b, X, Y = (generator.normal(size=shape) for shape in [(3, 3), (2, 4), (5, 2), (5, 2)])
    da, db = generator.normal(size=a.shape), generator.normal(size=b.shape)
    up, down = (work.thetas([a + h * da, b + h * db], X, Y, 0.7)[0] for h in (1e-6, -1e-6))
    _, (ga, gb) = work.thetas([a, b], X, Y, 0.7)
    assert (up - down) / 2e-6 == pytest.approx(np.vdot(ga, da) + np.vdot(gb, db), rel=1e-6)


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("biases", ["ignored", "hidden", "absent"])
def test_a_network_without_biases_is_right_and_its_slips_are_named(style, biases):
    for hidden, cost in (("sigmoid", True), ("relu", False)):
        keywords = {} if cost else {"output": "sigmoid", "loss": "squared"}
        right = Work(hidden, biases=biases, cost=cost).diagnose(style, **keywords)
        right.assert_ok()
        assert "no biases" in " ".join(str(right).split())
        wrong = Work(hidden, biases=biases, cost=cost, slip="slope_missing")
        report = wrong.diagnose(style, **keywords)
        assert (report.equations, report.mistakes) == (["recursion"], ["slope_missing"])


@pytest.mark.parametrize("sizes", [(2, 1, 2), (1, 1, 1, 1), (3, 2), (2, 2, 1)])
def test_narrow_networks_without_biases(sizes):
    for seed, hidden in itertools.product(range(4), ("relu", "tanh")):
        Work(hidden, biases="ignored").diagnose(sizes=sizes, seed=seed).assert_ok()


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("cost", [True, False])
def test_a_tanh_output_is_right_and_its_slips_are_named(style, cost):
    Work("tanh", "tanh", cost=cost).diagnose(style).assert_ok()
    Work("relu", "tanh", "mean", "ignored", cost).diagnose(style).assert_ok()
    for slip in ("slope_of_activation", "output_sign"):
        assert Work("tanh", "tanh", cost=cost, slip=slip).diagnose(style).mistakes == [slip]
    wrong = Work("tanh", "tanh", cost=cost, slip="output_slope_missing")
    assert wrong.diagnose(style, activation="tanh", output="tanh").mistakes == [wrong.slip]


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("scale", ["mean", "half_mean", "mean_of_sums"])
def test_a_mean_of_squared_errors_needs_no_cost_and_no_keyword(style, scale):
    for output in ("sigmoid", "linear"):
        Work(output=output, scale=scale, cost=False).diagnose(style).assert_ok()
    report = Work(scale=scale, cost=False, slip="slope_missing").diagnose(style)
    assert (report.equations, report.mistakes) == (["recursion"], ["slope_missing"])


@pytest.mark.parametrize("scale", ["half", "mean_of_sums", "half_sum"])
@pytest.mark.parametrize("sizes", [None, (3, 4, 3)])
def test_np_mean_beside_a_gradient_on_another_scale_is_a_remark(scale, sizes):
    report = Work(scale=scale, cost_scale="mean").diagnose(sizes=sizes)
    report.assert_ok()
    assert "not for a gradient check" in " ".join(str(report).split())
    assert "cost" not in passed(report)


def test_np_mean_with_its_own_gradient_still_needs_the_mean():
    assert Work(scale="mean", slip="not_averaged").diagnose().mistakes == ["not_averaged"]


def passed(report):
    text = " ".join(report.to_dict()["text"].split())
    return text.partition("Checked: " if report.ok else "Right so far: ")[2].partition(".")[0]


@pytest.mark.parametrize("biases", ["ignored", "absent"])
def test_a_wrong_recursion_without_biases_is_not_called_right(biases):
    report = Work(biases=biases, slip="odd").diagnose()
    assert (report.equations, report.layers, report.mistakes) == (["recursion"], [2, 3], [])
    assert "recursion" not in passed(report)
    assert "weight gradient" in passed(report)


def test_what_could_not_be_tested_is_not_called_right():
    assert "recursion" not in passed(Work().diagnose(sizes=(3, 2)))

    def nonsense(thetas, X, Y):
        return [np.c_[np.zeros(len(t)), np.sin(t[:, 1:] * X.sum())] for t in thetas]

    report = bp.diagnose(nonsense)
    assert (report.ok, passed(report)) == (False, "")


def test_biases_that_are_used_need_their_gradient():
    def forgets(thetas, X, Y, ridge):
        cost, gradients = Work().thetas(thetas, X, Y, ridge)
        return cost, [np.c_[0 * g[:, 0], g[:, 1:]] for g in gradients]

    assert bp.diagnose(forgets).equations == ["weight_gradient"]


def test_an_unknown_activation_with_its_own_slope_is_sent_to_the_script_form(monkeypatch):
    monkeypatch.setitem(UNITS, "softplus", (lambda z: np.logaddexp(0, z), lambda a: -np.expm1(-a)))
    assert "do fit the cost" in str(Work("softplus").diagnose())
    assert "do fit the cost" not in str(Work("softplus", slip="slope_missing").diagnose())
