"""Rewrite a syntax tree so that whatever could meet a tracked number goes through a hook.

Names, frames and line numbers stay as they were. The hooks ride in the code's constants, so no
module's globals are touched.
"""

import ast
import builtins
from collections.abc import Callable, Iterator
from types import CodeType
from typing import Any, ClassVar, Literal
from weakref import finalize

from microbp.follow.rewrite.scopes import announce_declarations

_HOOKS = "<microbp's hooks>"  # the constant that holds their place until the code is compiled
REWRITTEN: dict[int, type] = {}  # by id: the rewriter of each code object that has hooks

_CLASSES = "<match>"
_FLOAT_ERRORS = (ZeroDivisionError, OverflowError, FloatingPointError, RuntimeWarning)
_ASKING = (ast.Is, ast.IsNot, ast.Eq, ast.NotEq, ast.In, ast.NotIn)
_LEAVING = (ast.Return, ast.Break, ast.Continue)
_RUNNING_CODE = (ast.Call, ast.Attribute, ast.Await, ast.Yield, ast.YieldFrom)

INLINE = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.Pow)
_NAMES: dict[type, str] = {
    **{ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.Pow: "pow"},
    **{ast.Mod: "mod", ast.FloorDiv: "floordiv", ast.MatMult: "matmul", ast.BitAnd: "and"},
    **{ast.BitOr: "or", ast.BitXor: "xor", ast.LShift: "lshift", ast.RShift: "rshift"},
    **{ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge", ast.Eq: "eq", ast.NotEq: "ne"},
}


def hook(name: str, *args: ast.expr) -> ast.Call:
    """The expression that calls a hook."""
    return ast.Call(ast.Attribute(ast.Constant(_HOOKS), name, ast.Load()), list(args), [])


class Rewriter(ast.NodeTransformer):
    """Each `visit_` method puts in the hooks for one kind of syntax; `hooks` says what they do."""

    constants: ClassVar[dict[str, Any]] = {}  # strings in the tree, and what takes their place
    _class = ""  # the innermost enclosing class, which private names are mangled with

    def hook(self, name: str, *args: ast.expr) -> ast.Call:
        """The expression that calls a hook."""
        return hook(name, *args)

    def visit(self, node: ast.AST) -> Any:
        new = super().visit(node)
        return ast.copy_location(new, node) if isinstance(new, ast.AST) else new

    def visit_Call(self, node: ast.Call) -> ast.expr:
        match node.func:
            case ast.Attribute(ast.Constant(owner)) if owner is _HOOKS:
                return node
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
        if isinstance(node.op, ast.Not):
            node.operand = self._condition(node.operand)
            return node
        if isinstance(node.operand, ast.Constant):
            return node
        return self.hook("made", self._operand(node))

    def _operand(self, node: ast.expr, use: str = "use") -> ast.expr:
        """A part of a formula. Its operators run in the user's frame, so warnings name that."""
        if isinstance(node, ast.BinOp) and isinstance(node.op, INLINE):
            use = "signed" if isinstance(node.op, ast.Sub) else "use"
            if may_change(node.left, node.right):
                pair = "operands" if use == "use" else "signed_operands"
                both = self.hook(pair, self.visit(node.left), self.visit(node.right))
                applied = self.hook(_NAMES[type(node.op)], ast.Starred(both, ast.Load()))
                return ast.copy_location(applied, node)
            left, right = self._operand(node.left, use), self._operand(node.right, use)
            return ast.copy_location(ast.BinOp(left, node.op, right), node)
        if isinstance(node, ast.UnaryOp) and not isinstance(node.op, ast.Not):
            use = "negated" if isinstance(node.op, ast.Invert) else "signed"
            return ast.copy_location(ast.UnaryOp(node.op, self._operand(node.operand, use)), node)
        if isinstance(node, ast.Constant | ast.JoinedStr):
            return self.visit(node)  # type: ignore[no-any-return]
        return ast.copy_location(self._leaf(node, use), node)

    def _leaf(self, node: ast.expr, use: str) -> ast.expr:
        return self.hook(use, self.visit(node))

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        match node:
            case ast.Compare(ast.Call(ast.Name("type") as function, [x], []), [op], [kinds]):
                if isinstance(op, _ASKING) and not isinstance(x, ast.Starred):
                    among = ast.Constant(isinstance(op, ast.In | ast.NotIn))
                    parts = map(self.visit, (function, x, kinds))
                    return _negated_by(op, self.hook("has_type", *parts, among))
            case ast.Compare(x, [ast.In() | ast.NotIn() as op], [container]):
                return _negated_by(op, self.hook("contains", self.visit(x), self.visit(container)))
            case ast.Compare(x, [ast.Is() | ast.IsNot() as op], [y]):
                if not isinstance(y, ast.Constant):
                    return _negated_by(op, self.hook("identical", self.visit(x), self.visit(y)))
        if not all(type(op) in _NAMES for op in node.ops):
            return self.generic_visit(node)
        sides = [node.left, *node.comparators]
        is_simple = all(isinstance(side, ast.Name | ast.Constant) for side in sides[1:-1])
        sides = [self.visit(side) for side in sides]
        if not is_simple:  # each side must be computed once
            node.left = self.hook("link", sides[0])
            node.comparators = [self.hook("link", side) for side in sides[1:]]
            return node
        links: list[ast.expr] = [
            self.hook("compare", ast.Constant(_NAMES[type(op)]), left, right)
            for op, left, right in zip(node.ops, sides, sides[1:], strict=False)
        ]
        return links[0] if len(links) == 1 else ast.BoolOp(ast.And(), links)

    def _condition(self, node: ast.expr) -> ast.expr:
        """An expression of which only the truth counts."""
        if isinstance(node, ast.BoolOp):
            node.values = list(map(self._condition, node.values))
            return node
        if isinstance(node, ast.Compare | ast.Constant | ast.UnaryOp):
            return self.visit(node)  # type: ignore[no-any-return]
        return ast.copy_location(self.hook("truth", self.visit(node)), node)

    def visit_If(self, node: ast.If | ast.While | ast.IfExp | ast.Assert) -> ast.AST:
        test, node.test = self._condition(node.test), ast.Constant(None)
        self.generic_visit(node)
        node.test = test
        return node

    visit_While = visit_IfExp = visit_Assert = visit_If

    def _key(self, node: ast.expr) -> ast.expr:
        is_fixed = isinstance(node, ast.Constant | ast.Starred)
        return node if is_fixed else ast.copy_location(self.hook("key", node), node)

    def visit_Dict(self, node: ast.Dict) -> ast.AST:
        self.generic_visit(node)
        node.keys = [key and self._key(key) for key in node.keys]
        return node

    def visit_Set(self, node: ast.Set) -> ast.AST:
        self.generic_visit(node)
        node.elts = list(map(self._key, node.elts))
        return node

    def visit_DictComp(self, node: ast.DictComp) -> ast.AST:
        self.generic_visit(node)
        node.key = self._key(node.key)
        return node

    def visit_SetComp(self, node: ast.SetComp) -> ast.AST:
        self.generic_visit(node)
        node.elt = self._key(node.elt)
        return node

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

    def visit_Try(self, node: ast.Try | ast.TryStar) -> ast.AST:
        is_waiting = any(_may_catch_float_errors(handler.type) for handler in node.handlers)
        self.generic_visit(node)
        if is_waiting:
            block = ast.With([ast.withitem(self.hook("waiting"))], node.body)
            node.body = [ast.copy_location(block, node.body[0])]
        if any(isinstance(x, _LEAVING) for part in node.finalbody for x in ast.walk(part)):
            node.finalbody.insert(0, ast.copy_location(ast.Expr(self.hook("caught")), node))
        return node

    visit_TryStar = visit_Try

    def visit_Match(self, node: ast.Match) -> ast.stmt:
        """A pattern can only name its class, so the stand-ins for those get a variable."""
        self.generic_visit(node)
        node.subject = self.hook("unpacked", node.subject, ast.Constant(2))
        parts = (x for case in node.cases for x in ast.walk(case.pattern))
        classes = self.hook("patterns")
        for k, pattern in enumerate(x for x in list(parts) if isinstance(x, ast.MatchClass)):
            classes.keywords.append(ast.keyword(f"class{k}", pattern.cls))
            stand_in = ast.Attribute(ast.Name(_CLASSES, ast.Load()), f"class{k}", ast.Load())
            pattern.cls = ast.copy_location(stand_in, pattern)
        if not classes.keywords:
            return node
        setting = ast.Assign([ast.Name(_CLASSES, ast.Store())], classes)
        return ast.If(ast.Constant(True), [ast.copy_location(setting, node.subject), node], [])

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


def may_change(left: ast.expr, right: ast.expr) -> bool:
    """Whether computing the right operand could write to the left, which NumPy reads afterwards."""
    is_new = isinstance(left, ast.Constant | ast.JoinedStr | ast.BinOp | ast.UnaryOp)
    return not is_new and any(isinstance(x, _RUNNING_CODE) for x in ast.walk(right))


def _negated_by(op: ast.cmpop, test: ast.expr) -> ast.expr:
    return (
        ast.UnaryOp(ast.Not(), test) if isinstance(op, ast.IsNot | ast.NotEq | ast.NotIn) else test
    )


def _may_catch_float_errors(kinds: ast.expr | None) -> bool:
    if isinstance(kinds, ast.Tuple):
        return any(map(_may_catch_float_errors, kinds.elts))
    kind = getattr(builtins, kinds.id, None) if isinstance(kinds, ast.Name) else None
    return not isinstance(kind, type) or any(issubclass(x, kind) for x in _FLOAT_ERRORS)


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
    constants: dict[str, object] | None = None,
    mode: Literal["exec", "eval"] = "exec",
) -> CodeType:
    """The code of a module, which calls the attributes of `hooks`. The tree is changed in place."""
    visitor = rewriter()
    tree = visitor.visit(tree)
    announce_declarations(tree, visitor.hook)
    ast.fix_missing_locations(tree)
    root = ast.Expression(tree.body[0].value) if mode == "eval" else tree
    code = compile(root, filename, mode, flags, dont_inherit=True)
    return _with_hooks(
        code, {_HOOKS: hooks, **visitor.constants, **(constants or {})}, type(visitor)
    )


def _with_hooks(code: CodeType, hooks: dict[str, Any], rewriter: type) -> CodeType:
    def filled(constant: Any) -> Any:
        if isinstance(constant, CodeType):
            return _with_hooks(constant, hooks, rewriter)
        return hooks.get(constant, constant) if type(constant) is str else constant

    code = code.replace(co_consts=tuple(map(filled, code.co_consts)))
    REWRITTEN[id(code)] = rewriter
    finalize(code, REWRITTEN.pop, id(code), None).atexit = False
    return code


def codes_in(code: CodeType) -> Iterator[CodeType]:
    """The functions and classes defined in some code, at any depth."""
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from codes_in(constant)
