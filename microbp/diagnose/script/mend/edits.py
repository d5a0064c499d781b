"""The small edits that might mend an expression, given the numbers that are in scope there."""

import ast
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from microbp.engine.op import Number

_OPPOSITES: dict[type, str] = {ast.Add: "-", ast.Sub: "+", ast.Mult: "/", ast.Div: "*"}
_OPPOSITES |= {ast.Lt: ">", ast.LtE: ">", ast.Gt: "<=", ast.GtE: "<"}
_PLACES = (ast.Name, ast.Attribute, ast.Subscript)


class Swap(NamedTuple):
    """New text for a part of an expression, and the slip that it would mend."""

    node: ast.expr
    text: str
    slip: str | None = None


class Editor:
    """`value` evaluates text where the statement runs, and gives None where that is no number."""

    def __init__(
        self,
        text: Callable[[ast.AST], str],
        value: Callable[[str], Number],
        scope: list[ast.AST],
        functions: list[str],
    ) -> None:
        self.text, self.value, self.functions = text, value, functions
        nodes = [node for part in scope for node in ast.walk(part)]
        places = [x for x in nodes if isinstance(x, _PLACES) and _is_plain(x)]
        self.names = list(
            dict.fromkeys([*map(text, places), *(x.arg for x in nodes if isinstance(x, ast.arg))])
        )
        constants = (x for x in nodes if isinstance(x, ast.Constant) and type(x.value) is float)
        self.floats = list(dict.fromkeys(map(text, constants)))
        self.known = {name: x for name in self.names if (x := value(name)) is not None}
        self.counts = [
            name
            for name, x in self.known.items()
            if x.shape == () and x.dtype.kind == "i" and x > 1
        ]
        self.counts += [f"len({name})" for name, x in self.known.items() if x.ndim and len(x) > 1]
        self.counts += [f"{name}.shape[1]" for name, x in self.known.items() if x.ndim > 1]
        self.rates = [
            name for name, x in self.known.items() if x.shape == () and x.dtype.kind == "f"
        ]
        # The script's own formulas, as it calls them: `slope(a)`, or `sigmoid(a, True)`.
        short = {name.split(".")[-1] for name in functions}
        calls = (x for x in nodes if isinstance(x, ast.Call) and x.args)
        self.formulas = [
            (text(x.func), "".join(f", {text(a)}" for a in [*x.args[1:], *x.keywords]))
            for x in calls
            if text(x.func).split(".")[-1] in short
            or text(x).endswith("True)") > ("axis" in text(x))
        ] + [(name, "") for name in functions]

    def like(self, x: Number) -> list[str]:
        """The names whose numbers have the shape of x."""
        return [
            name
            for name, y in self.known.items()
            if y.shape == x.shape and (y.ndim or y.dtype.kind == "f")
        ]

    def slopes(self, x: Number) -> Iterator[str]:
        """The ways to write an activation's slope, for an error shaped like x."""
        for name in self.like(x):
            for function, rest in dict.fromkeys(self.formulas):
                yield f"{function}({name}{rest})"
            if np.all(np.abs(self.known[name]) <= 1):
                if np.all(self.known[name] >= 0):
                    yield f"{name} * (1 - {name})"
                yield f"(1 - {name} ** 2)"
            yield f"({name} > 0)"

    def swaps(self, root: ast.expr) -> Iterator[Swap]:
        """The plainest edits first."""
        called = {x.func for x in ast.walk(root) if isinstance(x, ast.Call)}
        nodes = [x for x in ast.walk(root) if isinstance(x, ast.expr) and x not in called]
        inside = {y for x in nodes if isinstance(x, ast.Subscript) for y in ast.walk(x.slice)}
        values = {x: self.value(self.text(x)) for x in nodes}
        for name_node in (x for x in nodes if isinstance(x, ast.Name | ast.Attribute)):
            stem = re.sub(r"\d+", "0", self.text(name_node))  # copied from another layer's line
            alike = (x for x in self.known if re.sub(r"\d+", "0", x) == stem)
            yield from (Swap(name_node, x, "wrong_variable") for x in alike)
        for node in nodes:
            yield from self._of_form(node, node in inside)
        terms = [x for x in nodes if x not in inside and values[x] is not None]
        for node in terms:
            if isinstance(node, _PLACES):
                yield from self._other_names(node, values[node], root)
        for node in terms:
            yield from self._of_numbers(node, values[node], node is root)
        for node in nodes:  # in a comprehension, whose variables cannot be evaluated from outside
            if isinstance(node, ast.Name) and values[node] is None:
                loop = [
                    x.id for x in nodes if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Store)
                ]
                yield from (Swap(node, name) for name in loop if node.id in loop)
        for name in dict.fromkeys(self.text(x) for x in terms if isinstance(x, _PLACES)):
            pattern = re.compile(rf"(?<![\w.]){re.escape(name)}(?![\w\[])")
            if name in self.known and len(pattern.findall(self.text(root))) > 1:
                for other in self.like(self.known[name]):
                    is_z = _is_activation(self.known[other], self.known[name])
                    new = other.join(pattern.split(self.text(root)))
                    yield Swap(root, new, "slope_formula_on_z" if is_z else None)

    def _of_form(self, node: ast.expr, in_index: bool) -> Iterator[Swap]:
        text = self.text
        match node:
            case ast.BinOp(left, op, right):
                a, b = f"({text(left)})", f"({text(right)})"
                is_slope = isinstance(op, ast.Mult) and ("1 -" in b or isinstance(right, ast.Call))
                if not isinstance(op, ast.MatMult):
                    yield Swap(node, text(left), "output_slope_extra" if is_slope else None)
                    yield Swap(node, text(right))
                if type(op) in _OPPOSITES:
                    yield Swap(node, f"{a} {_OPPOSITES[type(op)]} {b}")
                if isinstance(op, ast.Add | ast.Mult):
                    yield Swap(node, f"{a} {'*' if isinstance(op, ast.Add) else '+'} {b}")
                if isinstance(op, ast.Sub | ast.MatMult):
                    yield Swap(node, f"{b} {'-' if isinstance(op, ast.Sub) else '@'} {a}")
                if isinstance(op, ast.Mult) and isinstance(left, ast.BinOp) and "1" in b:
                    yield Swap(node, text(left.left), "output_slope_extra")
            case ast.Compare(left, [op], [right]) if type(op) in _OPPOSITES:
                yield Swap(node, f"{text(left)} {_OPPOSITES[type(op)]} {text(right)}")
                yield Swap(
                    node, f"{text(left)} {'>' if isinstance(op, ast.GtE) else '<='} {text(right)}"
                )
            case ast.UnaryOp(ast.USub(), operand):
                yield Swap(node, text(operand))
            case ast.Attribute(array, "T") | ast.Call(ast.Attribute(array, "transpose"), []):
                yield Swap(node, text(array), "transpose_missing")
            case ast.Constant(int() | float() as n) if not isinstance(n, bool):
                yield from (Swap(node, str(k)) for k in (0, 1, 2, 3) if k != n and abs(k - n) <= 1)
                yield from (Swap(node, other) for other in self.floats if isinstance(n, float))
            case ast.Call(ast.Attribute(_, "sum" | "mean" as name) as function, args):
                other = text(function)[: -len(name)] + ("mean" if name == "sum" else "sum")
                yield Swap(node, other + text(node)[len(text(function)) :], "mean_and_sum_mixed")
                given = [text(args[0])] if args and self.value(text(function.value)) is None else []
                for axis in ("axis=0", "axis=1", "axis=0, keepdims=True", "axis=1, keepdims=True"):
                    for f in (text(function), other):
                        yield Swap(node, f"{f}({', '.join([*given, axis])})")
                yield Swap(node, given[0] if given else text(function.value))
            case ast.Call(function, [first, second], []):
                yield Swap(
                    node,
                    f"{text(function)}({text(second)}, {text(first)})",
                    "outer_product_transposed",
                )
        if isinstance(node, ast.Call) and node.args:
            yield Swap(
                node,
                text(node.args[0]),
                "slope_of_activation" if "transp" not in text(node.func) else None,
            )
            if text(node.func) in self.functions:
                slip = "slope_of_other_activation"
                yield from (Swap(node.func, name, slip) for name in self.functions)
        if in_index and isinstance(node, ast.Name | ast.UnaryOp):
            indices = [
                name for name, x in self.known.items() if not x.shape and x.dtype.kind == "i"
            ]
            forms = [f"{text(node)} + 1", f"{text(node)} - 1", *indices]
            yield from (Swap(node, form, "wrong_index") for form in forms)
        if isinstance(node, ast.Subscript):
            for old, new in (":-1", "1:"), ("1:", ":-1"), ("0:-1", "1:"):
                if old in text(node):
                    yield Swap(node, text(node).replace(old, new), "wrong_column_dropped")

    def _other_names(self, node: ast.expr, x: Number, root: ast.expr) -> Iterator[Swap]:
        name = self.text(node)
        for other in self.like(x):
            slip = "wrong_variable"
            if _is_activation(x, self.known[other]):
                slip = "slope_of_activation"
            elif _is_activation(self.known[other], x):
                slip = "slope_formula_on_z"
            yield Swap(node, other, slip)
        if x.ndim == 2 and len(x) == len(x.T):
            yield Swap(node, f"{name}.T", "transpose_missing")
        for function in self.functions if self.like(x) else ():
            yield Swap(node, f"{function}({name})", "slope_formula_on_z")
        match node:
            case ast.Subscript(_, ast.BinOp(ast.Name(index), ast.Sub(), ast.Constant(1))):
                for start in [*self.like(x), f"0 * {name}"]:
                    yield Swap(node, f"{name} if {index} > 0 else {start}", "initial_state_missed")

    def _of_numbers(self, node: ast.expr, x: Number, is_root: bool) -> Iterator[Swap]:
        text = self.text(node)
        if x.dtype.kind != "f" and not is_root:
            return
        applied_twice = []  # the short formulas that x is the slope of, if taken of an activation
        for name in self.like(x):
            t = np.tanh(self.known[name] / 2)
            applied_twice += [f"{name} * (1 - {name})"] * np.allclose(x, (1 - t * t) / 4)
            applied_twice += [f"(1 - {name} ** 2)"] * np.allclose(
                x, np.cosh(self.known[name]) ** -2
            )
        for slope in self.slopes(x):
            is_sent_back = not is_root and isinstance(node, _PLACES)
            yield Swap(
                node,
                f"({text}) * {slope}",
                "raw_error_sent_back" if is_sent_back else "slope_missing",
            )
            if is_root or not isinstance(node, (*_PLACES, ast.Constant)):
                twice = slope in applied_twice
                yield Swap(
                    node, slope, "slope_of_activation" if twice else "slope_of_other_activation"
                )
            if (
                isinstance(node, ast.BinOp)
                and isinstance(node.op, ast.Mult)
                and isinstance(node.left, ast.BinOp)
            ):
                yield Swap(
                    node, f"({self.text(node.left.left)}) * {slope}", "slope_of_other_activation"
                )
        is_unit = isinstance(node, (ast.Call, *_PLACES)) and np.all((x >= 0) & (x <= 1))
        if is_unit:  # half a sigmoid's slope
            yield Swap(node, f"{text} * (1 - {text})")
        if not is_root:
            return
        yield Swap(node, f"-({text})")
        yield Swap(node, f"2 * ({text})")
        for factor in dict.fromkeys([*self.counts, *self.rates, "2"]):
            yield Swap(node, f"({text}) / {factor}")
            yield Swap(node, f"({text}) * {factor}")
        for name in self.like(x):
            yield Swap(node, f"({text}) * {name}")
            yield Swap(node, f"({text}) * (1 - {name})")
            yield Swap(node, f"({text}) + {name}")
            for rate in self.rates if x.ndim else ():
                for factor in (rate, f"2 * {rate}", *(f"{rate} / {n}" for n in self.counts[:2])):
                    yield Swap(node, f"({text}) + {factor} * {name}", "ridge_missing")

    def steps_for(self, shape: tuple[int, ...]) -> Iterator[str]:
        """The steps that might be written for a parameter of this shape, which has none."""
        for name, x in self.known.items():
            sums = [
                f"{name}.{f}(axis={k}{keep})"
                for f in ("sum", "mean")
                for k in range(x.ndim)
                for keep in ("", ", keepdims=True")
            ]
            products = [
                p
                for other, y in self.known.items()
                if x.ndim == y.ndim == len(shape) == 2
                for p in [f"{name}.T @ {other}"] * ((x.shape[1], y.shape[1]) == shape)
                + [f"{name} @ {other}.T"] * ((len(x), len(y)) == shape)
            ]
            for form in [name, *sums, *[f"{name}.sum()"] * bool(x.ndim), *products]:
                if (y := self.value(form)) is not None and y.shape == shape:
                    for step in [*(f"{rate} * {form}" for rate in self.rates), form]:
                        yield step
                        yield from (f"{step} / {n}" for n in self.counts[:6])


def _is_plain(node: ast.AST) -> bool:
    """Whether reading it can have no effect."""
    return all(
        not isinstance(x, ast.Call) or getattr(x.func, "id", "") in ("str", "len")
        for x in ast.walk(node)
    )


def _is_activation(a: Number, z: Number) -> bool:
    return not np.array_equal(a, z) and any(
        np.allclose(a, h) for h in (1 / (1 + np.exp(-1.0 * z)), np.tanh(z), z * (z > 0))
    )
