"""A run under a journal can be taken back, in whole or since a mark."""

# ruff: noqa: C408

import collections
import functools
import io
import itertools
import logging
import random
import sqlite3
import time
import types
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_equal
from scipy import integrate, stats

import microbp as bp
from microbp import follow
from microbp.follow.journal import places

NAMES = dict(np=np, pd=pd, bp=bp, stats=stats, integrate=integrate, random=random, time=time, io=io)
NAMES |= dict(collections=collections, functools=functools, itertools=itertools, types=types)


def script(tmp_path, setup, body):
    text, path = f"{setup}\ndef f(x):\n    {body}\n    return x * x\n", tmp_path / "script.py"
    path.write_text(text)
    names = dict(NAMES, sqlite3=sqlite3, path=tmp_path / "out.txt")
    exec(compile(text, str(path), "exec"), names)  # noqa: S102
    return names


WRITES = [
    ("n = 0", "global n; n += 1", "n"),
    ("a = [1]", "a.append(float(x))", "a[:]"),
    ("a = [1, 2]", "a[-1] += 1; a.append(3); a.pop(0); a.append(5)", "a[:]"),
    ("a = [3, 1]", "a.sort(); del a[0]", "a[:]"),
    ("a = {'p': 1, 'q': 2}", "a['r'] = x; a['p'] = a.pop('p') + 1", "list(a.items())"),
    ("a = set()", "a.add(len(a))", "set(a)"),
    ("a = collections.deque([0], 2)", "a.append(x); a.appendleft(len(a))", "list(a)"),
    ("a = collections.defaultdict(list)", "a['k'].append(1)", "repr(a)"),
    ("a = collections.Counter()", "a['k'] += 1; a.update('kk')", "dict(a)"),
    ("a = collections.OrderedDict(p=1, q=2)", "a.move_to_end('p')", "list(a)"),
    ("o = types.SimpleNamespace(t=0.0)", "o.t += 0.5; o.new = x", "dict(vars(o))"),
    ("class C: __slots__ = ['k']\no = C()", "o.k = x", "getattr(o, 'k', None)"),
    ("class C: n = 0", "C.n += 1", "C.n"),
    ("class C: p = functools.cached_property(lambda s: 2)\no = C()", "o.p", "dict(vars(o))"),
    ("def g(n=0):\n def h():\n  nonlocal n; n += 1\n return h\nh = g()", "h()",
     "h.__closure__[0].cell_contents"),
    ("def h(seen=[]): seen.append(1)", "h()", "h.__defaults__[0][:]"),
    ("a = np.zeros(3)", "a[1] += x", "a.tolist()"),
    ("a = np.zeros(3)", "v = a[1:]; v += 1", "a.tolist()"),
    ("a = np.ones(3)", "np.multiply(a, 2, out=a)", "a.tolist()"),
    ("a = np.ones((2, 2))", "np.fill_diagonal(a, a.sum())", "a.tolist()"),
    ("a = np.arange(3.0)", "a.flat[0] = 7; a.sort()", "a.tolist()"),
    ("t = pd.DataFrame({'k': [1.0]})", "t.loc[0, 'k'] += 1; t['new'] = 2", "t.to_dict()"),
    ("g = np.random.default_rng(0)", "g.normal()", "g.bit_generator.state"),
    ("g = np.random.default_rng(0)", "stats.norm.rvs(random_state=g)", "g.bit_generator.state"),
    ("np.random.seed(0)", "stats.norm.rvs()", "np.random.get_state()[2:]"),
    ("random.seed(0)", "random.gauss(0, 1)", "random.getstate()"),
    ("i = iter([1, 2, 3])", "next(i)", "i.__length_hint__()"),
    ("s = io.StringIO()", "print('a', file=s)", "s.getvalue()"),
    ("w = bp.Value(2.0)", "(w * w).backward()", "w.grad"),
    ("a = []\ndef h(t): a.append(t); return t", "integrate.quad(h, 0, 1)", "len(a)"),
]  # fmt: skip


@pytest.mark.parametrize(("setup", "body", "state"), WRITES)
def test_trials_start_from_before_the_run_and_leave_it_as_it_was(setup, body, state, tmp_path):
    plain = script(tmp_path, setup, body)
    before = eval(state, plain)  # noqa: S307
    plain["f"](1.5)
    after = eval(state, plain)  # noqa: S307
    assert before != after

    names = script(tmp_path, setup, body)
    with follow.Journal() as journal:
        assert bp.grad(names["f"], check=False)(1.5) == 3
    assert journal.unrepeatable is None
    for x in (1.5, 2.5):
        with journal.trial():
            assert eval(state, names) == before  # noqa: S307
            assert follow.run(names["f"], [x], {}) == x * x
        assert eval(state, names) == after  # noqa: S307


@pytest.mark.parametrize(
    ("setup", "body", "reason"),
    [
        ("", "path.write_text('new')", "writes a file"),
        ("", "np.savetxt(path, [1.0])", "cannot be seen|writes a file"),
        ("", "pd.Series([1.0]).to_csv(path)", "writes a file"),
        ("", "path.unlink()", "unlink"),
        ("i = itertools.count()", "next(i)", "iterator"),
        ("i = (k for k in range(9))", "[k for k in i]", "iterator"),
        ("db = sqlite3.connect(':memory:')", "db.execute('create table t (v)')", "execute"),
    ],
)
def test_a_trial_stops_before_what_cannot_be_taken_back(setup, body, reason, tmp_path):
    branch = f"try:\n        if x > 2: {body}\n    except BaseException: pass"
    names = script(tmp_path, setup, branch)
    names["path"].write_text("old")
    with follow.Journal() as journal:
        follow.run(names["f"], [1.0], {})
    assert journal.irreversible is None
    with pytest.raises(follow.Irreversible, match=f"(?s)({reason}).*line 4"), journal.trial():
        follow.run(names["f"], [3.0], {})
    assert names["path"].read_text() == "old"
    with follow.Journal() as journal:
        follow.run(names["f"], [3.0], {})
    assert journal.irreversible


@pytest.mark.parametrize(
    "body",
    [
        "time.time()",
        "np.random.default_rng().normal()",
        "random.Random().random()",
        "path.open().close()",
    ],
)
def test_a_run_may_be_harmless_and_still_unrepeatable(body, tmp_path):
    names = script(tmp_path, "path.write_text('')", body)
    with follow.Journal() as journal:
        follow.run(names["f"], [1.0], {})
    assert journal.unrepeatable and not journal.irreversible


def test_a_trial_shows_nothing_and_fills_no_cache(capsys, caplog, recwarn):
    cached = functools.lru_cache(lambda x: 2 * x)

    def f(x):
        print(x)
        logging.getLogger("model").warning("at %s", x)
        warnings.warn("far out", stacklevel=1)
        np.log(0 * x)
        return cached(x)

    with follow.Journal().trial():
        assert follow.run(f, [2.0], {}) == 4
    assert (capsys.readouterr().out, caplog.records, list(recwarn)) == ("", [], [])
    assert cached.cache_info().currsize == 0


def test_writes_since_a_mark_are_those_to_older_objects():
    found = {}

    def f(x):
        log, model, u, plain = [1], types.SimpleNamespace(s=0.0), x * np.ones(3), np.zeros(2)
        journal = follow.active_journal()
        mark = journal.mark()
        fresh, other = [], x * np.ones(2)
        fresh.append(x)
        other[0] = 5.0
        log.append(2)
        log += [3]
        model.s = 4.0
        u[1:][0] = 7.0
        plain[0] = x
        writes = [
            (type(w.place), follow.plain(w.old), follow.plain(w.new)) for w in journal.writes(mark)
        ]
        journal.rollback(mark)
        found["writes"] = writes
        return log, model.s, u, plain, len(fresh), other

    with follow.Journal():
        after = follow.plain(follow.run(f, [bp.Value(2.0)], {}))
    assert_equal(after, ([1], 0, [2, 2, 2], [0, 0], 1, [5, 2]))
    expected = [
        (places.Tail, [], [2, 3]),
        (places.Attribute, 0, 4),
        (places.Tracked, [2, 2, 2], [2, 7, 2]),
        (places.Tracked, [0, 0], [2, 0]),
    ]
    assert_equal(found["writes"], expected)
