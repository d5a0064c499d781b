"""A rewriter for speed: where a test of types shows that no hook is needed, none is called.

`a * x + b` becomes `a * x + b if <a, x and b are scalars> else <the same with hooks>`. Only
expressions made of names and constants are written twice, since only they can be tested first.
"""

import ast
from types import ModuleType
from typing import Any, ClassVar, cast

from microbp.follow.rewrite.rewriter import INLINE, Rewriter, may_change
from microbp.follow.state import FAST

_TYPE, _SCALARS, _WHOLE, _SEQUENCES, _MODULES, _TRUTHS = (
    f"<microbp's constant {k}>" for k in range(6)
)


class FastPathRewriter(Rewriter):
    constants: ClassVar[dict[str, Any]] = {
        _TYPE: type,
        _SCALARS: FAST,
        _TRUTHS: frozenset({bool, int, float, list, type(None)}),
        _WHOLE: frozenset({int}),
        _SEQUENCES: frozenset({list, tuple, dict}),
        _MODULES: frozenset({ModuleType}),
    }

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        return _either(_names(node), _SCALARS, node, super().visit_BinOp(node))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> Any:
        return _either(_names(node), _SCALARS, node, super().visit_UnaryOp(node))

    def _leaf(self, node: ast.expr, use: str) -> ast.expr:
        if isinstance(node, ast.Subscript):  # no view need be made of an operand
            parts = self.visit(node.value), self.visit(node.slice)
            return self.hook("used_item", *parts, ast.Constant(use == "signed"))
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.MatMult):
            if may_change(node.left, node.right):
                both = self.hook("operands", self.visit(node.left), self.visit(node.right))
                return self.hook("used_product", ast.Starred(both, ast.Load()))
            return self.hook("used_product", self._operand(node.left), self._operand(node.right))
        names = [node.id] if isinstance(node, ast.Name) else None
        return _either(names, _SCALARS, node, super()._leaf(node, use))

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        is_simple = isinstance(node.value, ast.Name) and isinstance(node.ctx, ast.Load)
        names = [node.value.id] if is_simple else None  # type: ignore[attr-defined]
        return _either(names, _MODULES, node, super().visit_Attribute(node))

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        names, native = _names(node.slice), ast.Subscript(node.value, node.slice, ast.Load())
        hooked = super().visit_Subscript(node)
        if names is None or not isinstance(native.value, ast.Name) or hooked is node:
            return hooked
        tests = [_test(native.value.id, _SEQUENCES), *(_test(name, _WHOLE) for name in names)]
        return ast.IfExp(_all(tests), ast.copy_location(native, node), hooked)

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.stmt:
        native = ast.copy_location(ast.AugAssign(node.target, node.op, node.value), node)
        names = _names(node.value) if isinstance(node.target, ast.Name) else None
        hooked = ast.copy_location(super().visit_AugAssign(node), node)
        if names is None or not isinstance(node.op, INLINE):
            return hooked
        tests = [_test(name, _SCALARS) for name in dict.fromkeys([node.target.id, *names])]  # type: ignore[union-attr]
        return ast.If(_all(tests), [native], [hooked])

    def _condition(self, node: ast.expr) -> ast.expr:
        """Where a comparison is only tested, it does not matter whose boolean it gives."""
        names = [node.id] if isinstance(node, ast.Name) else None
        if isinstance(node, ast.Compare) and len(node.ops) == 1:
            sides = [_names(node.left), _names(node.comparators[0])]
            if not isinstance(node.ops[0], ast.Is | ast.IsNot | ast.In | ast.NotIn):
                names = None if None in sides else [name for side in sides for name in side or ()]
        kinds = _TRUTHS if isinstance(node, ast.Name) else _SCALARS
        return _either(names, kinds, node, super()._condition(node))


def _names(node: ast.expr) -> list[str] | None:
    """The names in a formula, or None if it has anything else but numbers."""
    if isinstance(node, ast.Name):
        return [node.id]
    if isinstance(node, ast.Constant):
        return [] if type(node.value) in (int, float) else None
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        return _names(node.operand)
    if isinstance(node, ast.BinOp) and isinstance(node.op, INLINE):
        left, right = _names(node.left), _names(node.right)
        return None if left is None or right is None else left + right
    return None


def _either(names: list[str] | None, kinds: str, native: ast.expr, hooked: Any) -> ast.expr:
    if not names:
        return cast(ast.expr, hooked) if names is None else native
    tests = [_test(name, kinds) for name in dict.fromkeys(names)]
    return ast.copy_location(ast.IfExp(_all(tests), native, hooked), native)


def _test(name: str, kinds: str) -> ast.expr:
    # The compiler drops this `if`, which keeps it from warning that a constant is called.
    function = ast.IfExp(ast.Constant(True), ast.Constant(_TYPE), ast.Constant(None))
    found = ast.Call(function, [ast.Name(name, ast.Load())], [])
    among: ast.expr = ast.Constant(kinds)
    if kinds == _SCALARS:
        among = ast.Attribute(among, "scalars", ast.Load())
    return ast.Compare(found, [ast.In()], [among])


def _all(tests: list[ast.expr]) -> ast.expr:
    return tests[0] if len(tests) == 1 else ast.BoolOp(ast.And(), tests)
