"""The same proof with symbols, so that it holds for all weights, inputs and targets at once.

A rule is an ordinary function, so it runs on whatever number a Value holds. Here each Value holds a
SymPy expression. The engine's own rules and reverse pass then leave expressions as adjoints, and
their difference from the textbook's recursion must simplify to 0.
"""

import operator
from itertools import pairwise

import pytest
import sympy

import microbp as bp
from microbp.engine import table
from microbp.engine.value import Arithmetic

SIZES = (2, 3, 2, 2)
L = len(SIZES)
h = sympy.Function("h")  # the sigmoid, left unexpanded so that the expressions stay short


class Symbolic(Arithmetic):
    """A SymPy expression as the engine's number. It knows values only, and no derivative."""

    VALUES = {  # noqa: RUF012
        "add": operator.add,
        "subtract": operator.sub,
        "multiply": operator.mul,
        "chain": operator.mul,
        "divide": operator.truediv,
        "negative": operator.neg,
        "exp": sympy.exp,
        "log": sympy.log,
        "tanh": sympy.tanh,
        "sigmoid": h,
    }

    def __init__(self, expression):
        self.expression = expression

    def _apply(self, op, args, **params):
        return Symbolic(self.VALUES[op.name](*map(expression_of, args)))


def expression_of(x):
    return x.expression if isinstance(x, Symbolic) else sympy.Rational(x)


def leaves(matrix):
    return [[bp.Value(Symbolic(entry)) for entry in row] for row in matrix.tolist()]


def adjoints(nodes):
    return sympy.Matrix([[expression_of(node.grad) for node in row] for row in nodes])


def symbols(name, rows, columns):
    return sympy.Matrix(rows, columns, lambda j, k: sympy.Symbol(f"{name}_{j}{k}"))


x, y = symbols("x", SIZES[0], 1), symbols("y", SIZES[-1], 1)
theta = {n: symbols(f"θ{n}", s, r + 1) for n, (r, s) in enumerate(pairwise(SIZES), start=1)}


def by_the_engine():
    """∂C/∂z and ∂C/∂Θ by layer, from a literal graph of C."""
    weights, z = {n: leaves(theta[n]) for n in theta}, {}
    a = [node for [node] in leaves(x)]
    for n in theta:
        z[n + 1] = [sum(map(operator.mul, row, [1, *a])) for row in weights[n]]
        a = [bp.sigmoid(z_j) for z_j in z[n + 1]]
    C = -sum(
        y_k * bp.log(a_k) + (1 - y_k) * bp.log(1 - a_k)
        for a_k, [y_k] in zip(a, leaves(y), strict=True)
    )
    C.backward()
    return {n: adjoints([z[n]]).T for n in z}, {n: adjoints(weights[n]) for n in weights}


def by_the_textbook():
    """δ and δaᵀ by layer, from the recursion."""
    a = {1: x}
    for n in theta:
        a[n + 1] = (theta[n] * sympy.Matrix([1, *a[n]])).applyfunc(h)
    delta = {L: a[L] - y}
    for n in range(L - 1, 1, -1):
        h_prime = a[n].applyfunc(lambda a_j: a_j * (1 - a_j))
        delta[n] = (theta[n][:, 1:].T * delta[n + 1]).multiply_elementwise(h_prime)
    return delta, {n: delta[n + 1] * sympy.Matrix([1, *a[n]]).T for n in theta}


def simplifies_to_zero(difference):
    """Each h(...) is one unknown. What is left is a ratio of polynomials, which cancels or not."""
    unknowns = {a: sympy.Dummy() for a in difference.atoms(h)}
    entries = difference.xreplace(unknowns)
    field, *_ = sympy.field(list(entries.free_symbols | {x[0]}), sympy.QQ)
    return all(field.from_expr(entry) == 0 for entry in entries)


@pytest.fixture(scope="module")
def both():
    return by_the_engine(), by_the_textbook()


def test_the_sigmoid_rule_is_the_derivative_of_its_definition():
    t = sympy.Symbol("t")
    node = bp.Value(Symbolic(t))
    bp.sigmoid(node).backward()
    slope = expression_of(node.grad)
    definition = 1 / (1 + sympy.exp(-t))
    assert slope == h(t) * (1 - h(t))
    assert sympy.simplify(slope.subs(h(t), definition) - definition.diff(t)) == 0


def test_the_tanh_rule_is_the_derivative_of_its_definition():
    t = sympy.Symbol("t")
    node = bp.Value(Symbolic(t))
    bp.tanh(node).backward()
    definition = (sympy.exp(2 * t) - 1) / (sympy.exp(2 * t) + 1)
    assert sympy.simplify(expression_of(node.grad).rewrite(sympy.exp) - definition.diff(t)) == 0


@pytest.mark.parametrize("layer", range(2, L + 1))
def test_the_adjoint_of_z_is_the_recursions_delta(both, layer):
    (adjoint, _), (delta, _) = both
    assert adjoint[layer].has(y[0])
    assert simplifies_to_zero(adjoint[layer] - delta[layer])


@pytest.mark.parametrize("layer", range(1, L))
def test_the_adjoint_of_theta_is_delta_times_a(both, layer):
    (_, adjoint), (_, gradient) = both
    assert simplifies_to_zero(adjoint[layer] - gradient[layer])


def test_a_wrong_rule_leaves_a_remainder(monkeypatch):
    """The expressions do come from the rule table: change a rule, and the proof fails."""
    monkeypatch.setattr(table.sigmoid, "partials", (lambda h, x: h * (1 + h),))
    (adjoint, _), (delta, _) = by_the_engine(), by_the_textbook()
    assert not simplifies_to_zero(adjoint[L] - delta[L])
