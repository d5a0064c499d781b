"""Rewrite control flow into calls of `hooks`, so that a trace can run both sides of an `if`.

The rewriter of `follow` runs first. Then expressions are deferred in lambdas here, and statements
become `blocks`, so what these two steps add has no hooks of its own.
"""

import ast
import copy
from typing import Any, ClassVar

from microbp.compiler.control import hooks
from microbp.compiler.control.blocks import (
    ITEM,
    Blocks,
    Hook,
    called,
    can_be_split,
    load,
)
from microbp.follow.rewrite.journaling import ReadingRewriter
from microbp.follow.rewrite.scopes import added_lambda

_HOOKS, _EMIT, _SUBJECT = "<microbp's control flow>", "<emit>", "<subject>"
_LOADS = (ast.Name, ast.Attribute, ast.Subscript, ast.Call)
_NOT_IN_A_LOOP = (ast.Lambda, ast.NamedExpr, ast.Await)  # a lambda sees a variable's last value


def _hook(name: str, *args: ast.expr) -> ast.Call:
    return called(ast.Attribute(ast.Constant(_HOOKS), name, ast.Load()), *args)


class ControlRewriter(ReadingRewriter):
    """The rewriter for a trace."""

    constants: ClassVar[dict[str, Any]] = {**ReadingRewriter.constants, _HOOKS: hooks}

    def visit_Module(self, tree: ast.Module) -> Any:
        _ExplicitSuper().visit(tree)
        _MatchAsIf().visit(tree)
        self._iterated: set[ast.AST] = set()  # calls whose result is only looped over
        loops = {x for x in ast.walk(tree) if _can_be_a_loop(x)}
        consumed = {
            x.args[0] for x in ast.walk(tree) if isinstance(x, ast.Call) and len(x.args) == 1
        }
        loops = {x for x in loops if isinstance(x, ast.ListComp) or x in consumed}
        return _Deferring(_hook, loops).visit(super().visit_Module(tree))

    def hook(self, name: str, *args: ast.expr) -> ast.Call:
        return _hook(name, *args) if name in hooks.REPLACED else super().hook(name, *args)

    def visit(self, node: ast.AST) -> Any:
        new = super().visit(node)
        if isinstance(node, _LOADS) and isinstance(getattr(node, "ctx", ast.Load()), ast.Load):
            return ast.copy_location(_hook("loaded", new), node)
        return new

    def visit_Call(self, node: ast.Call) -> Any:
        if node in self._iterated:
            self._iterated.update(node.args)
        new: Any = super().visit_Call(node)
        if node in self._iterated:
            new.func.func.attr = "call_to_iterate"
        return new

    def visit_For(self, node: ast.For | ast.comprehension) -> ast.AST:
        self._iterated.add(node.iter)
        super().visit_For(node)
        if not getattr(node, "is_async", False):
            node.iter.func = _hook("Iterated").func  # type: ignore[attr-defined]
        return node

    visit_comprehension = visit_For


def _can_be_a_loop(node: ast.AST) -> bool:
    if not isinstance(node, ast.ListComp | ast.GeneratorExp):
        return False
    is_async = any(clause.is_async for clause in node.generators)
    return not is_async and not any(isinstance(x, _NOT_IN_A_LOOP) for x in ast.walk(node))


class _ExplicitSuper(ast.NodeTransformer):
    """Give `super()` its arguments, which it could not find in the frame of a block."""

    _in_class, _instance = False, ""

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        outer, self._in_class, self._instance = (self._in_class, self._instance), True, ""
        self.generic_visit(node)
        self._in_class, self._instance = outer
        return node

    def visit_FunctionDef(self, node: ast.FunctionDef | ast.Lambda) -> ast.AST:
        positional = [*node.args.posonlyargs, *node.args.args]
        outer, self._instance = self._instance, positional[0].arg if positional else ""
        self.generic_visit(node)
        self._instance = outer
        return node

    visit_Lambda = visit_FunctionDef

    def visit_Call(self, node: ast.Call) -> ast.AST:
        match node:
            case ast.Call(ast.Name("super"), [], []) if self._in_class and self._instance:
                names = "__class__", self._instance
                node.args = [ast.copy_location(load(x), node) for x in names]
        return self.generic_visit(node)


class _MatchAsIf(ast.NodeTransformer):
    """A `match` on constants is a chain of `if`s, which can be traced on a symbol."""

    def visit_Match(self, node: ast.Match) -> ast.AST | list[ast.stmt]:
        self.generic_visit(node)
        chain: list[ast.stmt] = []
        for case in reversed(node.cases):
            if (test := _test_for(case.pattern)) is None:
                return node
            test = ast.BoolOp(ast.And(), [test, case.guard]) if case.guard else test
            chain = [_everywhere_at(ast.If(test, case.body, chain), case.pattern)]
        subject = ast.Assign([ast.Name(_SUBJECT, ast.Store())], node.subject)
        return [_everywhere_at(subject, node.subject), *chain]


def _test_for(pattern: ast.pattern) -> ast.expr | None:
    match pattern:
        case ast.MatchValue(value):
            return ast.Compare(load(_SUBJECT), [ast.Eq()], [value])
        case ast.MatchSingleton(None):
            return ast.Compare(load(_SUBJECT), [ast.Is()], [ast.Constant(None)])
        case ast.MatchAs(None, None):
            return ast.Constant(True)
        case ast.MatchOr(patterns):
            tests = [test for x in patterns if (test := _test_for(x)) is not None]
            return ast.BoolOp(ast.Or(), tests) if len(tests) == len(patterns) else None
    return None


def _everywhere_at(new: ast.stmt, old: ast.AST) -> ast.stmt:
    return ast.fix_missing_locations(ast.copy_location(new, old))


class _Deferring(ast.NodeTransformer):
    """Puts each operand that may not be evaluated into a lambda. `loops` are comprehensions."""

    def __init__(self, hook: Hook, loops: set[Any]) -> None:
        self._hook = hook
        self._may_nest = False  # whether code here can be moved into a nested function
        for node in loops:
            node.is_loop = True  # which a copy of it keeps

    def visit(self, node: ast.AST) -> Any:
        new = super().visit(node)
        return new if new is node else ast.copy_location(new, node)

    def _in_scope(self, node: Any, may_nest: bool) -> None:
        """Visit a body. Decorators and defaults run once, and are left as they are."""
        outer, self._may_nest = self._may_nest, may_nest
        is_one = isinstance(node.body, ast.expr)
        node.body = self.visit(node.body) if is_one else list(map(self.visit, node.body))
        self._may_nest = outer

    def visit_ClassDef(self, node: ast.ClassDef | ast.AsyncFunctionDef) -> ast.AST:
        self._in_scope(node, may_nest=False)
        return node

    visit_AsyncFunctionDef = visit_ClassDef

    def visit_Lambda(self, node: ast.Lambda) -> ast.AST:
        self._in_scope(node, can_be_split(node))
        return node

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        self._in_scope(node, may_nest := can_be_split(node))
        if may_nest:
            node.body = Blocks(node, self._hook).body()
        return node

    def _can_defer(self, *parts: ast.AST) -> bool:
        """Whether these mean the same inside a lambda."""
        nodes = (node for part in parts for node in ast.walk(part))
        return self._may_nest and not any(isinstance(node, ast.NamedExpr) for node in nodes)

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        if len(node.ops) > 1 and self._can_defer(*node.comparators[1:]):
            left, middle = load("<left>"), load("<middle>")
            first = ast.Compare(left, node.ops[:1], [middle])
            rest = ast.Compare(middle, node.ops[1:], node.comparators[1:])
            both = ast.BoolOp(ast.And(), [ast.copy_location(x, node) for x in (first, rest)])
            links = added_lambda(ast.copy_location(both, node), left.id, middle.id)
            return self.generic_visit(called(links, node.left, node.comparators[0]))
        self.generic_visit(node)
        if len(node.ops) > 1 or not isinstance(node.ops[0], ast.Is | ast.IsNot):
            return node
        same = self._hook("identical", node.left, *node.comparators)
        return same if isinstance(node.ops[0], ast.Is) else self._hook("negation", same)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        self.generic_visit(node)
        return self._hook("negation", node.operand) if isinstance(node.op, ast.Not) else node

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        can_defer = self._can_defer(*node.values[1:])
        self.generic_visit(node)
        if not can_defer:
            return node
        name, result = "both" if isinstance(node.op, ast.And) else "either", node.values[-1]
        for value in reversed(node.values[:-1]):
            result = ast.copy_location(called(self._hook(name, value, added_lambda(result))), node)
        return result

    def visit_IfExp(self, node: ast.IfExp) -> ast.expr:
        can_defer = self._can_defer(node.body, node.orelse)
        self.generic_visit(node)
        if not can_defer:
            return node
        return called(
            self._hook("branch", node.test, added_lambda(node.body), added_lambda(node.orelse))
        )

    def visit_ListComp(self, node: ast.ListComp | ast.GeneratorExp) -> ast.AST:
        self.generic_visit(node)
        if not (self._may_nest and hasattr(node, "is_loop")):
            return node
        if isinstance(node, ast.ListComp):
            return self._hook("listed", self._producer(node))
        return self._hook("Generated", self._producer(copy.deepcopy(node)), added_lambda(node))

    visit_GeneratorExp = visit_ListComp

    def _producer(self, node: ast.ListComp | ast.GeneratorExp) -> ast.expr:
        """A comprehension as a function that hands each item to its argument."""

        def block(body: ast.expr, *parameters: str) -> ast.Lambda:
            return added_lambda(ast.copy_location(body, node), *parameters)

        step: ast.expr = called(load(_EMIT), node.elt)
        for clause in reversed(node.generators):
            for test in reversed(clause.ifs):
                step = called(self._hook("branch", test, block(step), ast.Constant(None)))
            once = ast.comprehension(clause.target, ast.Tuple([load(ITEM)], ast.Load()), [], 0)
            bound = ast.Subscript(ast.ListComp(step, [once]), ast.Constant(0), ast.Load())
            step = self._hook("for_loop", clause.iter, block(bound, ITEM), ast.Constant(None))
        return block(step, _EMIT)
