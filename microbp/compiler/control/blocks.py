"""Turn the sides of a branch and the body of a loop into nested functions, called *blocks*.

Blocks share their function's variables. A block returns None, or the `Jump` with which it ended:

    if x < 0:           def <then>():
        return 0.0          return hooks.returning(0.0)
    y = x * x           def <else>():
                            nonlocal y
                            y = x * x
                        return hooks.returned(hooks.branch(x < 0, <then>, <else>)())
"""

import ast
import copy
from collections.abc import Iterable, Iterator
from itertools import count
from typing import Protocol

_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
_SUSPENDING = (ast.Yield, ast.YieldFrom, ast.Await)
# These built-ins read their caller's frame, which must therefore stay as it is.
_READING_THE_FRAME = frozenset({"locals", "vars", "dir", "eval", "exec"})
ITEM, _OUTCOME = "<item>", "<outcome>"


class Hook(Protocol):
    def __call__(self, name: str, *args: ast.expr) -> ast.Call:
        """The expression that calls the hook of this name."""


class Blocks:
    """Rewrites the statements of one function."""

    def __init__(self, function: ast.FunctionDef, hook: Hook) -> None:
        self._function, self._hook, self._numbers = function, hook, count()
        nodes = list(_own_nodes(function.body))
        self._globals = {x for node in nodes if isinstance(node, ast.Global) for x in node.names}
        self._free = {x for node in nodes if isinstance(node, ast.Nonlocal) for x in node.names}
        parameters = {x.arg for x in _parameters(function)}
        self._locals = (set(_bound_names(nodes)) | parameters) - self._globals - self._free

    def body(self) -> list[ast.stmt]:
        statements = self._function.body
        first = next(
            (k for k, x in enumerate(statements) if _jumps_from_inside(x)), len(statements)
        )
        new = self._statements(statements[:first], in_block=False)
        if rest := statements[first:]:
            name = self._define(new, rest)
            new.append(_at(ast.Return(self._hook("returned", called(name))), rest[0]))
        # An assignment that never runs makes each variable a local of the function itself.
        bindings = [_assignment(x, ast.Constant(None)) for x in sorted(self._locals)]
        declared = [ast.If(ast.Constant(False), bindings, [])] if bindings else []
        return [*self._declarations(self._free), *declared, *new] or [ast.Pass()]

    def _declarations(self, shared: set[str]) -> list[ast.stmt]:
        both = (ast.Global, self._globals), (ast.Nonlocal, shared)
        return [kind(sorted(names)) for kind, names in both if names]

    def _define(self, into: list[ast.stmt], body: list[ast.stmt], *parameters: str) -> ast.expr:
        """Add the definition of a block with these statements, and give its name."""
        if not body:
            return ast.Constant(None)
        return self._define_rewritten(into, self._statements(body), body[0], *parameters)

    def _define_rewritten(
        self, into: list[ast.stmt], body: list[ast.stmt], place: ast.stmt, *parameters: str
    ) -> ast.expr:
        block = copy.copy(self._function)
        block.name, block.args = f"<block {next(self._numbers)}>", arguments(parameters)
        block.decorator_list, block.returns = [], None
        vars(block)["type_params"] = []
        block.body = [*self._declarations(self._locals | self._free), *body]
        into.append(_at(block, place))
        return load(block.name)

    def _statements(self, statements: list[ast.stmt], in_block: bool = True) -> list[ast.stmt]:
        new: list[ast.stmt] = []
        for k, node in enumerate(statements):
            if not _jumps_from_inside(node):
                new.append(_at(self._without_inner_jumps(node, new, in_block), node))
                continue
            rest = statements[k + 1 :]
            if isinstance(node, ast.If) and (_never_ends(node.body) or _never_ends(node.orelse)):
                (node.orelse if _never_ends(node.body) else node.body).extend(rest)
                rest = []
            outcome = self._outcome(node, new)
            if rest:
                outcome = called(self._hook("then", outcome, self._define(new, rest)))
            return [*new, _at(ast.Return(outcome), node)]
        return new

    def _without_inner_jumps(
        self, node: ast.stmt, into: list[ast.stmt], in_block: bool
    ) -> ast.stmt:
        match node:
            case ast.If() | ast.For() | ast.While():
                return ast.Expr(self._outcome(node, into))
            case ast.Assert(test, message):
                failure = _at(ast.Assert(ast.Constant(False), message), node)
                sides = ast.Constant(None), self._define_rewritten(into, [failure], node)
                check = ast.Expr(called(self._hook("branch", test, *sides)))
                return ast.If(load("__debug__"), [check], [])
            case ast.Return(value) if in_block:
                return ast.Return(self._hook("returning", value or ast.Constant(None)))
            case ast.Break() | ast.Continue():
                return ast.Return(self._hook(type(node).__name__.upper()).func)
            case ast.Global() | ast.Nonlocal() | ast.AnnAssign(value=None):
                return ast.Pass()
            case ast.AnnAssign(target, _, ast.expr() as value):
                return ast.Assign([target], value)
            case _:
                for owner, field in _suites(node):
                    setattr(owner, field, self._statements(getattr(owner, field), in_block))
        return node

    def _outcome(self, node: ast.stmt, into: list[ast.stmt]) -> ast.expr:
        """The expression that runs a compound statement, and gives None or its jump."""
        match node:
            case ast.If(test, body, orelse):
                sides = self._define(into, body), self._define(into, orelse)
                return called(self._hook("branch", test, *sides))
            case ast.For(target, iterable, body, orelse):
                binding = _at(ast.Assign([target], load(ITEM)), node)
                blocks = self._define(into, [binding, *body], ITEM), self._define(into, orelse)
                return self._hook("for_loop", iterable, *blocks)
            case ast.While(test, body, orelse):
                condition = self._define_rewritten(into, [_at(ast.Return(test), node)], node)
                blocks = self._define(into, body), self._define(into, orelse)
                return self._hook("while_loop", condition, *blocks)
        # A jump would skip the `else` of a `try`, so that clause runs only where there was none.
        tried: list[ast.stmt] = []
        if isinstance(node, ast.Try) and node.orelse:
            first, second = self._define(tried, node.body), self._define(tried, node.orelse)
            node.body = node.orelse = []
        for owner, field in _suites(node):
            setattr(owner, field, self._statements(getattr(owner, field)))
        if tried and isinstance(node, ast.Try):
            node.body = [_assignment(_OUTCOME, called(first))]
            node.orelse = [ast.Return(called(self._hook("then", load(_OUTCOME), second)))]
        return called(self._define_rewritten(into, [*tried, node], node))


def _suites(node: ast.stmt) -> list[tuple[ast.AST, str]]:
    """Where a statement keeps lists of statements of the same scope."""
    if isinstance(node, _SCOPES):
        return []
    owners = [node, *getattr(node, "handlers", ()), *getattr(node, "cases", ())]
    return [
        (x, field) for x in owners for field in ("body", "orelse", "finalbody") if hasattr(x, field)
    ]


def _jumps(statements: Iterable[ast.stmt], in_loop: bool = False) -> bool:
    """Whether a `return`, `break` or `continue` can lead out of these statements."""
    return any(
        isinstance(node, ast.Return)
        or (isinstance(node, ast.Break | ast.Continue) and not in_loop)
        or _jumps_from_inside(node, in_loop)
        for node in statements
    )


def _jumps_from_inside(node: ast.stmt, in_loop: bool = False) -> bool:
    is_loop = isinstance(node, ast.For | ast.While)
    return any(
        _jumps(getattr(owner, field), in_loop or (is_loop and field == "body"))
        for owner, field in _suites(node)
    )


def _never_ends(statements: list[ast.stmt]) -> bool:
    """Whether every path through these statements jumps."""
    match statements:
        case [*_, ast.Return() | ast.Break() | ast.Continue()]:
            return True
        case [*_, ast.If(_, body, orelse)]:
            return _never_ends(body) and _never_ends(orelse)
    return False


def can_be_split(function: ast.FunctionDef | ast.Lambda) -> bool:
    """Whether a function means the same when parts of it become nested functions."""
    body = function.body if isinstance(function.body, list) else [function.body]
    return not any(
        isinstance(node, _SUSPENDING)
        or (isinstance(node, ast.Name) and node.id in _READING_THE_FRAME)
        or (isinstance(node, ast.Try | ast.TryStar) and _jumps(node.finalbody))
        for node in _own_nodes(body)
    )


def _own_nodes(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """The nodes of one scope. A comprehension counts as part of it, but for its variables."""
    for node in nodes:
        yield node
        for field, value in ast.iter_fields(node):
            is_inner = (isinstance(node, _SCOPES) and field == "body") or (
                isinstance(node, ast.comprehension) and field == "target"
            )
            if not is_inner:
                parts = value if isinstance(value, list) else [value]
                yield from _own_nodes(x for x in parts if isinstance(x, ast.AST))


def _bound_names(nodes: Iterable[ast.AST]) -> Iterator[str]:
    for node in nodes:
        match node:
            case ast.Name(name, ast.Store() | ast.Del()):
                yield name
            case ast.alias(name, alias):
                yield alias or name.partition(".")[0]
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
                yield name
            case ast.ExceptHandler(name=str(name)) | ast.MatchAs(name=str(name)):
                yield name
            case ast.MatchStar(str(name)) | ast.MatchMapping(rest=str(name)):
                yield name


def _parameters(function: ast.FunctionDef) -> list[ast.arg]:
    given = function.args
    return [
        *given.posonlyargs,
        *given.args,
        *given.kwonlyargs,
        *filter(None, (given.vararg, given.kwarg)),
    ]


def arguments(names: Iterable[str]) -> ast.arguments:
    return ast.arguments([], [ast.arg(name) for name in names], None, [], [], None, [])


def called(function: ast.expr, *args: ast.expr) -> ast.Call:
    return ast.Call(function, list(args), [])


def load(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def _assignment(name: str, value: ast.expr) -> ast.stmt:
    return ast.Assign([ast.Name(name, ast.Store())], value)


def _at(new: ast.stmt, old: ast.stmt) -> ast.stmt:
    """A compound statement lends only its first line, which a traceback would show."""
    if new is old:
        return new
    ast.copy_location(new, old)
    if hasattr(old, "body"):
        new.end_lineno, new.end_col_offset = new.lineno, new.col_offset
    return new
