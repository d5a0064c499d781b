"""The Python back end: generated source for one example, and NumPy columns for `rows`."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from microbp.compiler.backends.kernel import Run
from microbp.compiler.ir.program import Program
from microbp.compiler.ir.scalar import ADD_TERM
from microbp.compiler.ir.status import DONE, GUARD_FAILED, SAW_NAN
from microbp.engine import table
from microbp.engine.op import Op, quietly

_PART = 4000  # instructions in one function; Python compiles very long ones slowly
_DEEPEST = 20  # nesting of one expression

_INFIX = [table.add, ADD_TERM, table.subtract, table.multiply, table.less, table.less_equal]
_INFIX += [table.greater, table.greater_equal, table.equal, table.not_equal]
# The ops that cannot raise, as expressions.
INLINE = {op: f"({{}} {op.symbol} {{}})" for op in _INFIX} | {
    table.negative: "(-{})",
    table.where: "({1} if {0} else {2})",
}


def define(parameters: str, body: Iterable[str], names: dict[str, Any]) -> Callable[..., Any]:
    """A function from generated source. Users' text never enters it: objects go in `names`."""
    defined: dict[str, Any] = {}
    source = "\n ".join([f"def generated({parameters}):", *body])
    exec(compile(source, f"{__file__} (generated)", "exec"), names, defined)  # noqa: S102
    function: Callable[..., Any] = defined["generated"]
    return function


def build(program: Program, nan_safe: bool) -> Run:
    return (
        partial(_run_columns, program) if program.buffers.per_row else _generate(program, nan_safe)
    )


def _generate(program: Program, nan_safe: bool) -> Run:
    """Values that outlive their part are kept in a list: the inputs, then the others."""
    instructions, inputs = program.instructions, program.buffers.inputs
    uses = Counter(x for _, operands in instructions for x in operands)
    kept = {
        x
        for place, (_, operands) in enumerate(instructions)
        for x in operands
        if x >= inputs and (x - inputs) // _PART != (place - inputs) // _PART
    }
    others = sorted(kept.union(program.outputs).difference(range(inputs)))
    slots = {x: slot for slot, x in enumerate([*range(inputs), *others])}
    blank = [program.constants[~x] if x < 0 else 0.0 for x in others]
    parts = [
        _part(program, range(start, min(start + _PART, len(instructions))), slots, uses, nan_safe)
        for start in range(inputs, len(instructions), _PART)
    ]
    bounds = pairwise(accumulate(program.buffers.outputs, initial=0))
    picks = [[slots[x] for x in program.outputs[start:stop]] for start, stop in bounds]
    shared = len(program.buffers.shared)

    def run(numbers: bytes, *buffers: Any) -> int:
        memory = list(memoryview(numbers).cast("d"))
        for array in buffers[: shared - 1]:
            memory += array.ravel().tolist()
        memory += blank
        try:
            for part in parts:
                if part(memory):
                    return GUARD_FAILED
        except (ArithmeticError, ValueError):
            if nan_safe:
                raise
            return SAW_NAN  # Python raises where NumPy gives ∞ or NaN
        total = 0.0
        for out, pick in zip(buffers[shared - 1 : -2], picks, strict=True):
            out.ravel()[:] = entries = [memory[slot] for slot in pick]
            total += sum(entries)
        return DONE if total == total else SAW_NAN

    return run


def _part(
    program: Program, places: range, slots: dict[int, int], uses: Counter[int], nan_safe: bool
) -> Callable[..., Any]:
    """A function of the list of kept values, which returns True if a guard fails."""
    names: dict[str, Any] = {"inf": np.inf, "nan": np.nan}
    forms: dict[Op, str] = dict(INLINE)
    if not nan_safe:
        forms[table.divide] = "({} / {})"
    lines = []
    texts: dict[int, str] = {}  # each value's name or, if it is used just once, its expression
    depths: dict[int, int] = {}
    for place in places:
        op, operands = program.instructions[place]
        if op not in forms:
            forms[op] = f"f{len(names)}({', '.join(['{}'] * len(operands))})"
            names[f"f{len(names)}"] = op if nan_safe else op.scalar
        depth = 1
        for x in operands:
            if x in texts:
                depth = max(depth, depths.get(x, 0) + 1)
            elif x < 0:
                texts[x] = f"({program.constants[~x]!r})"
            elif uses[x] == 1:
                texts[x] = f"m[{slots[x]}]"
            else:
                texts[x] = f"v{x}"
                lines.append(f"v{x} = m[{slots[x]}]")
        expression = forms[op].format(*[texts[x] for x in operands])
        if (
            uses[place] == 1
            and depth < _DEEPEST
            and not (place in slots or place in program.guards)
        ):
            texts[place], depths[place] = expression, depth
            continue
        texts[place] = f"v{place}"
        lines.append(
            (f"m[{slots[place]}] = " if place in slots else "") + f"v{place} = {expression}"
        )
        if place in program.guards:
            lines.append(f"if {'not ' * program.guards[place]}v{place}: return True")
    return define("m", lines, names)


@quietly
def _run_columns(program: Program, numbers: bytes, *buffers: Any) -> int:
    """Interpret the program with one array for each value, which has one entry for each row."""
    *arrays, count, divisor = buffers
    layout = program.buffers
    first_rows = len(layout.shared) - 1
    first_output = first_rows + len(layout.per_row)
    values: list[Any] = list(memoryview(numbers).cast("d"))
    for array in arrays[:first_rows]:
        values += array.ravel().tolist()
    for array, size in zip(arrays[first_rows:first_output], layout.per_row, strict=True):
        values += list(array.reshape(count, size).T.copy())
    values += [None] * (len(program.instructions) - len(values)) + program.constants[::-1]
    for place in range(layout.inputs, len(program.instructions)):
        op, operands = program.instructions[place]
        value = op(*[values[x] for x in operands])
        if place in program.guards and value != program.guards[place]:
            return GUARD_FAILED
        values[place] = value if op.partials else value * 1.0
    outputs, status = iter(program.outputs), DONE
    for out, size in zip(arrays[first_output:], layout.outputs, strict=True):
        columns = np.empty((size, count))
        for column in columns:
            column[:] = values[next(outputs)]
        out[...] = (columns.T if layout.stacked else columns.sum(1) / divisor).reshape(out.shape)
        if np.isnan(out).any():
            status = SAW_NAN
    return status
