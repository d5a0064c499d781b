"""Which names a function binds itself, and probes that lead a hook to any other variable.

A probe is `lambda: name`, and is never called. Its closure or its globals hold the variable.
"""

import ast
from collections.abc import Callable, Iterator
from types import CodeType
from typing import Any

_ADDED = "<added>"
SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


def added_lambda(body: ast.expr, *parameters: str) -> ast.Lambda:
    """A lambda that is never taken for one of the user's."""
    arguments = ast.arguments([], list(map(ast.arg, parameters)), ast.arg(_ADDED), [], [], None, [])
    return ast.Lambda(arguments, body)


def probe(*names: str) -> ast.Lambda:
    return added_lambda(ast.Tuple([ast.Name(x, ast.Load()) for x in names], ast.Load()))


def is_added(code: CodeType) -> bool:
    return _ADDED in code.co_varnames


def body_of(scope: Any) -> list[ast.AST]:
    return scope.body if isinstance(scope.body, list) else [scope.body]


def own_nodes(nodes: list[ast.AST]) -> Iterator[ast.AST]:
    """These nodes and all below them, but for the bodies of functions and classes."""
    waiting = list(nodes)
    while waiting:
        yield (node := waiting.pop())
        inside = set(body_of(node)) if isinstance(node, SCOPES) else ()
        waiting += (child for child in ast.iter_child_nodes(node) if child not in inside)


def declared_in(scope: Any) -> list[str]:
    """The names in its `global` and `nonlocal` statements."""
    statements = (x for x in own_nodes(body_of(scope)) if isinstance(x, ast.Global | ast.Nonlocal))
    return sorted({name for statement in statements for name in statement.names})


def bound_by(nodes: list[ast.AST]) -> set[str]:
    """The names that these statements assign or delete in their own scope."""
    names: set[str] = set()
    targets: set[ast.AST] = set()
    for node in own_nodes(nodes):
        if isinstance(node, ast.comprehension):
            targets.update(ast.walk(node.target))
        elif isinstance(node, ast.Name):
            if not isinstance(node.ctx, ast.Load) and node not in targets:
                names.add(node.id)
        elif isinstance(node, ast.alias):
            names.add(node.asname or node.name.partition(".")[0])
        elif isinstance(name := getattr(node, "name", None) or getattr(node, "rest", None), str):
            names.add(name)
    return names


def locals_of(scope: Any) -> set[str]:
    parameters = () if isinstance(scope, ast.ClassDef) else ast.iter_child_nodes(scope.args)
    names = {x.arg for x in parameters if isinstance(x, ast.arg)}
    return (names | bound_by(body_of(scope))) - set(declared_in(scope))


def begin_with(function: Any, hook: ast.expr) -> None:
    """Make a hook, which gives None, the first thing that a function evaluates."""
    first = function.body if isinstance(function, ast.Lambda) else function.body[0]
    ast.copy_location(hook, first)
    if isinstance(function, ast.Lambda):
        function.body = ast.copy_location(ast.BoolOp(ast.Or(), [hook, first]), first)
    else:
        place = ast.get_docstring(function, clean=False) is not None
        function.body.insert(place, ast.copy_location(ast.Expr(hook), first))


def announce_declarations(tree: ast.AST, hook: Callable[..., ast.expr]) -> None:
    """Let each function tell the hook `declared` which outer variables it can assign."""
    for node in list(ast.walk(tree)):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and (
            names := declared_in(node)
        ):
            begin_with(node, hook("declared", probe(*names)))
