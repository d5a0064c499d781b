"""Turn the raw figures into the tables and the chart of the docs, and the README's table."""

import platform
import re
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import matplotlib.pyplot as plt

from benchmarks.timing import Figures
from benchmarks.workloads import NETWORKS, ROW_COUNTS, multiply_adds
from microbp.compiler.native.jit import host_lanes

ROOT = Path(__file__).resolve().parents[1]


class Line(NamedTuple):
    """One comparison. `must` and `aim` are how many times better than the peer we want to be."""

    title: str
    workload: str
    ours: str
    peer: str
    must: float | None = None
    aim: float | None = None

    def ratio(self, figures: Figures) -> float:
        return figures[self.workload][self.peer] / figures[self.workload][self.ours]


ROWS = [f"{name}, {count:,} rows" for name in NETWORKS for count in ROW_COUNTS]
TARGETS = [
    Line("Value, mlp", "mlp, scalars", "Value", "micrograd", 8, 12),
    Line("Value, mlp, memory", "mlp, bytes", "Value", "micrograd", 4),
    Line("Tensor, 2-2-1 on 4 rows", "2-2-1", "Tensor", "PyTorch", 1, 2),
    Line("Tensor, 7-5-1 on 200 rows", "7-5-1", "Tensor", "PyTorch", 1, 2),
    Line("Tensor, 400-25-10 on 5,000 rows", "400-25-10", "Tensor", "NumPy", 0.8, 1),
    Line("Python back end, ode", "ode", "Python", "micrograd", 100, 300),
    Line("Native, ode", "ode", "native", "CasADi", 5, 10),
    Line("Native, ode", "ode", "native", "JAX", 20),
    Line("Native, ode", "ode", "native", "micrograd", 10_000),
    *(Line(f"Native, {work}", work, "native", "JAX", 3, 10) for work in ROWS),
    Line("Native, mlp, 100 rows", "mlp, 100 rows", "native", "CasADi", 3),
    Line("Building ode", "building ode", "native", "CasADi", 0.5, 1),
    *(
        Line(f"Two threads, {n}, 1,000,000 rows", f"{n}, threads", "two", "one thread", 1.7, 1.9)
        for n in NETWORKS
    ),
]
OTHERS = [
    Line("Value, mlp, collector off", "mlp, no collector", "Value", "micrograd"),
    Line("Value, ode", "ode", "Value", "micrograd"),
    Line("Tensor, 2-2-1", "2-2-1", "Tensor", "PyTorch, same ops"),
    Line("Tensor, 7-5-1", "7-5-1", "Tensor", "PyTorch, same ops"),
    Line("Tensor, 7-5-1", "7-5-1", "Tensor", "NumPy"),
    Line("Tensor, 400-25-10", "400-25-10", "Tensor", "PyTorch"),
    Line("Tensor, 400-25-10, X copied at each call", "400-25-10", "Tensor on arrays", "NumPy"),
    *(
        Line("Native, Rosenbrock", "Rosenbrock", "native", p)
        for p in ("CasADi", "JAX", "micrograd")
    ),
    Line("Python back end, Rosenbrock", "Rosenbrock", "Python", "JAX"),
    *(Line("Native, Hessian of ode", "Hessian of ode", "native", p) for p in ("CasADi", "JAX")),
    *(
        Line(f"NIST Thurber fit, {route}", "NIST Thurber", route, peer)
        for route in ("Tensor", "native")
        for peer in ("CasADi", "JAX")
    ),
    *(
        Line(
            f"Control: BLAS on two threads, beside {n}",
            f"{n}, threads",
            "BLAS, two",
            "BLAS, one thread",
        )
        for n in NETWORKS
    ),
    Line("Building ode", "building ode", "native", "JAX"),
    Line("Building ode, Python back end", "building ode", "Python", "CasADi"),
    *(
        Line(f"Building {work}", f"building {work}", "native", peer)
        for work in ("mlp", "the Hessian")
        for peer in ("CasADi", "JAX")
    ),
]


def _number(x: float) -> str:
    return f"{float(f'{x:.3g}'):,.0f}" if x >= 100 else f"{x:.3g}"


def _amount(x: float, workload: str = "") -> str:
    if workload.endswith("bytes"):
        return f"{_number(x / 1e6)} MB"
    scale, unit = next((s, u) for s, u in ((1, "s"), (1e-3, "ms"), (0, "µs")) if x >= s)
    return f"{_number(x / (scale or 1e-6))} {unit}"


def _table(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def _comparisons(lines: list[Line], figures: Figures) -> str:
    rows = []
    for line in lines:
        if line.workload not in figures:
            rows.append([line.title, "not run", line.peer, "", ""])
            continue
        ours, theirs = (figures[line.workload][name] for name in (line.ours, line.peer))
        amounts = _amount(ours, line.workload), _amount(theirs, line.workload)
        rows.append([line.title, amounts[0], line.peer, amounts[1], f"{_number(theirs / ours)}×"])
        if line.must:
            verdict = "met" if theirs / ours >= line.must else "**short**"
            rows[-1] += [f"{_number(line.must)}×: {verdict}", f"{line.aim}×" if line.aim else ""]
    header = ["Route and work", "microbp", "Peer", "Peer's", "Ratio", "Target", "Aim"]
    return _table(header[: len(rows[0])], rows)


def _headlines(figures: Figures) -> str:
    rows = []
    for title, work in (("`ode`: 200 RK4 steps", "ode"), ("`mlp`: 2-16-16-1", "mlp, 100 rows")):
        times = figures[work]
        ratios = (times[peer] / times["native"] for peer in ("CasADi", "JAX", "micrograd"))
        rows.append([title, _amount(times["native"]), *(f"{_number(x)}×" for x in ratios)])
    return _table(["Value and gradient", "microbp, native", "CasADi", "JAX", "micrograd"], rows)


def _costs(figures: Figures) -> str:
    rows = []
    for work in ("ode", "Rosenbrock", *(f"{name}, {ROW_COUNTS[-1]:,} rows" for name in NETWORKS)):
        times, share = figures[work], ""
        if "matmul" in times:
            work_done = multiply_adds(NETWORKS[work.partition(",")[0]][0]) * ROW_COUNTS[-1]
            share = f"{work_done / times['native'] / (1000**3 / times['matmul']):.0%}"
        rows.append(
            [work, _amount(times["alone"]), f"{times['native'] / times['alone']:.1f}×", share]
        )
    return _table(["Native", "Function alone", "With gradient", "Share of matmul rate"], rows)


def _growth(figures: Figures) -> str:
    rows = [
        [
            name.removeprefix("growth: "),
            f"{found['size']:,}",
            f"{found['10n'] / found['n']:.1f}×",
            f"{found['bytes 10n'] / found['bytes n']:.1f}×",
        ]
        for name, found in figures.items()
        if name.startswith("growth: ")
    ]
    return _table(["Job", "n", "Time at 10n", "Memory at 10n"], rows)


def _machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    names = ("numpy", "llvmlite", "casadi", "jax", "torch", "micrograd")
    return (
        f"Measured on {model[1] if model else platform.machine()} with {host_lanes()} lanes, "
        f"Python {platform.python_version()}, {', '.join(f'{n} {version(n)}' for n in names)}."
    )


def _chart(figures: Figures, path: Path) -> None:
    plt.rcParams.update({"svg.hashsalt": "microbp", "svg.fonttype": "none"})
    figure, axes = plt.subplots(figsize=(9, 7), layout="constrained")
    for y, line in enumerate(TARGETS):
        ratio = line.ratio(figures)
        colour = "#0072B2" if line.must and ratio >= line.must else "#D55E00"
        axes.barh(y, ratio - 1, left=1, height=0.6, color=colour)
        axes.plot(line.must, y, "k|", markersize=14, label=None if y else "target")
        axes.text(max(ratio, line.must or 1, 1) * 1.15, y, f"{_number(ratio)}×", va="center")
    axes.set_yticks(range(len(TARGETS)), [f"{line.title} / {line.peer}" for line in TARGETS])
    axes.set(xscale="log", xlim=(0.3, 2e5), ylim=(len(TARGETS) - 0.5, -0.5))
    axes.set_xlabel("times better than the peer (orange: short of the target)")
    axes.axvline(1, color="grey", linewidth=0.8)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower right", frameon=False)
    figure.savefig(path, metadata={"Date": None})


def _replace(path: Path, **blocks: str) -> None:
    text = path.read_text(encoding="utf-8")
    for name, block in blocks.items():
        start, end = f"<!-- {name} -->\n", f"<!-- /{name} -->"
        text = text[: text.index(start)] + f"{start}\n{block}\n\n" + text[text.index(end) :]
        print(block, end="\n\n")
    path.write_text(text, encoding="utf-8")


def publish(figures: Figures) -> None:
    _replace(
        ROOT / "docs" / "performance.md",
        machine=_machine(),
        targets=_comparisons(TARGETS, figures),
        others=_comparisons(OTHERS, figures),
        costs=_costs(figures),
        growth=_growth(figures),
    )
    _replace(ROOT / "README.md", headlines=_headlines(figures))
    _chart(figures, ROOT / "docs" / "performance.svg")
