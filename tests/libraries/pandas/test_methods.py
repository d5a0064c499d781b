"""Each call gives the table that pandas gives on plain numbers, and the slopes of its entries."""

import numpy as np
import pytest

import microbp as bp

pd = pytest.importorskip("pandas")
pytestmark = pytest.mark.filterwarnings("ignore")

X = np.array([0.31, 0.48, 1.16, 0.9, 0.37, 0.72])
T = np.array([0.0, 0.7, 1.5, 2.1, 3.3, 4.0])
GAP = np.array([0, 0, np.nan, 0, 0, 0])
SPIKE = np.array([0, np.inf, 0, 0, 0, 0])
KEYS = np.array(list("abaabb"))
DAYS = pd.to_datetime([f"2020-01-{day:02}" for day in (1, 2, 3, 8, 9, 11)])
DATA = pd.DataFrame({"key": KEYS, "t": T, "n": [3, 1, 2, 1, 5, 4]})
RATES = pd.DataFrame({"k": [0.0, 1, 2], "r": [3.0, 4, 5]})


def S(x):
    return pd.Series(x * 1, name="s")


def G(x):
    return pd.Series(x + GAP, list("uvwxyz"))


def D(x):
    return pd.DataFrame({"a": x + GAP, "b": x**2, "t": T})


def M(x):
    return DATA.assign(a=x + GAP, b=x**2, k=np.floor(2 * x))


def after(table, change):
    """The table, as another of its names sees it."""
    change(table)
    return table


def put(target, key, x):
    target[key] = x


def remainder(s):
    s %= 0.25


def quotient(s):
    s //= 0.25


def relabel(s, labels):
    s.index = labels


def through_a_column(x):
    table = D(x)
    before = table.sum().sum()
    table["b"].iloc[0] = before  # before pandas 3, this changes the frame
    return table.sum()


CALLS = {
    # Keys and labels
    "loc callable": lambda x: after(S(x), lambda s: put(s.loc, lambda s: s > 0.5, 0.0)),
    "brackets callable": lambda x: after(S(x), lambda s: put(s, lambda s: s > 0.5, x[0])),
    "loc callable pair": lambda x: D(x).loc[lambda d: d.b > 0.2, lambda d: ["a"]],
    "iloc callable": lambda x: S(x).iloc[lambda s: [s.argmax()]],
    "loc axis": lambda x: D(x).loc(axis=1)["b"],
    "loc slice": lambda x: pd.Series(x, T).loc[: 4 * x[1]],
    "loc by number": lambda x: x[0] * pd.Series(T).loc[np.floor(3 * x[2])],
    "where callable": lambda x: S(x).where(lambda s: s > 0.5, lambda s: s**2),
    "mask callable": lambda x: D(x).mask(lambda d: d > 0.5, other=x[0]),
    "reindex ffill": lambda x: x * pd.Series(T + 1, T).reindex(3 * x, method="ffill").to_numpy(),
    "reindex nearest": lambda x: pd.Series(x, T).reindex(3.1 * x, method="nearest").to_numpy(),
    "reindex fill": lambda x: S(x).reindex([1, 9], fill_value=x[0]),
    "get": lambda x: S(x).get(9, x[1]) * S(x).get(np.floor(2 * x[2])),
    "join on": lambda x: M(x).join(RATES[["r"]].set_axis([0.0, 1, 2]), on="k"),
    "merge on": lambda x: M(x).merge(RATES, on="k"),
    "merge by position": lambda x: RATES.merge(M(x), "left", "k"),
    "merge common": lambda x: pd.merge(M(x), RATES),
    "merge right_on": lambda x: RATES.merge(M(x), left_index=True, right_on="n"),
    "set_index": lambda x: M(x).set_index("k").loc[0.0, "b"],
    "index": lambda x: pd.Series(x, np.floor(2 * x)).loc[1.0],
    "index set": lambda x: after(S(x), lambda s: relabel(s, np.floor(2 * x))).loc[0.0],
    "pivot": lambda x: M(x).pivot(index="t", columns="k", values="b"),
    "map dict": lambda x: np.floor(2 * S(x)).map({0.0: x[0], 1.0: 5.0}),
    "map series": lambda x: DATA.n.map(S(x)),
    "isin": lambda x: S(x)[np.floor(2 * S(x)).isin([1.0])],
    "cut": lambda x: S(x).groupby(pd.cut(S(x), [0, 0.5, 2]), observed=True).mean(),
    "value_counts": lambda x: x[0] * M(x).k.value_counts(),
    "unique": lambda x: S(x[[0, 1, 0]]).unique(),
    "replace": lambda x: S(x + SPIKE).replace([np.inf, -np.inf], np.nan),
    "sort columns": lambda x: pd.DataFrame(x.reshape(2, 3)).sort_values(1, axis=1),
    "sort level": lambda x: M(x).set_index("key").sort_values(["key", "b"], ascending=False),
    "sort key": lambda x: G(x).sort_values(key=lambda s: -s, ignore_index=True),
    "sort in place": lambda x: after(M(x), lambda d: d.sort_values("b", inplace=True)),
    "nlargest": lambda x: M(x).nlargest(2, "b"),
    "drop_duplicates": lambda x: M(x).drop_duplicates("k", keep="last"),
    "rank": lambda x: G(x).rank() * x[0],
    "text": lambda x: x[0] * len(M(x)[["key", "k"]].to_csv() + repr(M(x).k)),
    # Types
    "nullable": lambda x: pd.Series(x, dtype="Float64").sum(),
    "nullable data": lambda x: pd.Series(T + GAP, dtype="Float64") * x[0],
    "into nullable": lambda x: after(pd.Series(T, dtype="Float64"), lambda s: put(s, 1, x[0])),
    "nullable filled": lambda x: pd.Series(T + GAP, dtype="Float64").fillna(x[0]).mean(),
    "objects": lambda x: pd.Series(x, dtype=object).sum(),
    "astype dict": lambda x: M(x).astype({"k": int, "n": float}),
    "astype category": lambda x: S(x).groupby(M(x).k.astype("category"), observed=True).sum(),
    "where on integers": lambda x: DATA.n.where(DATA.n > 1, x[0]),
    "where on float32": lambda x: (
        DATA.t.astype("f4").round().where(DATA.n > 1, x[0]).round(4) * x[1]
    ),
    "row with text": lambda x: M(x).iloc[1],
    "row as a list": lambda x: list(M(x).iloc[1])[-2],
    "objects to_numpy": lambda x: M(x).to_numpy()[1, 4] * M(x).values[0, 3],
    "na_value": lambda x: G(x).to_numpy(na_value=x[0]),
    "records": lambda x: pd.DataFrame(M(x).to_dict("records")),
    "itertuples": lambda x: sum(row.b * row.n for row in M(x).itertuples()),
    "tiny data": lambda x: pd.DataFrame({"w": 13 * 0.5 ** (1024 + T // 1), "p": x}).mean(),
    "huge data": lambda x: pd.DataFrame({"w": -(2.0**50) * (1.5 + T / 16), "p": x}).p,
    "melt": lambda x: M(x).melt("key", ["a", "b"]),
    "stack": lambda x: D(x).stack().unstack(0),
    "combine_first": lambda x: G(x).combine_first(G(x[::-1]).shift()),
    "chained": through_a_column,
    # Arithmetic
    "remainder in place": lambda x: after(S(x), remainder),
    "quotient in place": lambda x: after(S(x), quotient) * x,
    "divmod": lambda x: divmod(S(x), 0.25)[1],
    "lt aligns": lambda x: x[0] * S(x).lt(pd.Series(T)[::-1]),
    "ge axis": lambda x: x[0] * D(x).ge(S(x)[::-1] / 2, axis=0),
    "add by position": lambda x: G(x).add(G(x).shift(), None, 1.0),
    "frame add by position": lambda x: D(x).add(S(x), 0),
    "level": lambda x: M(x).set_index(["key", "n"]).b.mul(pd.Series(x[:2], ["b", "a"]), level=0),
    "clip gap": lambda x: S(x).clip(lower=pd.Series(0.6 + GAP)),
    "clip nan": lambda x: G(x).clip(np.nan, x[3] / 2),
    "clip turned": lambda x: S(x).clip(0.8, 0.4),
    "clip labels": lambda x: S(x).clip(upper=pd.Series(T)[::-1]),
    "clip list": lambda x: D(x).clip([0.4, np.nan, 1.0], axis=1),
    "clip rows": lambda x: D(x).clip(upper=S(x) * 0.9, axis=0),
    "clip in place": lambda x: after(S(x), lambda s: s.clip(0.4, inplace=True)),
    "round": lambda x: S(x).round(1) * x,
    "diff": lambda x: D(x).diff(-1, 1),
    "pct_change": lambda x: G(x).pct_change(),
    "pct_change unfilled": lambda x: (D(x) + 1).pct_change(2, fill_method=None),
    "interpolate": lambda x: D(x).shift().interpolate(),
    "interpolate index": lambda x: (
        G(x).set_axis(T).shift().interpolate("index", limit_direction="both")
    ),
    # Statistics
    "var by position": lambda x: D(x).var(1, True, 0),
    "sum by position": lambda x: G(x).sum(0, False),
    "min_count": lambda x: D(x).sum(min_count=6),
    "numeric_only": lambda x: M(x).mean(numeric_only=True),
    "running": lambda x: D(x).cummax(skipna=False) + D(x).cumprod(axis=1),
    "quantiles": lambda x: D(x).quantile([0.3, 0.6]),
    "quantile of rows": lambda x: D(x).quantile(0.3, axis=1, interpolation="midpoint"),
    "describe": lambda x: M(x).describe([1 / 3]),
    "cov": lambda x: D(x).cov(min_periods=6),
    "cov ddof": lambda x: D(x).dropna().cov(ddof=0) + D(x).a.cov(S(x**3), ddof=0),
    "corr": lambda x: M(x).corr(numeric_only=True),
    "autocorr": lambda x: S(x).autocorr(),
    "numpy": lambda x: np.std(G(x)) + np.mean(D(x)) + np.cumsum(G(x)),
    "ewm by position": lambda x: S(x + SPIKE).ewm(None, 3).mean(),
    # Calling back
    "apply rows": lambda x: M(x).apply(lambda row: row.b * row.n * (row.key == "a"), axis=1),
    "apply by position": lambda x: D(x).apply(lambda row, k: row[1] * k, 1, True, args=(x[0],)),
    "apply tables": lambda x: D(x).apply(lambda column: column / column.sum()),
    "apply expand": lambda x: DATA.apply(
        lambda r: [r.t * x[0], x[1]], axis=1, result_type="expand"
    ),
    "apply name": lambda x: D(x).apply("sum", axis=1),
    "apply integers": lambda x: DATA.n.apply(lambda n: n * x[0]),
    "map frame": lambda x: D(x).map(lambda v: v**2 if v > 0.5 else 1, na_action="ignore"),
    "agg list": lambda x: D(x).agg(["mean", "std"]),
    "agg dict": lambda x: M(x).agg({"a": "sum", "b": np.std}),
    "transform": lambda x: D(x).transform(lambda column: column - column.mean()),
    "pipe": lambda x: D(x).pipe((lambda k, data: data * k, "data"), x[0]),
    # Groups
    "group by number": lambda x: M(x).groupby("k").b.mean(),
    "group by column": lambda x: S(x).groupby(np.floor(2 * x)).std(0),
    "group numeric_only": lambda x: M(x).groupby("n").mean(numeric_only=True),
    "group as_index": lambda x: M(x).groupby("n", as_index=False).sum(numeric_only=True),
    "group min_count": lambda x: M(x).groupby("key").a.sum(min_count=3),
    "group quantile": lambda x: M(x).groupby("key")[["a", "b"]].quantile(0.3),
    "group empty": lambda x: S(x).groupby(pd.Categorical(KEYS, list("abc")), observed=False).sum(),
    "group named": lambda x: M(x).groupby("key").agg(top=("b", "max"), n=pd.NamedAgg("a", "count")),
    "group list": lambda x: M(x).groupby("key")[["a", "b"]].agg(["mean", np.std, "size"]),
    "group dict": lambda x: M(x).groupby("key").agg({"a": "sum", "n": lambda n: n.sum() * x[0]}),
    "group np.var": lambda x: M(x).groupby("key").b.agg(np.var),
    "group transform": lambda x: M(x).groupby("key")[["a", "b"]].transform("mean"),
    "group count": lambda x: M(x).groupby("key").a.transform("count") * x,
    "group running": lambda x: M(x).groupby("key")[["a", "b"]].cumsum(),
    "group diff": lambda x: M(x).groupby("key").b.diff(-1),
    "group shift": lambda x: M(x).groupby("key").b.shift(fill_value=x[0]),
    "group name": lambda x: M(x).groupby("n").b.apply(lambda b: b.sum() * b.name),
    "group filter": lambda x: M(x).groupby("key").filter(lambda d: d.b.sum() > 1.5),
    "group of data": lambda x: DATA.groupby("key").n.agg(lambda n: (n * x[0]).sum()),
    "group of data apply": lambda x: DATA.groupby("key")[["t", "n"]].apply(
        lambda d: d.t @ d.n * x[0]
    ),
    "group of data transform": lambda x: DATA.groupby("key").n.transform(lambda n: n * x[0]),
    "group windows": lambda x: M(x).groupby("key").b.rolling(2).mean(),
    "resample": lambda x: pd.Series(x, DAYS).resample("2D").sum(),
    "resample mean": lambda x: D(x).set_axis(DAYS).resample("2D").mean(),
    # Windows
    "window ddof": lambda x: S(x).rolling(3).var(0),
    "window infinity": lambda x: S(x + SPIKE).rolling(2, min_periods=1).mean(),
    "window infinity counts": lambda x: S(x - SPIKE).rolling(2).max(),
    "window raw": lambda x: S(x).rolling(2).apply(lambda w: w[0] * w[1], raw=True),
    "window args": lambda x: S(x).rolling(2).apply(lambda w, k: w[-1] ** k, True, args=(x[0],)),
    "window sem": lambda x: G(x).expanding().sem(),
    "window quantile": lambda x: D(x).rolling(3, 2, True).quantile(0.3),
    "window of days": lambda x: D(x).assign(day=DAYS).rolling("3D", on="day").b.sum(),
    "window closed": lambda x: G(x).rolling(2, 0, closed="left", step=2).sum(),
    "window numeric_only": lambda x: M(x).rolling(2).mean(numeric_only=True),
    "window agg": lambda x: S(x).expanding(2).agg("std"),
    "window of data": lambda x: DATA.t.rolling(2).apply(lambda w: w.sum() * x[0]),
}


def numbers(result):
    """The numeric entries, with 7 for a missing one."""
    if getattr(result, "ndim", 0) == 2 and hasattr(result, "columns"):
        return np.concatenate([numbers(column) for _, column in result.items()])
    if hasattr(result, "iloc"):
        result = [v for v in result.dropna() if not isinstance(v, str | pd.Timestamp)]
    result = np.ravel(np.array(result, float))
    return np.where(np.isnan(result), 7.0, result)


@pytest.mark.parametrize("name", CALLS)
def test_a_call_means_what_it_means_on_plain_numbers(name):
    call, seen = CALLS[name], []

    def f(x):
        result = call(x)
        seen.append(repr(result) if hasattr(result, "iloc") else "")
        return numbers(result)

    expected = f(X)
    slopes = np.transpose([(f(X + h) - f(X - h)) / 2e-6 for h in 1e-6 * np.eye(len(X))])
    value = bp.vjp(f, X)[0]
    np.testing.assert_allclose(value, expected, rtol=1e-9, atol=1e-12)
    np.testing.assert_allclose(bp.jacobian(f)(X), slopes, rtol=1e-5, atol=1e-6)
    assert not any("e+15" in text for text in seen[-1:])


@pytest.mark.parametrize("name", list(CALLS)[::4])
def test_a_compiled_call_gives_the_same(name):
    def f(x):
        return numbers(CALLS[name](x))

    fast = bp.compile(f, backend="python")
    for x in X, X * 1.02:
        np.testing.assert_allclose(fast(x), f(x), rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda x: S(x).kurt(), "kurt.*to_numpy"),
        (lambda x: D(x).corr("spearman").sum().sum(), "corr with method="),
        (lambda x: S(x).ewm(1, times=DAYS).mean().sum(), "ewm with times="),
        (lambda x: S(x).rolling(2, win_type="triang").mean().sum(), "win_type"),
        (lambda x: S(x).rolling(3).skew().sum(), "skew"),
        (lambda x: S(x).interpolate("cubic").sum(), "cubic"),
        (lambda x: S(x).astype("Float32").sum(), "Float32"),
        (lambda x: pd.Series(x * 1j).sum().imag, "complex"),
        (lambda x: M(x).sum().iloc[1], "numeric"),
    ],
)
def test_what_has_no_rule_is_refused_by_name(call, words):
    with pytest.raises(TypeError, match=f"(?s){words}.*line"):
        bp.grad(call)(X)
