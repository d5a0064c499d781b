"""Rewriters for a run under a journal. They add the hooks of `runtime.journaled`."""

import ast
from typing import Any

from microbp.follow.rewrite import scopes
from microbp.follow.rewrite.fast_paths import FastPathRewriter
from microbp.follow.rewrite.rewriter import Rewriter

# The expressions that may give a new object, or one from outside.
_VALUES = (ast.Call, ast.BinOp, ast.UnaryOp, ast.Compare, ast.Attribute, ast.Subscript, ast.List,
           ast.Dict, ast.Set, ast.Lambda, *scopes.COMPREHENSIONS)  # fmt: skip
_REPLACED = frozenset(
    {"attribute", "contains", "each", "item", "target", "truth", "update", "updating"}
)
_ON_OPERANDS = ("use", "signed", "operands", "signed_operands", "operate", "compare", "link")
_DEBUGGERS = ("breakpoint", "set_trace")
_COUNTING = {ast.Add: "add", ast.Sub: "sub"}


class _Journaling(Rewriter):
    """Notes new objects and writes. `visit_Module` first learns the role of each node."""

    def visit_Module(self, tree: ast.Module) -> ast.AST:
        self._outer: set[ast.AST] = set()  # names that belong to no scope around them
        self._narrow: set[ast.AST] = set()  # values of which only one part is asked for
        self._stores: dict[ast.AST, list[str]] = {}  # statements, and the outer names they assign
        self._starts: dict[ast.AST, list[ast.expr]] = {}  # functions, and what each call makes
        self._survey(tree, set(), set())
        return self.generic_visit(tree)

    def _survey(self, node: Any, local: set[str], declared: set[str]) -> None:
        if isinstance(node, ast.Name):
            if node.id not in local and node.id not in ("super", "__class__"):
                self._outer.add(node)
        elif isinstance(node, ast.Attribute | ast.Subscript):
            self._narrow.add(node.value)
        elif isinstance(node, ast.Compare) and len(node.ops) == 1:
            if isinstance(node.ops[0], ast.In | ast.NotIn | ast.Is | ast.IsNot):
                self._narrow.add(node.comparators[0])
            if isinstance(node.ops[0], ast.Is | ast.IsNot):
                self._narrow.add(node.left)
        elif isinstance(node, scopes.COMPREHENSIONS):
            self._survey(node.generators[0].iter, local, declared)
            local = local | scopes.bound_by([part.target for part in node.generators])
        elif isinstance(node, ast.stmt) and (names := declared and declared & _stored_by(node)):
            self._stores[node] = sorted(names)
        inside: Any = ()
        if isinstance(node, scopes.SCOPES):
            inside, own = scopes.body_of(node), scopes.locals_of(node)
            if not isinstance(node, ast.ClassDef):
                self._starts[node] = _made_by_a_call(node, own)
            outer = set(scopes.declared_in(node))
            for part in inside:
                self._survey(part, own, outer)
        for child in ast.iter_child_nodes(node):
            if child not in inside:
                self._survey(child, local, declared)

    def hook(self, name: str, *args: ast.expr) -> ast.Call:
        return self.noting(name, *args) if name in _REPLACED else super().hook(name, *args)

    def noting(self, name: str, *args: ast.expr) -> ast.Call:
        """The expression that calls a hook of `runtime.journaled`."""
        call = super().hook("journaled", *args)
        call.func = ast.Attribute(call.func, name, ast.Load())
        return call

    def visit(self, node: ast.AST) -> Any:
        callee = getattr(node, "func", None)
        starts_debugger = getattr(callee, "id", getattr(callee, "attr", "")) in _DEBUGGERS
        new = super().visit(node)
        if self._starts.get(node):
            scopes.begin_with(node, self.noting("starting", *self._starts[node]))
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            given = [self.noting("decorator", x) for x in node.decorator_list]
            first: list[Any] = [*node.decorator_list] or [node]
            located = map(ast.copy_location, given, first)
            node.decorator_list = [*located, ast.copy_location(self.noting("born").func, first[-1])]
        context = getattr(node, "ctx", None)
        if isinstance(node, ast.Attribute) and isinstance(context, ast.Del):
            node.value = self.noting("deleting", node.value)
        elif starts_debugger:  # which would stop in the hook
            return new
        elif isinstance(node, _VALUES) and not isinstance(context, ast.Store | ast.Del):
            name = "part" if node in self._narrow else "value"
            return ast.copy_location(self.noting(name, new), node)
        return self._with_stores(node, new) if isinstance(node, ast.stmt) else new

    def _with_stores(self, node: ast.stmt, new: Any) -> Any:
        before, after = [], []
        if names := self._stores.get(node):
            before.append(self.noting("storing", scopes.probe(*names)))
            if isinstance(node, ast.Assign | ast.AnnAssign):
                after.append(self.noting("stored", scopes.probe(*names)))
        for target in node.targets if isinstance(node, ast.Assign) else ():
            for part in getattr(target, "elts", ()):
                if isinstance(part, ast.Starred) and isinstance(part.value, ast.Name):
                    after.append(self.noting("born", ast.Name(part.value.id, ast.Load())))
        if not before and not after:
            return new
        first, last = ([ast.copy_location(ast.Expr(x), node) for x in xs] for xs in (before, after))
        return [*first, *(new if isinstance(new, list) else [new]), *last]


class WritingRewriter(_Journaling, FastPathRewriter):
    """For a run that may have to be taken back."""


class ReadingRewriter(_Journaling):
    """For a trace, whose program must know all that was read."""

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if node not in self._outer or not isinstance(node.ctx, ast.Load):
            return node
        is_narrow = ast.Constant(node in self._narrow)
        return self.noting("named", scopes.probe(node.id), is_narrow, node)

    def visit_AugAssign(self, node: ast.AugAssign) -> Any:
        place = node.target
        if not isinstance(place, ast.Name) or place not in self._outer:
            return super().visit_AugAssign(node)
        name, y = _COUNTING.get(type(node.op)), ast.Name(place.id, ast.Load())
        if name is None:
            read = self.noting("named", scopes.probe(place.id), ast.Constant(False), y)
            return [ast.copy_location(ast.Expr(read), node), super().visit_AugAssign(node)]
        parts = scopes.probe(place.id), ast.Constant(name), y, self.visit(node.value)
        return ast.Assign([place], self.noting("count", *parts))

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        self.generic_visit(node)
        node.values[:-1] = (self.noting("tested", x) for x in node.values[:-1])
        return node

    def visit_Match(self, node: ast.Match) -> ast.stmt:
        new = super().visit_Match(node)
        node.subject = self.noting("whole", node.subject)
        return new

    def visit_keyword(self, node: ast.keyword) -> ast.AST:
        self.generic_visit(node)
        if node.arg is None:
            node.value = self.noting("spread", node.value)
        return node

    def visit_Dict(self, node: ast.Dict) -> ast.AST:
        new = super().visit_Dict(node)
        pairs = zip(node.keys, node.values, strict=True)
        node.values = [x if key else self.noting("spread", x) for key, x in pairs]
        return new

    def visit_ImportFrom(self, node: ast.ImportFrom) -> list[ast.stmt]:
        module = ast.Constant("." * node.level + (node.module or ""))
        names = ast.Tuple([ast.Constant(x.name) for x in node.names], ast.Load())
        read = self.noting("imported", module, names)
        return [node, ast.copy_location(ast.Expr(read), node)]

    def hook(self, name: str, *args: ast.expr) -> ast.Call:
        if name in _ON_OPERANDS or name == "shown":
            noted = "whole" if name == "shown" else "used"
            args = tuple(x if isinstance(x, ast.Constant) else self.noting(noted, x) for x in args)
        return super().hook(name, *args)


def _stored_by(statement: ast.stmt) -> set[str]:
    """The names that a statement assigns, apart from the statements in its blocks."""
    parts = [x for x in ast.iter_child_nodes(statement) if not isinstance(x, ast.stmt)]
    return scopes.bound_by(parts) | {getattr(statement, "name", "")}


def _made_by_a_call(function: Any, own: set[str]) -> list[ast.expr]:
    """A probe for the variables that inner functions share, and the dict of keyword arguments."""
    inner = (x for x in scopes.own_nodes(scopes.body_of(function)) if isinstance(x, scopes.SCOPES))
    shared = own & {x.id for scope in inner for x in ast.walk(scope) if isinstance(x, ast.Name)}
    keywords = [ast.Name(function.args.kwarg.arg, ast.Load())] if function.args.kwarg else []
    return [scopes.probe(*sorted(shared)), *keywords] if shared or keywords else []
