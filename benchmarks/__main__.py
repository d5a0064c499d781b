"""Run every group in a process of its own, and rewrite the figures in the docs and the README.

`python -m benchmarks GROUP` runs one group, and prints its raw figures as JSON.
"""

import json
import os
import subprocess
import sys
from importlib import import_module

GROUPS = {
    "value": "eager",
    "tensor": "eager",
    "single": "compiled",
    "rows": "compiled",
    "threads": "compiled",
    "nist": "compiled",
    "scaling": "scaling",
}


def run_group(group: str) -> None:
    """Hold this process to one core and one thread, before any library has started its own."""
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
    os.environ["XLA_FLAGS"] = (  # the second lets XLA compile a whole scan as one kernel
        "--xla_cpu_multi_thread_eigen=false "
        "--xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold=1000000"
    )
    if group != "threads" and hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    print(json.dumps(getattr(import_module(f"benchmarks.{GROUPS[group]}"), group)()))


def run_all() -> None:
    figures = {}
    for group in GROUPS:
        print(f"running {group}", file=sys.stderr)
        figures |= json.loads(subprocess.check_output([sys.executable, "-m", "benchmarks", group]))
    import_module("benchmarks.report").publish(figures)


if __name__ == "__main__":
    if len(sys.argv) == 1:
        run_all()
    elif sys.argv[1] in GROUPS:
        run_group(sys.argv[1])
    else:
        sys.exit(f"the groups are: {', '.join(GROUPS)}")
