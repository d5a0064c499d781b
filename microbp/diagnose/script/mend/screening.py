"""Rank edits in one run of the script, by evaluating each just before its statement.

A full check of an edit takes a run of its own, and there are thousands. Few give a true adjoint.
"""

import ast
import contextlib
import functools
import itertools
import sys
import time

import numpy as np

from microbp.diagnose.script.judge.blame import largest
from microbp.diagnose.script.judge.examination import Examination
from microbp.diagnose.script.mend.edits import Editor, Swap
from microbp.diagnose.script.mend.text import Edit, Text
from microbp.diagnose.script.run.execution import RUN, Stop, placed
from microbp.diagnose.script.run.minimisers import MINIMISER
from microbp.diagnose.script.run.processes import Died, afresh
from microbp.diagnose.script.run.watch import Watch
from microbp.diagnose.wording import entry, number
from microbp.engine.op import Number

_compiled = functools.cache(lambda text: compile(f"({text})", "<edit>", "eval"))


def screened(found: Examination, seconds: float) -> tuple[list[Edit], list[Edit]]:
    """The edits that give a true number, best first; and others that no number speaks against."""
    try:
        return afresh(functools.partial(_ranked, found, seconds))
    except Died:
        return [], []


def _ranked(found: Examination, seconds: float) -> tuple[list[Edit], list[Edit]]:
    screen, clues = _Screen(found, seconds), found.clues
    screen.execute(seconds + 5)
    good: list[Edit] = []
    others: list[Edit] = []
    for line in clues.suspects:
        scores = screen.scores.get(line, {})
        count = sum(score >= max(1, max(scores.values()) / 2) for score in scores.values())
        edits = (screen.edit(line, swap) for swap in sorted(scores, key=lambda s: -scores[s]))
        good += [*itertools.islice(edits, count)][:8]
        others += itertools.islice(edits, 4 if any(clues.seen.get(line, {}).values()) else 16)
    if good and good[0].slip == "raw_error_sent_back":  # the line before may be the better place
        good.sort(key=lambda x: x.slip != "slope_missing" or x.lines[0] == clues.suspects[0])
    # A slip in a helper is mended there, rather than by doing without the helper.
    helpers = [f"{x.name}(" for x in ast.walk(screen.text.tree) if isinstance(x, ast.FunctionDef)]
    good.sort(
        key=lambda x: (
            x.slip != "slope_of_activation"
            and any(x.old.count(f) > x.new.count(f) for f in helpers)
        )
    )
    return screen.insertions + good, others


class _Screen(Watch):
    """A run from the same weights as the examination's, in which nothing is tracked."""

    tracks = False

    def __init__(self, found: Examination, seconds: float) -> None:
        super().__init__(found.program, found.options)
        self.text, self.clues = Text(found.program.source), found.clues
        self.ends, self._kept = time.process_time() + seconds, seconds / 2
        self.scores: dict[int, dict[Swap, float]] = {}
        self.insertions: list[Edit] = []
        open_lines = self.text.statements.keys() - self.clues.protected
        self.visits = {line: 0 for line in self.clues.suspects if line in open_lines}
        self.waiting = {line: set(self.clues.seen.get(line, ())) for line in self.visits}
        self._forms: dict[Swap, tuple[ast.expr, str]] = {}
        self._findings: dict[Swap, str] = {}
        self._scope: dict[str, object] = {}  # empty, unless a statement is being looked at
        self._earlier: dict[int, list[dict[str, object]]] = {}  # the scopes of a line's right runs
        self._passes = 0

    def guarded(self, tree: ast.Module) -> ast.Module:
        """Put `probe` before the statements that are to be looked at."""
        wanted = {*self.visits, *self.clues.updates}
        for block in [x for node in ast.walk(tree) for x in vars(node).values() if type(x) is list]:
            for i, x in enumerate(block):
                if isinstance(x, ast.stmt) and not hasattr(x, "body") and x.lineno in wanted:
                    block[i] = placed(f"if {RUN}.probe({x.lineno}): pass", x, [x])
        return super().guarded(tree)

    def probe(self, line: int) -> bool:
        if self._scope:  # an edit has called this line
            return True
        frame, clues = sys._getframe(1), self.clues
        self._passes += line == clues.updates[0]
        if self._passes > clues.passes or time.process_time() > self.ends:
            raise Stop
        is_missing = clues.missing and line in clues.updates
        is_clear = (
            clues.missing and clues.ratio is None and not any(clues.seen.get(line, {}).values())
        )
        is_open = self.visits.get(line, 99) < 8 and not is_clear
        self._scope = {**frame.f_globals, **frame.f_locals} if is_missing or is_open else {}
        if is_missing:
            self._insert(self.text.statements[line])
        if is_open:
            self._visit(self.text.statements[line])
        self._scope = {}
        return True

    def edit(self, line: int, swap: Swap) -> Edit:
        shown: ast.AST = swap.node
        while swap.slip == "wrong_index" and not isinstance(shown, ast.Subscript):
            shown = self.text.parents[shown]
        old = self.text.of(shown)
        new = self.text.within(shown, swap.node, swap.text)
        with contextlib.suppress(SyntaxError):
            new = ast.unparse(ast.parse(new))
        source = self.text.swapped(swap.node, swap.text)
        return Edit(source, [line], swap.slip, old, new, self._findings.get(swap, ""))

    def _finding(self, line: int, root: ast.expr, old: Number, new: Number) -> str:
        """The entry of a line's result that an edit changes most."""
        statement = self.text.statements[line]
        gaps = np.nan_to_num(np.abs(1.0 * new - old))
        k, (old, new) = int(np.argmax(gaps)), np.broadcast_arrays(1.0 * old, 1.0 * new)
        name = self.text.of(root) if isinstance(root, ast.Name) else f"({self.text.of(root)})"
        if isinstance(statement, ast.Assign) and statement.value is root:
            name = self.text.of(statement.targets[0])
        a, b = number(old.flat[k], new.flat[k]), number(new.flat[k], old.flat[k])
        return f"Here {entry(name, gaps.shape, k)} comes to {a}, where it should be {b}."

    def value(self, text: str) -> Number:
        try:
            x = eval(_compiled(text), self._scope)  # noqa: S307 (the script's own expressions)
            if isinstance(x, list):
                x = np.concatenate([np.ravel(part) for part in x]) if text.startswith("[") else None
        except Exception:
            return None
        if not isinstance(x, np.ndarray | np.generic | int | float):  # `np.r_` would never end
            return None
        return np.asarray(x) if np.asarray(x).dtype.kind in "fib" else None

    def _editor(self, statement: ast.stmt) -> Editor:
        around = self.text.enclosing(statement)
        scope = [x for x in around if isinstance(x, ast.FunctionDef | ast.ClassDef)] or around[-1:]
        functions = [
            f"self.{x.name}" if isinstance(self.text.parents[x], ast.ClassDef) else x.name
            for x in ast.walk(self.text.tree)
            if isinstance(x, ast.FunctionDef) and _is_formula(x) and x not in around
        ]
        return Editor(self.text.of, self.value, [statement, *scope], functions)

    def _visit(self, statement: ast.stmt) -> None:
        line, seen = statement.lineno, self.clues.seen.get(statement.lineno, {})
        whole = getattr(statement, "value", None)
        if (
            whole is None
            or not self._has_time_for(line)
            or MINIMISER.search(self.text.of(whole))
            or any(
                x.lineno <= n <= (x.end_lineno or 0)
                for x in self._callees(whole)
                for n in self.clues.updates
            )
        ):
            return
        roots = whole.elts if isinstance(whole, ast.Tuple) else [whole]
        if isinstance(statement, ast.Expr) and isinstance(whole, ast.Call):
            roots = whole.args[-1:]  # as in `deltas.append(...)`
        elif line in self.clues.updates and isinstance(statement, ast.Assign):
            roots = [x.right if isinstance(x, ast.BinOp) else x for x in roots]  # the step
        before = {root: self.value(self.text.of(root)) for root in roots}
        tops = [float(largest(x, 1).sum()) for x in before.values() if x is not None]
        known = [top for top in seen if np.isclose(top, tops, 1e-9, 0).any()]
        if line not in self.scores:
            is_due = any(seen[top] for top in known) if any(seen.values()) else known or not seen
            if not is_due and self._passes < self.clues.passes:
                self._earlier.setdefault(line, []).extend([self._scope] * bool(known))
                return
            self._propose(statement, roots)
            for scope in [self._scope, *self._earlier.get(line, [])[-3:]]:
                self._scope = scope
                self._score(line, roots)
        elif self.waiting[line].intersection(known):
            self._score(line, roots)
        self.waiting[line].difference_update(known)

    def _score(self, line: int, roots: list[ast.expr]) -> None:
        before = {root: self.value(self.text.of(root)) for root in roots}
        self.visits[line] += 1
        scores = self.scores[line]
        is_late = self.visits[line] > 2 and any(scores.values())
        for swap in list(scores):
            root, form = self._forms[swap]
            if form and self._has_time_for(line) and (scores[swap] or not is_late):
                new = self.value(form)
                if new is None or (merit := self._merit(new, before[root], line)) < 0:
                    del scores[swap]
                else:
                    scores[swap] = scores[swap] + merit if merit > 1 else max(scores[swap], merit)
                    if swap not in self._findings and _differ(old := before[root], new):
                        self._findings[swap] = self._finding(line, root, old, new)

    def _has_time_for(self, line: int) -> bool:
        """The likeliest line may run last, so some time is kept for it."""
        first = self.clues.suspects[0]
        is_waiting = line != first and self.visits.get(first) == 0
        return time.process_time() < self.ends - is_waiting * self._kept

    def _callees(self, expression: ast.expr) -> list[ast.FunctionDef]:
        names = {getattr(x, "attr", getattr(x, "id", "")) for x in ast.walk(expression)}
        return [
            x
            for x in ast.walk(self.text.tree)
            if isinstance(x, ast.FunctionDef) and x.name in names
        ]

    def _propose(self, statement: ast.stmt, roots: list[ast.expr]) -> None:
        editor, forms = self._editor(statement), set()
        scores = self.scores[statement.lineno] = {}
        targets = getattr(statement, "targets", [getattr(statement, "target", None)])
        masks = [x.slice for x in targets if isinstance(x, ast.Subscript)]  # as in `d[z <= 0] = 0`
        for root in masks + roots:
            for swap in editor.swaps(root):
                form = self.text.within(root, swap.node, f"({swap.text})")
                if form not in forms and swap.text != self.text.of(swap.node):
                    forms.add(form)
                    is_mask = root in masks
                    if not is_mask or any(isinstance(x, ast.Compare) for x in ast.walk(root)):
                        scores[swap], self._forms[swap] = 0.0, (root, "" if is_mask else form)

    def _merit(self, new: Number, old: Number, line: int) -> float:
        """Above 0 for a true number in the place of a false one; below 0 for the reverse."""
        truth, slopes, ratio = self.clues.truth, self.clues.slopes, self.clues.ratio
        assert truth is not None and slopes is not None
        if old is None:
            return 0
        if new.dtype.kind != "f" and old.dtype.kind == "f":
            return -1
        if new.shape == old.shape:
            if not _differ(old, new):
                return 0
            if ratio is not None and np.allclose(new * ratio, old, 1e-5, 0):
                return 2
        elif old.size > 1 and not self.clues.reshapes:
            return -1
        is_true = truth.has(new) or (line not in self.clues.carrying and slopes.has(new))
        if 1 < np.count_nonzero(new) < np.count_nonzero(old):  # a mask leaves some entries true
            is_true = truth.has_multiple(new)
        if truth.has(old) or slopes.has(old):  # though perhaps of another variable
            is_wrong_elsewhere = any(self.clues.seen.get(line, {}).values())
            return -1 if not is_true else 0 if ratio or is_wrong_elsewhere else 1
        return 1.5 if is_true else 1 if not new.any() else 0

    def _insert(self, update: ast.stmt) -> None:
        """Updates for the parameters that have none, to follow the last in this one's block."""
        beside = ast.iter_child_nodes(self.text.parents[update])
        last = [x for x in beside if isinstance(x, ast.stmt) and x.lineno in self.clues.updates][-1]
        for name, wanted in list(self.clues.missing.items()):
            x = self.value(name)
            steps = (
                self._editor(update).steps_for(x.shape) if x is not None and wanted.any() else ()
            )
            for step, sign in itertools.product(steps, "+-"):
                value = self.value(f"{sign}({step})")
                if value is not None and np.allclose(value.ravel(), wanted, 1e-6, 1e-15):
                    source = self.text.added(last, f"{name} {sign}= {step}")
                    self.insertions.append(Edit(source, [last.lineno], "never_updated"))
                    del self.clues.missing[name]
                    break


def _differ(old: Number, new: Number) -> bool:
    if old is None or not (new.shape == old.shape or old.size == 1):
        return False
    return bool(np.abs(new - 1.0 * old).max(initial=0) > 1e-12 * np.abs(old).max(initial=0))


def _is_formula(function: ast.FunctionDef) -> bool:
    """Whether it is a short function of one number, such as an activation or its slope."""
    needed = [x for x in function.args.args if x.arg != "self"]
    stores = any(
        isinstance(x, ast.Attribute) and isinstance(x.ctx, ast.Store) for x in ast.walk(function)
    )
    loops = any(isinstance(x, ast.For | ast.While) for x in ast.walk(function))
    return (
        len(needed) - len(function.args.defaults) == 1
        and len(function.body) < 5
        and not stores
        and not loops
    )
