"""`case float():` as a guard that calls `isinstance`, so that a tracked number can match it."""

import ast
from typing import Any


def guard_classes(case: ast.match_case) -> None:
    guards = _Guards()
    case.pattern = guards.visit(case.pattern)
    tests = [*guards.tests, *([case.guard] if case.guard else [])]
    if guards.tests:
        case.guard = tests[0] if len(tests) == 1 else ast.BoolOp(ast.And(), tests)


class _Guards(ast.NodeTransformer):
    def __init__(self) -> None:
        self.tests: list[ast.expr] = []

    def visit_MatchClass(self, node: ast.MatchClass | ast.MatchOr) -> ast.AST:
        options: list[Any] = node.patterns if isinstance(node, ast.MatchOr) else [node]
        if not all(map(_only_tests_type, options)):
            return node if isinstance(node, ast.MatchOr) else self.generic_visit(node)
        name = f"<match {len(self.tests)}>"
        kinds = ast.Tuple([option.cls for option in options], ast.Load())
        test = ast.Call(ast.Name("isinstance", ast.Load()), [ast.Name(name, ast.Load()), kinds], [])
        self.tests.append(ast.copy_location(test, node))
        capture = options[0].patterns[0] if options[0].patterns else ast.MatchAs()
        return ast.copy_location(ast.MatchAs(capture, name), node)

    visit_MatchOr = visit_MatchClass


def _only_tests_type(pattern: ast.pattern) -> bool:
    match pattern:
        case ast.MatchClass(_, [], [], []):
            return True
        case ast.MatchClass(ast.Name("float" | "int"), [ast.MatchAs(None, _)], [], []):
            return True
    return False
