"""The same programs on micrograd and on microbp, with only the imports changed."""

import random

import micrograd.engine
import micrograd.nn
import pytest

import microbp.engine
import microbp.nn

PACKAGES = [(micrograd.engine.Value, micrograd.nn), (microbp.engine.Value, microbp.nn)]


def expression(Value, nn):
    p, q = Value(1.5), Value(-3)
    r = (p * q + 7).relu() + (q - p) ** 2
    r += 2 / p - r / 4
    r *= (-q).relu() + (1 - p).relu() + q**-1
    r.backward()
    return [r.data, p.grad, q.grad]


def training(Value, nn):
    random.seed(3)
    model = nn.MLP(2, [5, 4, 1])
    points = [([random.uniform(-1, 1), random.uniform(-1, 1)], (-1) ** k) for k in range(8)]
    for _ in range(5):
        loss = sum((1 + -y * model(list(map(Value, x)))).relu() for x, y in points) / len(points)
        loss = loss + 1e-3 * sum(p * p for p in model.parameters())
        model.zero_grad()
        loss.backward()
        for p in model.parameters():
            p.data -= 0.1 * p.grad
    return [loss.data, model([0.3, -0.2]).data, *(p.data for p in model.parameters())]


@pytest.mark.parametrize("program", [expression, training])
def test_the_numbers_are_the_same(program):
    theirs, ours = (program(*package) for package in PACKAGES)
    assert ours == pytest.approx(theirs, rel=1e-12)


def test_models_print_the_same():
    theirs, ours = (repr(nn.MLP(2, [3, 1])) for _, nn in PACKAGES)
    assert ours == theirs


def test_a_graph_can_be_walked_by_prev_and_op():
    def walk(node):
        return node._op, node.data, sorted(map(walk, node._prev))

    theirs, ours = (walk(Value(2.0) * Value(3.0) + Value(4.0)) for Value, _ in PACKAGES)
    assert ours == theirs


def test_a_neuron_refuses_the_wrong_number_of_inputs():
    with pytest.raises(ValueError, match="2 inputs, but got 3"):
        microbp.nn.Neuron(2)([1.0, 2.0, 3.0])
