"""Rewrite a syntax tree so that whatever could meet a tracked number goes through a hook.

Names, frames and line numbers stay as they were. The hooks ride in the code's constants, so no
module's globals are touched.
"""

import ast
from collections.abc import Callable, Iterator
from types import CodeType
from typing import Any, ClassVar
from weakref import finalize

from microbp.follow.rewrite.patterns import guard_classes

_HOOKS = "<microbp's hooks>"  # the constant that holds their place until the code is compiled
REWRITTEN: set[int] = set()  # the ids of the code objects that have hooks

INLINE = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.Pow)
_NAMES: dict[type, str] = {
    **{ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.Pow: "pow"},
    **{ast.Mod: "mod", ast.FloorDiv: "floordiv", ast.MatMult: "matmul", ast.BitAnd: "and"},
    **{ast.BitOr: "or", ast.BitXor: "xor", ast.LShift: "lshift", ast.RShift: "rshift"},
    **{ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge", ast.Eq: "eq", ast.NotEq: "ne"},
}


class Rewriter(ast.NodeTransformer):
    """Each `visit_` method puts in the hooks for one kind of syntax; `hooks` says what they do."""

    constants: ClassVar[dict[str, Any]] = {}  # strings in the tree, and what takes their place
    _class = ""  # the innermost enclosing class, which private names are mangled with

    def hook(self, name: str, *args: ast.expr) -> ast.Call:
        """The expression that calls a hook."""
        return ast.Call(ast.Attribute(ast.Constant(_HOOKS), name, ast.Load()), list(args), [])

    def visit(self, node: ast.AST) -> Any:
        new = super().visit(node)
        return ast.copy_location(new, node) if isinstance(new, ast.AST) else new

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        prepared = self.hook("call", node.func, *node.args)
        prepared.keywords = node.keywords
        return ast.Call(prepared, [], [])

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        if isinstance(node.op, INLINE):
            return self.hook("made", self._operand(node))
        name = ast.Constant(_NAMES[type(node.op)])
        return self.hook("operate", name, self.visit(node.left), self.visit(node.right))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        if isinstance(node.op, ast.Not) or isinstance(node.operand, ast.Constant):
            return self.generic_visit(node)
        return self.hook("made", self._operand(node))

    def _operand(self, node: ast.expr, use: str = "use") -> ast.expr:
        """A part of a formula. The operators stay, so their warnings name the user's line."""
        if isinstance(node, ast.BinOp) and isinstance(node.op, INLINE):
            use = "signed" if isinstance(node.op, ast.Sub) else "use"
            left, right = self._operand(node.left, use), self._operand(node.right, use)
            return ast.copy_location(ast.BinOp(left, node.op, right), node)
        if isinstance(node, ast.UnaryOp) and not isinstance(node.op, ast.Not):
            use = "use" if isinstance(node.op, ast.Invert) else "signed"
            return ast.copy_location(ast.UnaryOp(node.op, self._operand(node.operand, use)), node)
        if isinstance(node, ast.Constant | ast.JoinedStr):
            return self.visit(node)  # type: ignore[no-any-return]
        return ast.copy_location(self._leaf(node, use), node)

    def _leaf(self, node: ast.expr, use: str) -> ast.expr:
        return self.hook(use, self.visit(node))

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        match node:
            case ast.Compare(ast.Call(ast.Name("type"), [_], []), [op], [kinds]):
                found = self.hook("has_type", self.visit(node.left), self.visit(kinds))
                found.args.append(ast.Constant(isinstance(op, ast.In | ast.NotIn)))
                is_negated = isinstance(op, ast.IsNot | ast.NotEq | ast.NotIn)
                return ast.UnaryOp(ast.Not(), found) if is_negated else found
        if not all(type(op) in _NAMES for op in node.ops):
            return self.generic_visit(node)
        sides = [node.left, *node.comparators]
        if not all(isinstance(side, ast.Name | ast.Constant) for side in sides[1:-1]):
            node.left, *node.comparators = map(self._operand, sides)
            return self.hook("made", node)
        sides = [self.visit(side) for side in sides]
        links: list[ast.expr] = [
            self.hook("compare", ast.Constant(_NAMES[type(op)]), left, right)
            for op, left, right in zip(node.ops, sides, sides[1:], strict=False)
        ]
        return links[0] if len(links) == 1 else ast.BoolOp(ast.And(), links)

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        node.value = self.visit(node.value)
        if isinstance(node.ctx, ast.Load):
            return self.hook("attribute", node.value, ast.Constant(self._mangled(node.attr)))
        if isinstance(node.ctx, ast.Store):
            node.value = self.hook("owner", node.value)
        return node

    def _mangled(self, name: str) -> str:
        is_private = name.startswith("__") and not name.endswith("__")
        return f"_{self._class}{name}" if is_private and self._class else name

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        outer, self._class = self._class, node.name.lstrip("_")
        self.generic_visit(node)
        self._class = outer
        return node

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        self.generic_visit(node)
        if isinstance(node.ctx, ast.Load):
            return self.hook("item", node.value, node.slice)
        if isinstance(node.ctx, ast.Store):
            node.value = self.hook("target", node.value)
        return node

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.stmt:
        place, node.value = node.target, self.visit(node.value)
        if isinstance(place, ast.Name):
            name, old = ast.Constant(_NAMES[type(node.op)]), ast.Name(place.id, ast.Load())
            return ast.Assign([place], self.hook("update", name, old, node.value))
        self.generic_visit(place)
        place.value = self.hook("updating", place.value)
        return node

    def visit_Assign(self, node: ast.Assign) -> ast.stmt:
        depth = max(map(_depth, node.targets))
        is_direct = depth == 0 or (depth == 1 and isinstance(node.value, ast.Tuple | ast.List))
        fills_list = isinstance(getattr(node.targets[0], "slice", None), ast.Slice)
        self.generic_visit(node)
        if fills_list:
            node.value = self.hook("unpacked", node.value, ast.Constant(1))
        elif not is_direct:
            node.value = self.hook("unpacked", node.value, ast.Constant(depth))
            if len(node.targets) == 1:
                node.value = self.hook("each", node.value)
        return node

    def visit_For(self, node: ast.For | ast.comprehension) -> ast.AST:
        depth = ast.Constant(_depth(node.target))
        self.generic_visit(node)
        if not getattr(node, "is_async", False):
            node.iter = ast.copy_location(self.hook("each", node.iter, depth), node.iter)
        return node

    visit_comprehension = visit_For

    def visit_Starred(self, node: ast.Starred | ast.YieldFrom) -> ast.expr:
        self.generic_visit(node)
        if not isinstance(getattr(node, "ctx", None), ast.Store):
            node.value = self.hook("each", node.value)
        return node

    visit_YieldFrom = visit_Starred

    def visit_FormattedValue(self, node: ast.FormattedValue) -> ast.expr:
        self.generic_visit(node)
        node.value = self.hook("shown", node.value)
        return node

    def visit_ExceptHandler(self, node: ast.ExceptHandler) -> ast.AST:
        self.generic_visit(node)
        node.body.insert(0, ast.copy_location(ast.Expr(self.hook("caught")), node.body[0]))
        return node

    def visit_With(self, node: ast.With) -> ast.AST:
        self.generic_visit(node)
        for part in node.items:
            manager = part.context_expr
            part.context_expr = ast.copy_location(self.hook("managing", manager), manager)
        return node

    def visit_match_case(self, node: ast.match_case) -> ast.AST:
        guard_classes(node)
        return self.generic_visit(node)

    # Annotations and patterns are no computation, and must keep their form.

    def visit_arg(self, node: ast.AST) -> ast.AST:
        return node

    visit_MatchValue = visit_MatchClass = visit_MatchMapping = visit_TypeAlias = visit_arg

    def visit_FunctionDef(self, node: Any) -> ast.AST:
        field = "annotation" if isinstance(node, ast.AnnAssign) else "returns"
        annotation = getattr(node, field)
        setattr(node, field, None)
        self.generic_visit(node)
        setattr(node, field, annotation)
        return node  # type: ignore[no-any-return]

    visit_AsyncFunctionDef = visit_AnnAssign = visit_FunctionDef


def _depth(target: ast.expr) -> int:
    """How many levels an assignment to `target` unpacks."""
    if isinstance(target, ast.Tuple | ast.List):
        return 1 + max(map(_depth, target.elts), default=0)
    return 0


def compile_followed(
    tree: ast.Module,
    filename: str,
    hooks: object,
    rewriter: Callable[[], Rewriter] = Rewriter,
    flags: int = 0,
) -> CodeType:
    """The code of a module, which calls the attributes of `hooks`. The tree is changed in place."""
    visitor = rewriter()
    tree = ast.fix_missing_locations(visitor.visit(tree))
    code = compile(tree, filename, "exec", flags, dont_inherit=True)
    return _with_hooks(code, {_HOOKS: hooks, **visitor.constants})


def _with_hooks(code: CodeType, hooks: dict[str, Any]) -> CodeType:
    def filled(constant: Any) -> Any:
        if isinstance(constant, CodeType):
            return _with_hooks(constant, hooks)
        return hooks.get(constant, constant) if type(constant) is str else constant

    code = code.replace(co_consts=tuple(map(filled, code.co_consts)))
    REWRITTEN.add(id(code))
    finalize(code, REWRITTEN.discard, id(code)).atexit = False
    return code


def codes_in(code: CodeType) -> Iterator[CodeType]:
    """The functions and classes defined in some code, at any depth."""
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from codes_in(constant)
