"""Write a recorded step, its partials and its shares as formulas."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from microbp.engine.op import Number, quietly
from microbp.ops.shape import Scattered, shape_of, unbroadcast
from microbp.ops.steps import Step
from microbp.viz.escape import one_line
from microbp.viz.formula import ELLIPSIS, Formula, Rank, call, infix, literal, words
from microbp.viz.symbols import Symbol, applied

_MOST_ARGUMENTS = 5
_MOST_IN_A_SHARE = 10  # operations; past it, a rule is mostly bookkeeping
_RELATIONS = {
    "less": ("<", "<"),
    "less_equal": ("≤", r"\le"),
    "greater": (">", ">"),
    "greater_equal": ("≥", r"\ge"),
    "equal": ("=", "="),
    "not_equal": ("≠", r"\ne"),
}


class Rules:
    """A step, with a formula to stand for its result and for each input that is not a constant."""

    def __init__(
        self, step: Step, result: Formula, inputs: Sequence[Formula | None], digits: int
    ) -> None:
        self._step, self._digits = step, digits
        self._h = Symbol(step.result, result)
        self._inputs = list(map(Symbol, step.seen, inputs))

    def forward(self) -> Formula:
        """What the step computed."""
        step = self._step
        whole = applied(step.op.name, self._inputs, step.params, step.result)
        return self._as_call(whole) if _only_reshapes(whole) else self._written(whole)

    @quietly
    def partial(self, i: int) -> Formula:
        """∂result/∂input of an elementwise step: its rule, or f′ if that takes no symbols."""
        op = self._step.op
        assert op.elementwise
        try:
            slope = op.slope(i, self._h, self._inputs)
        except Exception:  # a user's rule may refuse a symbol in any way; the numbers still stand
            slope = applied(f"{op.name}′", [self._h, *self._inputs], {}, None)
        return self._written(slope)

    @quietly
    def share(self, i: int, adjoint: Symbol) -> Formula | None:
        """What an input receives of the adjoint, or None if no short formula can be found."""
        step = self._step
        try:
            share = step.op.share(i, adjoint, self._h, self._inputs, **step.params)
            if isinstance(share, Scattered):
                at = f" at [{_index(step.params['index'])}]"
                return words("zeros") + self._written(adjoint).followed_by(at)
            share = unbroadcast(share, shape_of(step.seen[i]))
        except Exception:  # as for a partial
            return None
        tangled = isinstance(share, Symbol) and share.operations > _MOST_IN_A_SHARE
        written = None if tangled else self._written(share)
        # A primitive's pullback that takes no symbols leaves only its name, f′.
        return None if written and f"{step.op.name}′(" in written.text else written

    def _written(self, x: Number) -> Formula:
        if not isinstance(x, Symbol):
            return literal(x, self._digits)
        if not x.operation:
            return x.formula or literal(x.value, self._digits)
        match x.operation, x.args:
            case "add" | "subtract", args if not any(arg.operation or arg.formula for arg in args):
                return literal(x.value, self._digits)  # the power rule's 3 − 1
            case "add", [left, right]:
                return self._written(left) + self._written(right)
            case "subtract" | "gap", [left, right]:
                return self._written(left) - self._written(right)
            case "multiply" | "chain", [left, right]:
                return self._written(left) * self._written(right)
            case "divide", [left, right]:
                return self._written(left) / self._written(right)
            case "power", [left, right]:
                base, power = self._written(left), self._written(right)
                return base if power.text == "1" and right.operation else base**power
            case "square", [only]:
                return self._written(only) ** 2
            case "negative", [only]:
                return -self._written(only)
            case "copy", [only]:
                return self._written(only)
            case "matmul" | "chain_matmul", [left, right]:
                whole = self._outer(left, right)
                return whole or _matrix_product(self._written(left), self._written(right), x)
            case "index", [only]:
                return self._written(only).bracketed().followed_by(f"[{_index(x.params['index'])}]")
            case "where", [condition, *branches] if condition.operation in _RELATIONS:
                return call("where", self._condition(condition), *map(self._written, branches))
            case operation, _ if operation in _RELATIONS:
                test = self._condition(x)
                latex = rf"(1 \text{{ if }} {test.latex} \text{{, else }} 0)"
                return Formula(f"(1 if {test.text}, else 0)", latex, numeric=test.numeric)
        return self._as_vector(x) or self._as_call(x)

    def _condition(self, x: Symbol) -> Formula:
        left, right = map(self._written, x.args)
        if x.operation == "not_equal" and x.args[0].operation in _RELATIONS and right.text == "0":
            return self._condition(x.args[0])
        sign, latex = _RELATIONS[x.operation]
        return Formula(
            f"{left.text} {sign} {right.text}",
            f"{left.latex} {latex} {right.latex}",
            Rank.RELATION,
            left.numeric and right.numeric,
        )

    def _outer(self, left: Symbol, right: Symbol, turned: bool = False) -> Formula | None:
        """A column times a row. As [1, 2] @ [3, 4]ᵀ it would read as a row times a column."""
        if len(left.shape) != 2 or left.shape[1] != 1:
            return None
        factors = [_unshaped(left), _unshaped(right)]
        if any(np.size(x.value) == 1 for x in factors) or all(len(x.shape) > 1 for x in factors):
            return None
        return call("outer", *map(self._written, factors[::-1] if turned else factors))

    def _as_vector(self, x: Symbol) -> Formula | None:
        """In the maths a vector is a column already, and a row is its transpose."""
        if _is_transpose(x):
            return self._transposed(x.args[0])
        if _keeps_entries(x):
            return self._written(x.args[0])
        return None

    def _transposed(self, x: Symbol) -> Formula:
        if _is_transpose(x):
            return self._written(x.args[0])
        if _keeps_entries(x):
            return self._transposed(x.args[0])
        if x.operation == "chain_matmul":
            left, right = map(self._transposed, x.args)
            return self._outer(x.args[0], x.args[1], turned=True) or _matrix_product(right, left, x)
        if np.size(x.value) == 1:
            return self._written(x)
        whole = self._written(x).bracketed()
        return Formula(f"{whole.text}ᵀ", rf"{{{whole.latex}}}^{{\top}}", numeric=whole.numeric)

    def _as_call(self, x: Symbol) -> Formula:
        # A primitive's partial that takes no symbols is an operation f′ of (h, *inputs).
        args = x.args[1:] if x.operation.endswith("′") else x.args
        if len(args) > _MOST_ARGUMENTS:
            written = [*map(self._written, args[:3]), ELLIPSIS, self._written(args[-1])]
        else:
            written = list(map(self._written, args))
        return call(one_line(x.operation), *written, *map(words, _options(x)))


def _matrix_product(left: Formula, right: Formula, product: Symbol) -> Formula:
    if any(np.size(factor.value) == 1 for factor in product.args):
        return left * right
    return infix(left, "@", r"\mathbin{@}", right, Rank.PRODUCT)


def _as_matrix(x: Symbol) -> tuple[int, ...]:
    return (*x.shape, 1, 1)[:2] if len(x.shape) < 2 else x.shape


def _only_reshapes(x: Symbol) -> bool:
    return x.operation in ("reshape", "sum") and np.size(x.value) == np.size(x.args[0].value)


def _unshaped(x: Symbol) -> Symbol:
    """The vector that a row or a column was made of."""
    while _only_reshapes(x) or x.operation == "transpose":
        x = x.args[0]
    return x


def _keeps_entries(x: Symbol) -> bool:
    return _only_reshapes(x) and _as_matrix(x) == _as_matrix(x.args[0])


def _is_transpose(x: Symbol) -> bool:
    if x.operation == "transpose":
        return bool(x.params.get("axes") == (1, 0))
    turned = _only_reshapes(x) and _as_matrix(x) == _as_matrix(x.args[0])[::-1]
    return turned and 1 in _as_matrix(x) and not _keeps_entries(x)


def _options(x: Symbol) -> list[str]:
    """The parameters that a reader needs, in NumPy's words."""
    if x.operation in ("reshape", "broadcast_to"):
        return [str(x.shape)]
    params, dimensions = dict(x.params), len(x.args[0].shape)
    if isinstance(axes := params.pop("axes", None), tuple):
        if x.operation == "transpose":
            params["axes"] = str(axes)
        elif len(axes) < dimensions:
            params["axis"] = str(axes[0] if len(axes) == 1 else axes)
    if max(dimensions, len(x.shape)) < 2:
        params.pop("axis", None)
    params.pop("keepdims", None)
    plain = {key: value for key, value in params.items() if isinstance(value, int | float | str)}
    return [one_line(f"{key}={value}") for key, value in plain.items() if value is not False]


def _index(index: Sequence[Any]) -> str:
    def written(part: Any) -> str:
        if isinstance(part, slice):
            ends = ["" if end is None else str(end) for end in (part.start, part.stop, part.step)]
            return ":".join(ends if ends[2] else ends[:2])
        if isinstance(part, np.ndarray):
            return str(part.tolist()) if part.size <= _MOST_ARGUMENTS else "[…]"
        return "..." if part is ... else str(part)

    return ", ".join(map(written, index))
