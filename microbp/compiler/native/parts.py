"""The IR of one part of a plan: a function of the working memory and the round of its loop."""

from typing import Any

import numpy as np

from microbp.compiler.native.forms import FORMS
from microbp.compiler.native.ir import Function
from microbp.compiler.native.plan import ACCUMULATE, Part, Plan
from microbp.compiler.native.register import Register

# `%k` is the round, and `%live` the number of lanes that hold an example.
PARAMETERS = "ptr noalias %memory, ptr noalias %tables, i64 %k, i64 %live"


class Tables:
    """Columns of offsets and constants, kept in one array beside the code."""

    def __init__(self) -> None:
        self._columns = [np.zeros(0, np.int64)]
        self._starts: dict[bytes, int] = {}
        self._length = 0

    def entry(self, code: Function, kind: str, column: Any, i: str) -> str:
        """Load entry i of a column of int64 or float64."""
        key = column.tobytes()
        if key not in self._starts:
            self._starts[key] = self._length
            self._columns.append(column.view(np.int64))
            self._length += len(column)
        return code.load(kind, code.at(code.at("%tables", i), self._starts[key]))

    def joined(self) -> Any:
        return np.concatenate(self._columns)


class PartWriter:
    def __init__(self, code: Function, plan: Plan, tables: Tables) -> None:
        self._code, self._plan, self._tables = code, plan, tables
        self._bases = {0: "%memory"}  # by stride: the memory, advanced by k strides
        self._live: Register | None = None

    def write(self, part: Part) -> None:
        code, plan = self._code, self._plan
        registers: dict[int, Register] = {}
        columns = zip(part.places.T, part.in_register.tolist(), strict=True)
        for places, in_register in columns:
            place, sources = int(places[0]), plan.operands[places]
            op, firsts = plan.ops[place], sources[0].tolist()
            inputs = [
                registers[firsts[i]] if in_register[i] else self._fetch(sources[:, i])
                for i in range(plan.arities[place])
            ]
            if op is ACCUMULATE:
                total = self._fetch(places)
                registers[place] = self._has_example().choose(total + inputs[0], total)
            else:
                registers[place] = FORMS[op](*inputs)
            if plan.stored[place]:
                code.store(code.float, registers[place].number, self._address(places))
        code.do("ret void")

    def _fetch(self, sources: Any) -> Register:
        """An operand that is no register: in each round, a constant or a value in memory."""
        code, plan, first = self._code, self._plan, int(sources[0])
        if first >= 0:
            if plan.varying[first]:
                return Register(code, code.load(code.float, self._address(sources)))
            single = code.load("double", self._address(sources))
        elif len(sources) == 1 or (sources == first).all():
            return Register(code, code.constant(plan.constants[~first]))
        else:
            single = self._tables.entry(code, "double", plan.constants[~sources], "%k")
        return Register(code, code.spread("double", single))

    def _address(self, places: Any) -> str:
        code, offsets = self._code, self._plan.offsets[places]
        stride = int(offsets[1] - offsets[0]) if len(offsets) > 1 else 0
        if len(offsets) > 2 and (offsets[1:] - offsets[:-1] != stride).any():
            return code.at("%memory", self._tables.entry(code, "i64", offsets, "%k"))
        if stride not in self._bases:
            self._bases[stride] = code.at("%memory", code.let(f"mul i64 %k, {stride}"))
        return code.at(self._bases[stride], offsets[0])

    def _has_example(self) -> Register:
        if self._live is None:
            code = self._code
            lanes = ", ".join(f"i64 {lane}" for lane in range(code.lanes))
            test = f"icmp sgt {code.integer} {code.spread('i64', '%live')}, <{lanes}>"
            self._live = Register(code, code.let(test), is_truth=True)
        return self._live
