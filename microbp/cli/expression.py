"""Build the graph of a typed expression by walking its syntax tree. Nothing typed is ever run."""

import ast
import difflib
import math
import operator
import reprlib
import unicodedata
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

import microbp
from microbp.engine import Value

MAX_LENGTH = 10_000  # characters
MAX_DEPTH = 200  # operations inside one another; a + b + c is two deep

_ONE_ARGUMENT = (
    "abs arccos arcsin arctan cos cosh exp expm1 log log10 log1p log2 relu sigmoid sign sin sinh "
    "softplus sqrt square tan tanh"
)
FUNCTIONS = {  # each with its number of arguments
    **dict.fromkeys(_ONE_ARGUMENT.split(), 1),
    **dict.fromkeys(["arctan2", "hypot", "logaddexp", "max", "maximum", "min", "minimum"], 2),
    **dict.fromkeys(["clip", "where"], 3),
}
_SYNONYMS = {"max": "maximum", "min": "minimum"}
_CONSTANTS = {"pi": math.pi, "e": math.e}
_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: lambda x: x,
}
_COMPARISONS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}
_TOO_DEEP = f"the expression is nested past the limit of {MAX_DEPTH} operations inside one another."


def variables(assignments: Iterable[str]) -> dict[str, Value]:
    """Turn words such as "w=2" into labelled leaves."""
    leaves: dict[str, Value] = {}
    for assignment in assignments:
        typed, equals, text = (piece.strip() for piece in assignment.partition("="))
        name = unicodedata.normalize("NFKC", typed)  # as Python reads the names in an expression
        if not (equals and name.isidentifier()):
            raise ValueError(
                f"{reprlib.repr(assignment)} is not a value for a variable, such as x=0.5. "
                "If it is part of the expression, put the whole expression in quotes."
            )
        if name in leaves:
            raise ValueError(f"the variable {typed} is given a value twice.")
        try:
            leaves[name] = Value(float(text), label=typed)
        except ValueError:
            raise ValueError(
                f"the value of {typed} is {reprlib.repr(text)}, which is not a number such as 0.5."
            ) from None
    return leaves


def evaluate(expression: str, leaves: Mapping[str, Value]) -> Value:
    """Compute the expression on the leaves, or raise a ValueError that says what is wrong with it.

    >>> evaluate("max(0, 3*x + 1)", variables(["x=2"])).data
    7.0
    """
    expression = expression.strip()
    tree = _parse(expression)
    walk = _Walk(expression, leaves)
    with np.errstate(all="ignore"):
        result = walk.value(tree, depth=0)
    if walk.missing:
        names, hint = ", ".join(walk.missing), " ".join(f"{name}=1" for name in walk.missing)
        raise ValueError(f"no value is given for {names}. After the expression, add such as {hint}")
    if not isinstance(result, Value):
        raise ValueError("the expression has no variable to differentiate by. Try 'x*x + 1' x=3")
    return result


def _parse(expression: str) -> ast.expr:
    if not expression:
        raise ValueError("the expression is empty. Try 'x*x + 1' x=3")
    if len(expression) > MAX_LENGTH:
        raise ValueError(
            f"the expression has {len(expression):,} characters, past the limit of {MAX_LENGTH:,}."
        )
    if "^" in expression:
        raise ValueError("^ is not a power here. Write ** for it, as in x**2.")
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(expression, mode="eval").body
    except (RecursionError, MemoryError):  # the two ways in which Python's parser gives up
        raise ValueError(_TOO_DEEP) from None
    except (SyntaxError, ValueError) as error:
        reason, column = getattr(error, "msg", str(error)), getattr(error, "offset", None)
        if "too many nested" in reason:
            raise ValueError(_TOO_DEEP) from None
        place = f" at character {column}" if column else ""
        raise ValueError(
            f"cannot read the expression{place}: {reason}. Write it as in Python, with a * for "
            "every product, such as 'sigmoid(2*x + b)'."
        ) from None


class _Walk:
    """Evaluates the few kinds of syntax that arithmetic needs, and refuses all others."""

    def __init__(self, source: str, leaves: Mapping[str, Value]) -> None:
        self._source, self._leaves = source, leaves
        self.missing: dict[str, None] = {}

    def value(self, tree: ast.expr, depth: int) -> Any:
        if depth > MAX_DEPTH:
            raise ValueError(_TOO_DEEP)
        match tree:
            # Constants are NumPy floats, so 1/0 is ∞, and 9**9**9 overflows at once.
            case ast.Constant(int() | float() as x) if not isinstance(x, bool):
                return np.float64(x if x <= float(np.finfo(float).max) else math.inf)
            case ast.Name(name) if name in self._leaves:
                return self._leaves[name]
            case ast.Name(name):
                if name not in _CONSTANTS:
                    self.missing[name] = None
                return np.float64(_CONSTANTS.get(name, math.nan))
            case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)](self.value(operand, depth + 1))
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                operands = self.value(left, depth + 1), self.value(right, depth + 1)
                return _OPERATORS[type(op)](*operands)
            case ast.Call(function, arguments, []):
                return self._call(self._typed(function), arguments, depth + 1)
        raise ValueError(
            f"{reprlib.repr(self._typed(tree))} is not allowed. An expression has numbers, "
            "variables, + - * / **, and functions such as exp(x)."
        )

    def _call(self, name: str, arguments: list[ast.expr], depth: int) -> Any:
        if name not in FUNCTIONS:
            close = difflib.get_close_matches(name[-30:].lower(), FUNCTIONS, n=1)
            hint = f" Did you mean {close[0]}?" if close else ""
            known = ", ".join(sorted(FUNCTIONS))
            raise ValueError(f"unknown function {reprlib.repr(name)}.{hint} Choose from {known}.")
        if len(arguments) != FUNCTIONS[name]:
            wanted = ["one argument", "two arguments", "three arguments"][FUNCTIONS[name] - 1]
            raise ValueError(f"{name} takes {wanted}, not {len(arguments)}.")
        values = [self._condition(arguments[0], depth)] if name == "where" else []
        for argument in arguments[len(values) :]:
            values.append(self.value(argument, depth))
        result = getattr(microbp, _SYNONYMS.get(name, name))(*values)
        return result if isinstance(result, Value) else np.float64(result)

    def _condition(self, tree: ast.expr, depth: int) -> bool:
        match tree:
            case ast.Compare(left, [op], [right]) if type(op) in _COMPARISONS:
                sides = self.value(left, depth + 1), self.value(right, depth + 1)
                return bool(_COMPARISONS[type(op)](*sides))
        raise ValueError("where needs one comparison first, as in where(x > 0, x, 0).")

    def _typed(self, tree: ast.expr) -> str:
        if isinstance(tree, ast.Name):
            return tree.id
        return ast.get_source_segment(self._source, tree) or self._source
