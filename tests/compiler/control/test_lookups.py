"""Data that a loop's counter looks up in tables, records, dicts and sets."""

import numpy as np
import pandas as pd
import pytest

N = 300
DATA = np.cos(np.arange(float(N)) ** 2)
TABLE = pd.DataFrame({"rain": DATA, "flow": DATA**2, "day": pd.date_range("2001", periods=N)})
RECORDS = [
    {"dose": d, "given": d > 0, "way": "ab"[k % 2], "id": f"p{k}"} for k, d in enumerate(DATA)
]
DOSES, HOLIDAYS = {7 * k: DATA[k] for k in range(40)}, set(range(3, N, 5))


def by_position(p):
    x = 0.0
    for t in range(len(TABLE)):
        x = max(0, 0.9 * x + TABLE["rain"].iloc[t] * p[0]) + TABLE.loc[t, "flow"] * p[1]
    return x


def by_columns(p):
    x = 0.0
    for rain, flow in zip(TABLE.rain, TABLE["flow"], strict=True):
        x = max(0, 0.9 * x + rain * p[0]) + flow * p[1]
    return x


def by_rows(p):
    x = 0.0
    for row in TABLE.itertuples():
        x = max(0, 0.9 * x + row.rain * p[0]) + row.flow * p[1]
    return x


def records(p):
    level = total = 0.0
    for record in RECORDS:
        level *= 0.9 + 0.05 * p[0]
        if record["given"] and record["way"] == "a":
            level += record["dose"]
        total += min(level, 1 + 0.1 * p[1]) * {"a": p[2]}.get(record["way"], 1.0)
    return total


def keys(p):
    level = total = 0.0
    for t in range(N):
        if t in DOSES:
            level += DOSES[t] ** 2
        if t not in HOLIDAYS:
            level -= min(level, 0.03 + 0.01 * p[0]) * DOSES.get(t - 1, p[1]) ** 2
        total += level
    return total


@pytest.mark.parametrize("f", [by_position, by_columns, by_rows, records, keys])
def test_the_loop_is_traced_once(compiling, f):
    compiling.once(f)


def test_a_part_that_is_no_number_may_still_be_used(compiling):
    def f(p):
        return sum(max(p[0], row.rain) * row.day.month for row in TABLE.itertuples())

    compiling.right(f)


def test_a_missing_key_raises(compiling):
    def f(x):
        k = 0
        while k < 7 * x:
            x, k = x + 1e-3 * DOSES[k], k + 7
        return x

    fast = compiling(f)
    assert fast(30.5) == pytest.approx(f(30.5))
    with pytest.raises(KeyError, match="280"):
        fast(50.0)


def test_a_changed_table_is_read_again(compiling):
    table = TABLE.copy()

    def f(x):
        for t in range(N):
            x = max(x + table.at[t, "rain"], 0)
        return x

    fast = compiling(f)
    assert fast(1.0) == pytest.approx(f(1.0))
    table.loc[N - 1, "rain"] = 50
    assert fast(1.0) == pytest.approx(f(1.0))
