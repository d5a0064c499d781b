"""The hooks that a script gets beyond those of any followed code."""

import ast
from collections.abc import Callable, Iterator
from typing import Any

from microbp.follow.rewrite.rewriter import Rewriter


class ScriptRewriter(Rewriter):
    """`stored` sees what each assignment stores, and under what name.

    `key` gives sets and dicts plain numbers, since a tracked one is hashed by its identity.
    """

    def __init__(self, finished: Callable[[ast.Module], ast.Module]) -> None:
        super().__init__()
        self.finished = finished  # a last pass, whose code gets no hooks

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        new = super().visit_Compare(node)
        if new is node and isinstance(node.ops[0], ast.In | ast.NotIn):
            node.left = self.hook("key", node.left)
        return new

    def visit_SetComp(self, node: ast.SetComp | ast.DictComp) -> ast.AST:
        self.generic_visit(node)
        part = "elt" if isinstance(node, ast.SetComp) else "key"
        setattr(node, part, self.hook("key", getattr(node, part)))
        return node

    visit_DictComp = visit_SetComp

    def _name(self, target: ast.expr) -> Any:
        if isinstance(target, ast.Tuple | ast.List):
            return tuple(map(self._name, target.elts))
        return ast.unparse(target).replace("'", '"')

    def visit_Assign(self, node: ast.Assign | ast.AnnAssign) -> ast.stmt:
        target = node.target if isinstance(node, ast.AnnAssign) else node.targets[0]
        if node.value is None:
            return node
        kinds = {
            type(x.value) if isinstance(x, ast.Constant) else type(x) for x in ast.walk(node.value)
        }
        is_literal = float in kinds and not {ast.Subscript, ast.Attribute} & kinds
        is_alias = isinstance(node.value, ast.Subscript) and isinstance(target, ast.Name)
        name = ast.Constant(None if is_alias else self._name(target))
        is_new = isinstance(node.value, ast.Call | ast.BinOp) and not any(added_to(node))
        getattr(super(), f"visit_{type(node).__name__}")(node)
        node.value = self.hook("stored", node.value, name, *map(ast.Constant, (is_literal, is_new)))
        return node

    visit_AnnAssign = visit_Assign

    def visit_Module(self, node: ast.Module) -> ast.Module:
        self.generic_visit(node)
        return self.finished(node)


def added_to(tree: ast.AST) -> Iterator[tuple[int, str]]:
    """The line and name of each `w -= step` or `w = w - step`, unless the step is a number."""
    for x in ast.walk(tree):
        match x:
            case ast.AugAssign(name, ast.Add() | ast.Sub(), step):
                old: ast.expr = name
            case ast.Assign([name], ast.BinOp(old, ast.Add() | ast.Sub(), step)):
                pass
            case _:
                continue
        if ast.unparse(name) == ast.unparse(old) and not isinstance(step, ast.Constant):
            yield name.lineno, ast.unparse(name).replace("'", '"')
