"""Plant slips in right scripts, and count how many are found, placed and mended.

    python tests/diagnose/script/planting.py [SLIPS_PER_SCRIPT [SEED [SCRIPT ...]]]

A slip is one random change to a line of the backward pass or of an update. A few change nothing, or
only the learning rate or the loss that is descended, so each one that is called right is printed.
"""

import ast
import copy
import json
import random
import sys
from collections import Counter
from pathlib import Path

from microbp.diagnose.script import judge_source

HERE = Path(__file__).parent
TRUTH = json.loads((HERE / "cases/truth.json").read_text())
RIGHT = [HERE / "cases" / name for name in TRUTH if TRUTH[name]["ok"]]
RIGHT += sorted((HERE / "right").glob("*.py"))


def changes(node, names):
    """The nodes that a learner might have written in the place of this one."""
    match node:
        case ast.BinOp(left, ast.Mult(), right):
            yield from (left, right, ast.BinOp(left, ast.Add(), right))
        case ast.BinOp(left, ast.Div(), right):
            yield from (left, ast.BinOp(left, ast.Mult(), right))
        case ast.BinOp(left, ast.Sub(), right):
            yield from (ast.BinOp(left, ast.Add(), right), ast.BinOp(right, ast.Sub(), left))
        case ast.BinOp(left, ast.Add(), right):
            yield from (left, ast.BinOp(left, ast.Sub(), right))
        case ast.BinOp(left, ast.Pow(), _):
            yield left
        case ast.Compare(left, [ast.Gt() | ast.LtE() as op], right):
            yield ast.Compare(left, [ast.Lt() if isinstance(op, ast.Gt) else ast.Gt()], right)
        case ast.Attribute(array, "T"):
            yield array
        case ast.Attribute(array, "sum"):
            yield ast.Attribute(array, "mean")
        case ast.Call(function, args, [ast.keyword("axis"), *_]):
            yield ast.Call(function, args, [])
        case ast.Name(name, ast.Load()) if name in names:
            yield from (ast.Name(other) for other in _alike(name, names))
        case ast.AugAssign(target, op, value):
            yield ast.AugAssign(target, ast.Sub() if isinstance(op, ast.Add) else ast.Add(), value)
            yield ast.Assign([target], value, lineno=0)
            yield ast.Pass()


def _alike(name, names):
    return sorted(names - {name}, key=lambda other: (-len(set(other) & set(name)), other))[:2]


def planted(source, lines, seed):
    """The script with one slip, and its line, for each slip in a seeded order."""
    tree, text = ast.parse(source), source.split("\n")
    stored = [x for x in ast.walk(tree) if isinstance(getattr(x, "ctx", None), ast.Store)]
    options = []
    for statement in ast.walk(tree):
        if isinstance(statement, ast.stmt) and statement.lineno in lines:
            near = {
                x.id for x in stored if hasattr(x, "id") and abs(x.lineno - statement.lineno) < 9
            }
            for k, node in enumerate([] if hasattr(statement, "body") else ast.walk(statement)):
                options += [(statement, k, new) for new in changes(node, near)]
    random.Random(seed).shuffle(options)
    for statement, k, new in options:
        edited = copy.deepcopy(statement)
        node = list(ast.walk(edited))[k]
        node.__class__, node.__dict__ = type(new), dict(vars(new))
        first, last = statement.lineno, statement.end_lineno
        line = text[first - 1][: statement.col_offset] + ast.unparse(edited)
        yield "\n".join([*text[: first - 1], line, *[""] * (last - first), *text[last:]]), first


def survey(paths, count, seed):
    """Slips that stop the script with an error of Python's own are left out."""
    totals = Counter()
    for path in paths:
        source, done = path.read_text(), 0
        for edited, line in planted(source, judge_source(source, path.name).right_lines, seed):
            verdict = judge_source(edited, path.name, seconds=20)
            if verdict.crash or "stopped" in f"{verdict.error} {verdict.warnings}":
                continue
            found = {
                "called right": verdict.ok,
                "not checked": bool(verdict.error),
                "called wrong": bool(verdict.wrong),
                "line first": verdict.lines[:1] == [line],
                "line among five": line in verdict.lines,
                "mended": bool(verdict.mends),
            }
            totals.update(["planted", *(key for key in found if found[key])])
            if not (found["mended"] and found["line among five"]):
                said = verdict.error or (verdict.loss if verdict.ok else verdict.lines)
                print(f"{path.name}:{line} {edited.splitlines()[line - 1].strip()}")
                print(f"    {[key for key in found if found[key]]} {said}", flush=True)
            if (done := done + 1) == count:
                break
    return totals


if __name__ == "__main__":
    count, seed, *paths = sys.argv[1:] + ["10", "0"][len(sys.argv) - 1 :]
    print(dict(survey([Path(path) for path in paths] or RIGHT, int(count), int(seed))))
