"""Rank edits in one plain run of the script, by evaluating each just before its statement.

A full check of an edit takes a run of its own, and there are thousands. Few give a true adjoint.
"""

import ast
import functools
import itertools
import re
import sys
import time
from collections.abc import Iterator
from types import FrameType
from typing import Any

import numpy as np

from microbp.diagnose.script.judge.blame import largest
from microbp.diagnose.script.judge.fault import Clues
from microbp.diagnose.script.mend.edits import Editor, Swap
from microbp.diagnose.script.mend.text import Edit, Text
from microbp.diagnose.script.run.minimisers import MINIMISER
from microbp.diagnose.script.run.processes import Died, Stop, forked, run_as_main

_RUNNING_SQUARE = re.compile(r"(\S+) *= *[\w.]+ *\* *\1 *\+.*(\*\* *2|square)")
_compiled = functools.cache(lambda text: compile(f"({text})", "<edit>", "eval"))


def screened(text: Text, filename: str, clues: Clues, seconds: float) -> list[Iterator[Edit]]:
    """The edits that give a true number, best first; and others that no number speaks against."""

    def ranked() -> Any:
        screen = _Screen(text, filename, clues, seconds)
        code = compile(text.source, filename, "exec")
        sys.settrace(screen.trace)
        try:
            run_as_main(code, seconds + 5)
        finally:
            sys.settrace(None)
        good, others = [], []
        for line in clues.suspects:
            scores = screen.scores.get(line, {})
            best = max(scores.values(), default=0)
            swaps = [(line, id(s.node), *s[1:]) for s in sorted(scores, key=lambda s: -scores[s])]
            count = sum(score >= max(1, best / 2) for score in scores.values())
            good += swaps[: min(count, 8)]
            others += swaps[count : count + (4 if any(clues.seen.get(line, {}).values()) else 16)]
        if good and good[0][3] == "raw_error_sent_back":  # the line before may be the better place
            good.sort(key=lambda swap: swap[3] != "slope_missing" or swap[0] == clues.suspects[0])
        return screen.insertions, good, others

    try:
        insertions, good, others = forked(ranked)
    except Died:
        insertions, good, others = [], [], []
    nodes: dict[int, Any] = {id(node): node for node in text.parents}  # a fork has the same ids

    def edits(swaps: Any) -> Iterator[Edit]:
        return (
            Edit(text.swapped(nodes[node], new), [line], slip) for line, node, new, slip in swaps
        )

    return [itertools.chain(insertions, edits(good)), edits(others)]


class _Screen:
    def __init__(self, text: Text, filename: str, clues: Clues, seconds: float) -> None:
        self.text, self.filename, self.clues = text, filename, clues
        self.ends = time.process_time() + seconds
        self._kept = seconds / 2
        self.scores: dict[int, dict[Swap, float]] = {}
        self.insertions: list[Edit] = []
        self.visits = {
            line: 0
            for line in clues.suspects
            if line in text.statements and line not in clues.protected
        }
        self.waiting = {line: set(clues.seen.get(line, ())) for line in self.visits}
        self._forms: dict[Swap, tuple[ast.expr, str]] = {}
        self._scope: dict[str, Any] = {}
        self._earlier: dict[int, list[dict[str, Any]]] = {}  # the scopes of a line's right runs
        self._passes = 0

    def trace(self, frame: FrameType, event: str, _: Any) -> Any:
        if frame.f_code.co_filename != self.filename:
            return None
        line = frame.f_lineno
        if event == "line" and not frame.f_code.co_name.endswith(("comp>", "expr>", "lambda>")):
            self._passes += line == self.clues.updates[0]
            if self._passes > self.clues.passes or time.process_time() > self.ends:
                raise Stop
            self._scope = {}
            if self.clues.missing and line in self.clues.updates:
                self._scope = {**frame.f_globals, **frame.f_locals}
                self._insert(self.text.statements[line])
            if self.visits.get(line, 99) < 8 and not (
                self.clues.missing
                and self.clues.ratio is None
                and not any(self.clues.seen.get(line, {}).values())
            ):
                self._scope = {**frame.f_globals, **frame.f_locals}
                self._visit(self.text.statements[line])
        return self.trace

    def value(self, text: str) -> Any:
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
        is_running_square = bool(_RUNNING_SQUARE.match(self.text.of(statement)))
        for root in masks + roots:
            for swap in editor.swaps(root):
                if is_running_square and swap.text not in editor.known:
                    continue  # the check sees through any gain, so it would pass nonsense here
                form = self.text.within(root, swap.node, f"({swap.text})")
                if form not in forms and swap.text != self.text.of(swap.node):
                    forms.add(form)
                    is_mask = root in masks
                    if not is_mask or any(isinstance(x, ast.Compare) for x in ast.walk(root)):
                        scores[swap], self._forms[swap] = 0.0, (root, "" if is_mask else form)

    def _merit(self, new: Any, old: Any, line: int) -> float:
        """Above 0 for a true number in the place of a false one; below 0 for the reverse."""
        truth, slopes, ratio = self.clues.truth, self.clues.slopes, self.clues.ratio
        assert truth is not None and slopes is not None
        if old is None:
            return 0
        if new.dtype.kind != "f" and old.dtype.kind == "f":
            return -1
        if new.shape == old.shape:
            if not np.abs(new - 1.0 * old).max(initial=0) > 1e-12 * np.abs(old).max(initial=0):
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
        """Updates for the parameters that have none, to follow this one."""
        for name, wanted in list(self.clues.missing.items()):
            if (x := self.value(name)) is None or not wanted.any():
                continue
            for step in self._editor(update).steps_for(x.shape):
                value = self.value(step)
                for sign, operator in ((1, "+="), (-1, "-=")):
                    if value is not None and np.allclose(sign * value.ravel(), wanted, 1e-6, 1e-15):
                        last = [
                            s
                            for s in ast.iter_child_nodes(self.text.parents[update])
                            if isinstance(s, ast.stmt) and s.lineno in self.clues.updates
                        ][-1]
                        self.insertions.append(
                            Edit(
                                self.text.added(last, f"{name} {operator} {step}"),
                                [last.lineno],
                                "never_updated",
                            )
                        )
                        self.clues.missing.pop(name, None)
                if name not in self.clues.missing:
                    break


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
