"""Run each group in a process of its own, and rewrite the figures in the manual and the README.

`python -m benchmarks GROUP ...` runs those groups alone. The raw figures are kept in
`build/benchmarks/`, and the pages are rewritten once every group has some there.
"""

import json
import os
import subprocess
import sys
from importlib import import_module
from pathlib import Path

RAW = Path(__file__).resolve().parents[1] / "build" / "benchmarks"
GROUPS = {
    "suite": "suite",
    "simulations": "simulations",
    "long_runs": "simulations",
    "single": "compiled",
    "rows": "compiled",
    "threads": "compiled",
    "nist": "compiled",
    "value": "eager",
    "tensor": "eager",
    "following": "following",
    "solvers": "solvers",
    "captured": "captured",
    "checking": "checking",
    "scaling": "scaling",
}


def measure(group: str) -> None:
    """Hold this process to one core and one thread, before any library has started its own."""
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
    os.environ["XLA_FLAGS"] = (  # the second lets XLA compile a whole scan as one kernel
        "--xla_cpu_multi_thread_eigen=false "
        "--xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold=1000000"
    )
    if group != "threads" and hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    figures = getattr(import_module(f"benchmarks.{GROUPS[group]}"), group)()
    (RAW / f"{group}.json").write_text(json.dumps(figures, indent=1))


def main(chosen: list[str]) -> None:
    if set(chosen) - set(GROUPS):
        sys.exit(f"the groups are: {', '.join(GROUPS)}")
    RAW.mkdir(parents=True, exist_ok=True)
    for group in chosen or GROUPS:
        print(f"running {group}", file=sys.stderr)
        code = f"from benchmarks.__main__ import measure; measure({group!r})"
        subprocess.run([sys.executable, "-c", code], check=True)
    paths = {group: RAW / f"{group}.json" for group in GROUPS}
    if all(path.exists() for path in paths.values()):
        groups = {group: json.loads(path.read_text()) for group, path in paths.items()}
        import_module("benchmarks.report").publish(groups)


if __name__ == "__main__":
    main(sys.argv[1:])
