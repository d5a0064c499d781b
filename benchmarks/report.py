"""Turn the raw figures into the tables and the chart of the manual and the README."""

import platform
import re
from importlib.metadata import version
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import matplotlib.pyplot as plt

from benchmarks.timing import Figures

ROOT = Path(__file__).resolve().parents[1]
Groups = dict[str, Figures]


def _number(x: float) -> str:
    return f"{float(f'{x:.3g}'):,.0f}" if x >= 100 else f"{x:.3g}"


def _times(x: float) -> str:
    return f"{_number(float(f'{x:.2g}'))}×"


def _seconds(x: float) -> str:
    scale, unit = next((s, u) for s, u in ((1, "s"), (1e-3, "ms"), (0, "µs")) if x >= s)
    return f"{_number(x / (scale or 1e-6))} {unit}"


def _bytes(x: float) -> str:
    return f"{_number(x / 1e6)} MB" if x >= 1e6 else f"{_number(x / 1e3)} kB"


def _table(header: str, rows: list[list[str]]) -> str:
    titles = header.split(" | ")
    return "\n".join(f"| {' | '.join(row)} |" for row in (titles, ["---"] * len(titles), *rows))


def _over_jax(suite: Figures) -> dict[str, float]:
    return {name: found["JAX"] / found["native"] for name, found in suite.items() if "JAX" in found}


def _summary(suite: Figures) -> str:
    ratios = _over_jax(suite)
    worst, wins = min(ratios, key=ratios.get), sum(x > 1 for x in ratios.values())
    return (
        f"`bp.compile` runs at {_times(geometric_mean(ratios.values()))} the speed of JAX's best "
        f"form, as a geometric mean. It is quicker on {wins} of the {len(ratios)} workloads. "
        f"The worst is `{worst}`, at {_times(ratios[worst])}."
    )


def _suite(suite: Figures) -> str:
    rows = [
        [
            f"`{name}`",
            _seconds(x["native"]),
            _times(x["JAX"] / x["native"]),
            _times(x["uncompiled"] / x["native"]),
            *(_seconds(x[f"{who} build"]) for who in ("native", "JAX")),
            *(_bytes(x[f"{who} memory"]) for who in ("native", "JAX")),
        ]
        for name, x in suite.items()
    ]
    header = "Workload | A call | Over JAX | Over uncompiled | Build | JAX's | Memory | JAX's"
    return _table(header, rows)


def _simulations_summary(figures: Figures) -> str:
    ratios = _over_jax(figures)
    over_numba = geometric_mean(x["native"] / x["numba"] for x in figures.values())
    worst = min(ratios, key=ratios.get)
    return (
        f"On {len(figures)} simulations, compiled as they are written, the value and gradient take "
        f"{_times(over_numba)} numba's time for the value alone. That is "
        f"{_times(geometric_mean(ratios.values()))} the speed of the {len(ratios)} that were "
        f"rewritten for JAX. The worst is `{worst}`, at {_times(ratios[worst])}."
    )


def _simulations(figures: Figures, long_runs: Figures) -> str:
    rows = [
        [
            f"`{name}`",
            _seconds(x["native"]),
            _times(x["numba"] / x["native"]),
            _times(x["JAX"] / x["native"]) if "JAX" in x else "–",
            _times(x["plain"] / x["native"]),
            *(_seconds(x[key]) for key in ("native build", "check")),
        ]
        for name, x in figures.items()
    ]
    header = "Simulation | A call | Over numba's value | Over JAX | Over Python's value | Build"
    runs = [[name, _seconds(x["first call"]), _bytes(x["memory"])] for name, x in long_runs.items()]
    tables = [
        _table(f"{header} | The check adds", rows),
        _table("Long run | First call | Peak memory of the process", runs),
    ]
    return "\n\n".join([_simulations_summary(figures), *tables])


def _peers(figures: Figures) -> str:
    rows = []
    for work, x in figures.items():
        ours = [work, _seconds(x["native"]), _seconds(x["native build"])]
        for peer in (name for name in ("CasADi", "JAX") if name in x):
            theirs = [x[f"{peer} form"], _seconds(x[f"{peer} build"])]
            rows.append([*ours, peer, *theirs, _times(x[peer] / x["native"])])
            ours = [""] * len(ours)
    return _table("Work | A call | Build | Peer | Its best form | Its build | Ratio", rows)


def _comparisons(lines: list[tuple[str, dict[str, Any], str, str]]) -> str:
    """Each line is a title, a workload's figures, and the names of two of its contenders."""
    rows = []
    for title, x, ours, peer in lines:
        amount = _bytes if "memory" in title else _seconds
        rows.append([title, amount(x[ours]), peer, _times(x[peer] / x[ours])])
    return _table("Work | microbp | Beside | Ratio", rows)


def _uncompiled(groups: Groups) -> str:
    value, ode = groups["value"], groups["single"]["ode"]
    lines = [
        ("Value, mlp", value["mlp, scalars"], "Value", "micrograd"),
        ("Value, mlp, collector off", value["mlp, no collector"], "Value", "micrograd"),
        ("Value, mlp, memory", value["mlp, bytes"], "Value", "micrograd"),
        ("Value, ode", ode, "Value", "micrograd"),
    ]
    lines += [
        (f"{ours}, {work}", x, ours, peer)
        for work, x in groups["tensor"].items()
        for ours, peers in {
            "Tensor": ["PyTorch", "NumPy"],
            "value_and_grad": ["PyTorch", "PyTorch, same ops"],
        }.items()
        for peer in peers
    ]
    return _comparisons(lines)


def _others(groups: Groups) -> str:
    ode = groups["single"]["ode"]
    lines = [(f"ode, {end} back end", ode, end, "micrograd") for end in ("native", "Python")]
    for work, x in groups["threads"].items():
        name = work.partition(",")[0]
        lines.append((f"{name}, 1,000,000 rows, two threads", x, "two", "one thread"))
    lines.append(("Control: BLAS on two threads", x, "BLAS, two", "BLAS, one thread"))
    lines += [
        (f"{work} fit, {route}", x, route, peer)
        for work, x in groups["nist"].items()
        for route in ("Tensor", "native")
        for peer in ("CasADi", "JAX")
    ]
    lines += [(work, x, "microbp", "SciPy's differences") for work, x in groups["solvers"].items()]
    lines += [
        (f"Checked: {work}", x, "checked", "frozen") for work, x in groups["captured"].items()
    ]
    return _comparisons(lines)


def _following(figures: Figures) -> str:
    rows = [
        [work.capitalize(), _seconds(x["followed"]), _times(x["followed"] / x["bare nodes"])]
        for work, x in figures.items()
        if "followed" in x
    ]
    fills = figures["filling, by entries"].items()
    each = ", ".join(f"{_seconds(time / int(n))} at n = {int(n):,}" for n, time in fills)
    return (
        f"{_table('Gradient of | Followed | Over its time on bare nodes', rows)}\n\n"
        f"Filling n entries one by one takes, for each entry, {each}. The first call adds "
        f"{_seconds(figures['first call']['added'])} for a file of 1,200 lines."
    )


def _checking(figures: Figures) -> str:
    rows = [
        [
            work.capitalize(),
            str(x["runs"]),
            *(_seconds(x[key]) for key in ("first", "first, unchecked", "checked")),
            f"{x['checked'] / x['unchecked'] - 1:+.1%}",
        ]
        for work, x in figures.items()
    ]
    header = "Gradient of | Plain runs | First call | Unchecked | A later call | The check adds"
    return _table(header, rows)


def _growth(figures: Figures) -> str:
    rows = [
        [
            name.removeprefix("growth: "),
            f"{found['size']:,}",
            f"{found['10n'] / found['n']:.1f}×",
            f"{found['bytes 10n'] / found['bytes n']:.1f}×",
        ]
        for name, found in figures.items()
    ]
    return _table("Job | n | Time at 10n | Memory at 10n", rows)


def _machine() -> str:
    from microbp.compiler.backends.llvm.jit import host_lanes

    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    names = ("numpy", "scipy", "llvmlite", "casadi", "jax", "numba", "torch", "micrograd")
    return (
        f"Measured on {model[1] if model else platform.machine()} with {host_lanes()} lanes, "
        f"Python {platform.python_version()}, {', '.join(f'{n} {version(n)}' for n in names)}."
    )


def _chart(groups: Groups, path: Path) -> None:
    plt.rcParams.update({"svg.hashsalt": "microbp", "svg.fonttype": "none", "font.size": 11})
    panels = [sorted(_over_jax(x).items(), key=lambda pair: -pair[1]) for x in groups.values()]
    figure, row = plt.subplots(
        ncols=len(panels),
        figsize=(11.5, 3.7),
        layout="constrained",
        sharey=True,
        width_ratios=list(map(len, panels)),
    )
    for axes, title, ratios in zip(row, groups, panels, strict=True):
        for x, (_, ratio) in enumerate(ratios):
            wins = ratio >= 1
            axes.bar(x, ratio - 1, bottom=1, width=0.7, color="#0072B2" if wins else "#D55E00")
            height, side = (ratio * 1.05, "bottom") if wins else (ratio / 1.05, "top")
            axes.text(x, height, _times(ratio)[:-1], ha="center", va=side, size=9)
        axes.set_xticks(range(len(ratios)), [name for name, _ in ratios], rotation=45, ha="right")
        axes.set(xlim=(-0.7, len(ratios) - 0.3), title=title)
        axes.axhline(1, color="grey", linewidth=0.8)
        axes.spines[["top", "right"]].set_visible(False)
    heights = [1, *(ratio for ratios in panels for _, ratio in ratios)]
    row[0].set(yscale="log", ylim=(min(heights) / 1.6, max(heights) * 1.6))
    row[0].set(ylabel="our speed over JAX's")
    row[0].yaxis.set_major_formatter("{x:g}×")
    row[0].yaxis.set_minor_formatter("")
    figure.savefig(path, metadata={"Date": None})


def _replace(path: Path, **blocks: str) -> None:
    text = path.read_text(encoding="utf-8")
    for name, block in blocks.items():
        start, end = f"<!-- {name} -->\n", f"<!-- /{name} -->"
        text = text[: text.index(start)] + f"{start}\n{block}\n\n" + text[text.index(end) :]
        print(block, end="\n\n")
    path.write_text(text, encoding="utf-8")


def publish(groups: Groups) -> None:
    suite, simulations = groups["suite"], groups["simulations"]
    _replace(
        ROOT / "docs" / "performance.md",
        machine=_machine(),
        suite=f"{_summary(suite)}\n\n{_suite(suite)}",
        simulations=_simulations(simulations, groups["long_runs"]),
        peers=_peers(groups["single"] | groups["rows"]),
        others=_others(groups),
        uncompiled=_uncompiled(groups),
        following=_following(groups["following"]),
        checking=_checking(groups["checking"]),
        growth=_growth(groups["scaling"]),
    )
    _replace(ROOT / "README.md", headlines=f"{_summary(suite)} {_simulations_summary(simulations)}")
    _chart({"Array code": suite, "Simulations": simulations}, ROOT / "docs" / "performance.svg")
