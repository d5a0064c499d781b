"""A script's source, as something to edit."""

import ast
import itertools
import re
from typing import NamedTuple


class Edit(NamedTuple):
    source: str  # all of it, afterwards
    lines: list[int]  # where the fault was, by the numbers of before
    slip: str | None = None
    old: str = ""  # the expression that it replaces, if it does
    new: str = ""
    finding: str = ""  # one number of the line, before and after


class Text:
    def __init__(self, source: str) -> None:
        self.source, self.tree = source, ast.parse(source)
        self.lines = source.split("\n")
        self._starts = [0, *itertools.accumulate(len(line) + 1 for line in self.lines)]
        self.parents = {y: x for x in ast.walk(self.tree) for y in ast.iter_child_nodes(x)}
        simple = [x for x in self.parents if isinstance(x, ast.stmt) and not hasattr(x, "body")]
        self.statements = {x.lineno: x for x in simple}

    def span(self, node: ast.AST) -> tuple[int, int]:
        assert isinstance(node, ast.expr | ast.stmt | ast.keyword)
        ends = (node.lineno, node.col_offset), (node.end_lineno or 0, node.end_col_offset)
        start, end = (
            self._starts[n - 1] + len(self.lines[n - 1].encode()[:k].decode(errors="ignore"))
            for n, k in ends
        )
        return start, end

    def of(self, node: ast.AST) -> str:
        return self.source[slice(*self.span(node))]

    def within(self, outer: ast.AST, node: ast.AST, new: str) -> str:
        """The text of `outer`, with new text in the place of `node`."""
        (first, last), (start, end) = self.span(outer), self.span(node)
        return self.source[first:start] + new + self.source[end:last]

    def replaced(self, node: ast.AST, new: str) -> str:
        start, end = self.span(node)
        return self.source[:start] + new + self.source[end:]

    def swapped(self, node: ast.expr, new: str) -> str:
        """The source with another expression, in no more brackets than it needs."""
        statement = next(x for x in self.enclosing(node) if isinstance(x, ast.stmt))
        new = f"({new})"
        meaning = _meaning(self.within(statement, node, new))
        for opening in reversed([m.start() for m in re.finditer(r"(?<![\w\])])\(", new)]):
            depths = itertools.accumulate((c == "(") - (c == ")") for c in new[opening:])
            closing = opening + list(depths).index(0)
            shorter = new[:opening] + new[opening + 1 : closing] + new[closing + 1 :]
            if meaning and _meaning(self.within(statement, node, shorter)) == meaning:
                new = shorter
        return self.replaced(node, new)

    def enclosing(self, node: ast.AST) -> list[ast.AST]:
        """The node, and all that it is part of, innermost first."""
        found = [node]
        while found[-1] in self.parents:
            found.append(self.parents[found[-1]])
        return found

    def added(self, after: ast.stmt, statement: str) -> str:
        indent = self.lines[after.lineno - 1][: after.col_offset]
        end = after.end_lineno
        return "\n".join([*self.lines[:end], indent + statement, *self.lines[end:]])

    def moved(self, statements: list[ast.stmt], to: int) -> str:
        """The source with some statements moved to just after line `to`."""
        taken = sorted({n for x in statements for n in range(x.lineno, (x.end_lineno or 0) + 1)})
        order = sorted(range(1, len(self.lines) + 1), key=lambda n: to + 0.5 if n in taken else n)
        return "\n".join(self.lines[n - 1] for n in order)


def _meaning(statement: str) -> str | None:
    try:
        return ast.dump(ast.parse(statement))
    except SyntaxError:
        return None
