"""Search for a few small edits after which the script passes the same check."""

import ast
import contextlib
import itertools
import math
import re
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from microbp.diagnose.script.judge.examination import Examination, examine
from microbp.diagnose.script.judge.fault import Clues
from microbp.diagnose.script.judge.trial import from_fresh_weights
from microbp.diagnose.script.mend.screening import screened
from microbp.diagnose.script.mend.text import Edit, Text
from microbp.diagnose.script.run.processes import Died, afresh, work_done
from microbp.diagnose.script.run.watch import Options

_MOST_EDITS = 6


class Search:
    """`run` is the processor's time for one examination, and `work` that for the whole search."""

    def __init__(self, own: Examination, run: float, work: float, deadline: float) -> None:
        self.own, self.work, self.deadline = own, work, deadline
        self.seconds, self.enough = 2 + 10 * run, work_done() + work

    def mend(self, found: Examination) -> tuple[list[Edit], bool]:
        """The edits that each put more parameters right, and whether they make a mend.

        A mend passes from the script's own weights and from fresh ones, and lowers the loss.
        """
        edits: list[Edit] = []
        try:
            while len(edits) < _MOST_EDITS and (
                better := self._better(found, edits) or self._repeated(found, edits)
            ):
                edits.append(better[0])
                if (found := better[1]).verdict.ok:
                    own = self._examine(found, self.own.options, None, None)
                    both = [own, from_fresh_weights(own, 3 * self.seconds) or own]
                    if not (wrong := [x for x in both if x.verdict.wrong]):
                        tested = {name for x in both for name in x.verdict.right}
                        falls = [x.losses[-1] < x.losses[0] for x in both if len(x.losses) > 1]
                        is_sound = own.verdict.ok and own.crashed <= self.own.crashed
                        return edits, is_sound and tested >= {*found.verdict.right} and any(
                            falls or [True]
                        )
                    found = wrong[0]
        except Died:
            pass
        return edits, False

    def _examine(
        self, like: Examination, options: Options, loss: str | None, wrong: list[str] | None
    ) -> Examination:
        options = replace(options, records=3 * like.records + 1000)  # an edit may leave no steps
        return afresh(partial(examine, like.program, options, self.seconds, loss, wrong))

    def _repeated(self, found: Examination, edits: list[Edit]) -> tuple[Edit, Examination] | None:
        """Make the last edit again where its slip is repeated, and then look for one more."""
        text = Text(found.program.source)
        for x in _statements(text, found.clues.suspects[:3], found.clues) if edits else ():
            same = [y for y in _expressions(x) if text.of(y) == edits[-1].old]
            if same and x.lineno not in edits[-1].lines:
                edits.append(Edit(text.swapped(same[0], edits[-1].new), [x.lineno]))
                edited = replace(found, program=found.program.edited(edits[-1].source))
                after = self._examine(edited, found.options, found.loss, None)
                if after.verdict.wrong == found.verdict.wrong and (
                    better := self._better(after, [])
                ):
                    return better
                edits.pop()
        return None

    def _better(self, found: Examination, made: list[Edit]) -> tuple[Edit, Examination] | None:
        """The first edit that helps. Most of the others fail in the first two steps."""
        tried = {found.program.source}
        seconds = min(self.work / 3, self.deadline - time.monotonic())
        for edit in itertools.chain(_alike(found, made), _candidates(found, seconds)):
            if work_done() > self.enough or time.monotonic() > self.deadline:
                break
            if edit.source in tried:
                continue
            tried.add(edit.source)
            edited = replace(found, program=found.program.edited(edit.source))
            wrong = None if edit.slip == "updated_before_propagating" else found.verdict.wrong
            with contextlib.suppress(Died):
                if wrong and found.verdict.steps > 2:
                    glance = self._examine(edited, replace(found.options, steps=2), found.loss, [])
                    if glance.crashed > found.crashed or set(wrong) <= set(glance.verdict.wrong):
                        continue
                if _is_better(
                    after := self._examine(edited, found.options, found.loss, wrong), found
                ):
                    return edit, after
        return None


def _is_better(after: Examination, before: Examination) -> bool:
    """An edit must keep the loss, and may put nothing right by leaving it untested."""
    old, new = before.verdict, after.verdict
    is_reordered = (
        before.clues.early_updates and after.clues.suspects and not after.clues.early_updates
    )
    return (
        not new.error
        and after.crashed <= before.crashed
        and (
            not before.values
            or any(math.isclose(x, y) for x in after.values[:1] for y in before.values)
        )
        and before.loss in (None, after.loss)
        and (set(new.wrong) < set(old.wrong) or (new.wrong == old.wrong and bool(is_reordered)))
        and set(old.right + old.wrong) <= set(new.right + new.wrong)
    )


def _alike(found: Examination, made: list[Edit]) -> Iterator[Edit]:
    """The last edit again, where another line has the same slip in other names."""
    text, word = Text(found.program.source), re.compile(r"[^\W\d]\w*")
    for edit in made[-1:]:
        for statement in _statements(text, found.clues.suspects, found.clues):
            for x in _expressions(statement):
                if word.sub("", edit.old) == word.sub("", old := text.of(x)) != "":
                    names = dict(zip(word.findall(edit.old), word.findall(old), strict=False))
                    new = word.sub(lambda m: names.get(m[0], m[0]), edit.new)  # noqa: B023
                    if sum(a != b for a, b in names.items()) < 2:
                        yield Edit(text.swapped(x, new), [statement.lineno])


def _candidates(found: Examination, seconds: float) -> Iterator[Edit]:
    text, clues = Text(found.program.source), found.clues
    suspects = [*clues.suspects[:6], *_helpers(text, clues), *clues.suspects[6:9]]
    clues.suspects = list(dict.fromkeys(suspects))
    yield from _reorderings(text, clues)
    if found.verdict.slip == "gradient_not_reset":
        yield from _resets(text, clues)
    yield from _sums(text, clues)
    signs = list(_other_assignments(text, clues))
    updates = _statements(text, clues.updates, clues)
    if found.verdict.slip == "uphill" and any("+" in text.of(x) for x in updates):
        yield from signs  # where every update subtracts, the error's sign is the likelier slip
    good, others = screened(found, seconds) if clues.truth else ([], [])
    yield from itertools.chain(good[:3], _other_bounds(text, clues), good, signs, others)


def _helpers(text: Text, clues: Clues) -> list[int]:
    """The lines of the short functions that the first suspects call, such as a slope."""
    suspects = [text.statements[line] for line in clues.suspects[:2] if line in text.statements]
    names = {getattr(x, "attr", getattr(x, "id", "")) for s in suspects for x in ast.walk(s)}
    functions = [
        x for x in ast.walk(text.tree) if isinstance(x, ast.FunctionDef) and x.name in names
    ]
    lines = [
        n
        for f in functions
        for n in text.statements
        if f.lineno <= n <= (f.end_lineno or 0) < f.lineno + 9
    ]
    return [line for line in lines if line not in clues.protected]


def _statements(text: Text, lines: list[int], clues: Clues) -> list[ast.stmt]:
    return [text.statements[n] for n in lines if n in text.statements and n not in clues.protected]


def _reorderings(text: Text, clues: Clues) -> Iterator[Edit]:
    """Send the error back before the weights that it goes through are updated."""
    early = _statements(text, clues.early_updates, clues)
    slip = "updated_before_propagating"
    for user in _statements(text, clues.suspects[:2], clues) if early else ():
        for block in text.enclosing(user)[:3]:
            beside = [
                x
                for update in early
                for x in text.enclosing(update)[:3]
                if text.parents.get(x) is text.parents.get(block)
            ]
            moved = [x for x in beside if isinstance(x, ast.stmt) and x is not block]
            if not moved or not isinstance(block, ast.stmt):
                continue
            lines, first = [user.lineno, early[0].lineno], min(x.lineno for x in moved)
            if isinstance(block, ast.Return) and block.value:
                indent = text.lines[block.lineno - 1][: block.col_offset]
                new = f"sent_back = {text.of(block.value)}\n{indent}return sent_back"
                edited = Text(text.replaced(block, new))
                yield Edit(edited.moved([edited.statements[block.lineno]], first - 1), lines, slip)
            else:
                yield Edit(text.moved(moved, block.end_lineno or 0), lines, slip)
                yield Edit(text.moved([block], first - 1), lines, slip)
                if isinstance(block, ast.AugAssign):  # it may write to what the update reads
                    edited = Text(text.replaced(block.value, "own_step"))
                    indent = text.lines[block.lineno - 1][: block.col_offset]
                    edited.lines.insert(first - 1, f"{indent}own_step = {text.of(block.value)}")
                    yield Edit("\n".join(edited.lines), lines, slip)


def _other_bounds(text: Text, clues: Clues) -> Iterator[Edit]:
    """A loop of the backward pass that stops one short, and a condition that lets in too much."""
    suspects = _statements(text, clues.suspects[:4], clues)
    for block in dict.fromkeys(x for s in suspects for x in text.enclosing(s)):
        if not isinstance(block, ast.For | ast.If):
            continue
        if not clues.protected.isdisjoint(range(block.lineno, (block.end_lineno or 0) + 1)):
            continue
        for x in ast.walk(block.iter if isinstance(block, ast.For) else block.test):
            match x:
                case ast.BinOp(left, ast.Add() | ast.Sub(), ast.Constant(1)):
                    new = [text.of(left)]
                case ast.Call(ast.Name("range"), [ast.Constant(1), stop]):
                    new = [f"range({text.of(stop)})"]
                case ast.Call(ast.Name("range"), [start, ast.Constant(0), ast.UnaryOp() as step]):
                    new = [f"range({text.of(start)}, -1, {text.of(step)})"]
                case ast.Compare(left, [_], [right]):
                    new = [f"{text.of(left)} {op} {text.of(right)}" for op in ("==", ">", "<=")]
                case _:
                    continue
            yield from (Edit(text.swapped(x, form), [block.lineno]) for form in new)


def _sums(text: Text, clues: Clues) -> Iterator[Edit]:
    """`+=` for `=`, where a loop overwrites what was started at zero."""
    assignments = [x for x in text.parents if isinstance(x, ast.Assign)]
    zeroed = {
        _stem(target)
        for x in assignments
        if re.search(r"^0\.?0?$|zeros", text.of(x.value))
        for target in x.targets
    }
    for x in _statements(text, clues.suspects[:6], clues):
        if isinstance(x, ast.Assign) and isinstance(text.parents[x], ast.For):
            name, value = text.of(x.targets[0]), text.of(x.value)
            if _stem(x.targets[0]) in zeroed and name not in map(text.of, _expressions(x.value)):
                yield Edit(text.replaced(x, f"{name} += {value}"), [x.lineno], "last_example_only")


def _stem(place: ast.expr) -> str:
    """The `grad` in `grad[i]` and in `unit.grad`."""
    while isinstance(place, ast.Subscript):
        place = place.value
    return getattr(place, "attr", getattr(place, "id", ""))


def _expressions(tree: ast.AST) -> list[ast.expr]:
    return [x for x in ast.walk(tree) if isinstance(x, ast.expr)]


def _resets(text: Text, clues: Clues) -> Iterator[Edit]:
    """Clear a gradient once its update has used it."""
    for update in _statements(text, clues.updates, clues):
        places = [
            x
            for x in ast.walk(getattr(update, "value", update))
            if isinstance(x, ast.Name | ast.Attribute | ast.Subscript)
        ]
        for place in places:
            if isinstance(text.parents[place], ast.BinOp):
                yield Edit(
                    text.added(update, f"{text.of(place)} *= 0"),
                    [update.lineno],
                    "gradient_not_reset",
                )


def _other_assignments(text: Text, clues: Clues) -> Iterator[Edit]:
    """`+=` for `-=` or for `=`, and the reverse; on all the updates at once, or on one line."""
    updates = _statements(text, clues.updates, clues)
    groups = [updates] * (clues.ratio is not None and clues.ratio < 0)
    for group in groups + [[x] for x in _statements(text, clues.suspects, clues)]:
        source = text.source
        for x in sorted(group, key=lambda x: -x.lineno):
            start, end = text.span(x)
            source = source[:start] + (_reversed(text, x) or source[start:end]) + source[end:]
        yield Edit(source, [x.lineno for x in group])
    for x in _statements(text, clues.suspects, clues):
        if isinstance(x, ast.Assign) and not isinstance(x.targets[0], ast.Tuple | ast.List):
            slip = "last_example_only" if clues.truth else None
            for sign in ("+=", "-="):
                new = f"{text.of(x.targets[0])} {sign} {text.of(x.value)}"
                yield Edit(text.replaced(x, new), [x.lineno], slip)
        elif isinstance(x, ast.AugAssign) and x not in updates:
            yield Edit(text.replaced(x, f"{text.of(x.target)} = {text.of(x.value)}"), [x.lineno])


def _reversed(text: Text, statement: ast.stmt) -> str | None:
    """The statement with the other sign between what it has and what it adds."""
    total = statement if isinstance(statement, ast.AugAssign) else getattr(statement, "value", None)
    total = total.elt if isinstance(total, ast.ListComp) else total
    if not isinstance(total, ast.AugAssign | ast.BinOp) or not isinstance(
        total.op, ast.Add | ast.Sub
    ):
        return None
    old, new = "+-" if isinstance(total.op, ast.Add) else "-+"
    left = total.target if isinstance(total, ast.AugAssign) else total.left
    start, end = text.span(statement)
    middle = text.span(left)[1]
    return text.source[start:middle] + text.source[middle:end].replace(old, new, 1)
