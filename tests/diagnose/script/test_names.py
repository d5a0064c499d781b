"""Names never decide a verdict: each script is judged again with names that say nothing."""

import ast
import builtins
import json
from pathlib import Path

import numpy as np
import pytest

from microbp.diagnose.script import judge_source, judging

HERE = Path(__file__).parent
TRUTH = {f"right/{path.name}": True for path in sorted((HERE / "right").glob("*.py"))}
for folder in ("cases", "homework"):
    listed = json.loads((HERE / folder / "truth.json").read_text())
    TRUTH |= {f"{folder}/{k}": x["ok"] for k, x in listed.items() if "." in k and "args" not in x}
# The names that a library may be asked for.
TAKEN = {*dir(builtins), *dir(np), *dir(np.ndarray), *dir(list), *dir(dict), *dir(np.random)}


def renamed(source):
    tree = ast.parse(source)
    nodes = list(ast.walk(tree))
    own = {x.name for x in nodes if isinstance(x, ast.FunctionDef | ast.ClassDef)}
    own |= {x.arg for x in nodes if isinstance(x, ast.arg)}
    stored = [x for x in nodes if isinstance(getattr(x, "ctx", None), ast.Store)]
    own |= {getattr(x, "id", getattr(x, "attr", "")) for x in stored}
    own -= {x.arg for x in nodes if isinstance(x, ast.keyword)} | {"self", "", *dir(builtins)}
    own -= {x.attr for x in nodes if isinstance(x, ast.Attribute)} & TAKEN
    own -= {x.value for x in nodes if isinstance(x, ast.Constant)}  # as in `__slots__`
    new = {name: f"q{k}" for k, name in enumerate(sorted(own)) if not name.startswith("__")}
    for x in nodes:
        for key in ("id", "attr", "arg", "name"):
            if getattr(x, key, None) in new and not isinstance(x, ast.alias):
                setattr(x, key, new[getattr(x, key)])
        if isinstance(x, ast.Global | ast.Nonlocal):
            x.names = [new.get(name, name) for name in x.names]
    return ast.unparse(tree)


@pytest.mark.parametrize("name", TRUTH)
def test_a_verdict_survives_renaming(name, monkeypatch):
    monkeypatch.setattr(judging, "Search", lambda *_: type("", (), {"mend": lambda *_: ([], 0)})())
    source = (HERE / name).read_text().replace("20000", "200")
    assert renamed(source) != ast.unparse(ast.parse(source))
    verdict = judge_source(renamed(source), "renamed.py")
    assert (verdict.ok, verdict.error) == (TRUTH[name], None)
