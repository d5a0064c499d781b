import math
import pickle

import pytest

import microbp as bp


@pytest.mark.parametrize(
    ("activation", "h"),
    [
        ("tanh", math.tanh),
        ("sigmoid", lambda z: 1 / (1 + math.exp(-z))),
        ("softplus", lambda z: math.log(1 + math.exp(z))),
        ("linear", lambda z: z),
        ("relu", lambda z: 0.0),
        (bp.sin, math.sin),
    ],
)
def test_the_activation_is_on_all_layers_but_the_last(activation, h):
    model = bp.nn.MLP(1, [1, 1], activation=activation)
    for parameter in model.parameters():
        parameter.data = 1.0
    assert pickle.loads(pickle.dumps(model))([-3.0]).data == pytest.approx(h(-2) + 1)


def test_an_unknown_activation_is_refused_with_the_choices():
    with pytest.raises(ValueError, match=r"'tanh'.*not 'Tanh'"):
        bp.nn.MLP(1, [1], activation="Tanh")
