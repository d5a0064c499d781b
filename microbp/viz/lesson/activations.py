"""The formulas of the functions that a calculator has no key for."""

from functools import partial

from microbp.viz.formula import Formula, call, literal

_exp, _ONE = partial(call, "exp"), literal(1)
_MEANINGS = {
    "sigmoid": lambda u: _ONE / (_ONE + _exp(-u)),
    "tanh": lambda u: (_exp(u) - _exp(-u)) / (_exp(u) + _exp(-u)),
    "relu": lambda u: call("max", u, literal(0)),
    "softplus": lambda u: call("log", _ONE + _exp(u)),
    "softmax": lambda u: _exp(u) / call("sum", _exp(u)),
    "logsumexp": lambda u: call("log", call("sum", _exp(u))),
}


def spelt_out(function: str, u: Formula) -> Formula | None:
    """The function of u in elementary terms, or None if there is no need or no way.

    >>> spelt_out("sigmoid", literal(-2)).text
    '1 / (1 + exp(−(−2)))'
    """
    return _MEANINGS[function](u) if function in _MEANINGS else None
