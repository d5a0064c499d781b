"""The way into one program: a generated function that checks a call, runs it and builds its result.

It has no loops and few calls, so a call whose shapes were seen before runs very little Python.
"""

import struct

from microbp.compiler.api.audit import Audit
from microbp.compiler.api.matching import Entry, Source, listed, read_arguments
from microbp.compiler.backends.blocks import Blocks
from microbp.compiler.backends.kernel import Kernel
from microbp.compiler.backends.python import define
from microbp.compiler.trace.results import Fixed, Result
from microbp.compiler.trace.signature import Call, Kind
from microbp.compiler.trace.tracing import Trace
from microbp.ops.errors import Traits


class AssumptionFailed(Exception):
    """The program cannot know what the function does for these numbers."""


def make_entry(
    call: Call,
    trace: Trace,
    kernel: Kernel,
    blocks: Blocks,
    audit: Audit | None,
    mean: bool,
    has_flag: bool,
) -> Entry:
    """With `has_flag`, the kernel has a last output that is 0 where its assumptions hold."""
    source = Source()
    inputs = read_arguments(source, call, trace.traits)
    if Traits.MEMORY_ORDER in trace.traits:  # the trace took every array to lie row by row
        for name in (*inputs[Kind.ARRAY], *inputs[Kind.ROWS]):
            source.lines.append(f"if not {name}.flags.c_contiguous: raise AssumptionFailed")
    outputs, results = _make_outputs(source, trace)
    source.names |= {"kernel": kernel, "blocks": blocks, "AssumptionFailed": AssumptionFailed}
    source.names["pack"] = struct.Struct(f"{len(inputs[Kind.NUMBER])}d").pack

    def dense(kind: Kind) -> str:
        return listed(f"dense({name}, float64)" for name in inputs[kind])

    shared = f"pack({listed(inputs[Kind.NUMBER])}), {dense(Kind.ARRAY)}"
    counts = "1, 1" if not inputs[Kind.ROWS] else "n, n" if mean else "n, 1"
    result = source.packed(trace.structure, iter(results))
    singles = ["s = o0.tolist()"] if trace.program.buffers.outputs[0] else []
    if has_flag:
        is_stacked = trace.program.buffers.stacked
        source.lines.append(f"flag = empty({'n' if is_stacked else '()'})")
        outputs += "flag, "
        singles.append(f"if flag{'.any()' * is_stacked}: raise AssumptionFailed")
    if audit is not None:
        source.names["audit"] = audit
        count = results[-1] if trace.has_count else "0"
        if trace.has_count and trace.program.buffers.stacked:
            count = f"{count}.sum()"
        each = f"{count} / max(n, 1)" if inputs[Kind.ROWS] and not mean else count
        singles.append(f"if audit.is_due or {count}: return audit.reviewed(a, k, {result}, {each})")
    if inputs[Kind.ROWS]:
        if mean:
            source.miss_if("not n")
        rows = listed(inputs[Kind.ROWS])
        source.lines += [
            f"if n > {blocks.size}:",
            f" if not blocks.fill(({shared}), ({rows}), ({outputs}), {counts}):",
            "  return MISS",
            *(f" {line}" for line in singles),
            f" return {result}",
        ]
    source.lines.append(f"buffers = {shared}{dense(Kind.ROWS)}{outputs}{counts}")
    source.miss_if("(status := kernel.run(*buffers)) and not kernel.recover(status, buffers)")
    return define("a, k", [*source.lines, *singles, f"return {result}"], source.names)


def _make_outputs(source: Source, trace: Trace) -> tuple[str, list[str]]:
    """Allocate the output buffers. Return their names, and an expression for each result."""
    layout = trace.program.buffers
    rows = "n, " if layout.stacked else ""
    source.lines.append(f"o0 = empty(({rows}{layout.outputs[0]},))")
    buffers, results, singles = ["o0"], [], 0
    for result in trace.results:
        if isinstance(result, Fixed):
            results.append(f"copy({source.name_of(result.value)})")
            continue
        if result.shape or layout.stacked:
            text = f"o{len(buffers)}"
            buffers.append(text)
            source.lines.append(f"{text} = empty(({rows}{listed(map(str, result.shape))}))")
        else:
            text = f"s[{singles}]"
            singles += 1
        text = _converted(text, result, layout.stacked)
        results.append(f"{source.name_of(result.wrap)}({text})" if result.wrap else text)
    return listed(buffers), results


def _converted(floats: str, result: Result, stacked: bool) -> str:
    if result.dtype.kind == "f":
        return floats
    if result.dtype.kind == "b":
        return f"{floats} != 0"
    return (
        f"{floats}.astype({result.dtype.name!r})" if result.shape or stacked else f"int({floats})"
    )
