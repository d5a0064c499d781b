"""From a function and a call to the entry of a program: trace, build, and join the parts."""

from collections.abc import Callable
from typing import Any

from microbp.compiler import python
from microbp.compiler.blocks import Blocks
from microbp.compiler.entry import make_entry
from microbp.compiler.kernel import Builder, Kernel
from microbp.compiler.matching import Entry
from microbp.compiler.signature import Call, Kind
from microbp.compiler.tracing import trace


def build(
    function: Callable[..., Any], call: Call, backend: str, reduce: str | None, threads: int | None
) -> Entry:
    stacked = reduce is None and any(leaf.kind is Kind.ROWS for leaf in call.leaves)
    traced = trace(function, call, stacked)
    backend = "python" if traced.program.primitives() else backend
    kernel = Kernel(traced.program, _builder(backend))
    blocks = Blocks(traced.program, kernel, backend, threads)
    return make_entry(call, traced, kernel, blocks, mean=reduce == "mean")


def _builder(backend: str) -> Builder:
    if backend == "python":
        return python.build
    from microbp.compiler.native import jit

    return lambda program, careful: jit.build(program)
