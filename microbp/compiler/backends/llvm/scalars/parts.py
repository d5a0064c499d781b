"""The IR of one part of a plan: a function of the working memory and the round of its loop."""

from functools import cached_property
from typing import Any

import numpy as np

from microbp.compiler.backends.llvm.forms import FORMS, form_of
from microbp.compiler.backends.llvm.ir import Function
from microbp.compiler.backends.llvm.register import Register
from microbp.compiler.backends.llvm.scalars.plan import Part, Plan
from microbp.compiler.backends.llvm.scalars.schedule import SUMS
from microbp.compiler.ir.scalar import FUSED
from microbp.engine import table
from microbp.engine.op import Op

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
    """On vectors, each instruction is written several times abreast, for successive rows."""

    def __init__(self, code: Function, plan: Plan, tables: Tables) -> None:
        self._code, self._plan, self._tables = code, plan, tables
        self._abreast = plan.abreast if code.lanes > 1 else 1
        self._bases = {0: "%memory"}  # by stride: the memory, advanced by k strides

    def write(self, part: Part) -> None:
        code, plan = self._code, self._plan
        registers: dict[int, list[Register]] = {}
        for places, in_register in zip(part.places.T, part.in_register.tolist(), strict=True):
            place, sources = int(places[0]), plan.operands[places]
            op, firsts = plan.ops[place], sources[0].tolist()
            operands = [
                registers[firsts[i]] if in_register[i] else self._fetch(sources[:, i])
                for i in range(plan.arities[place])
            ]
            if op in SUMS:
                terms = [
                    x if first >= 0 and plan.varying[first] else self._cleared(x)
                    for x, first in zip(operands, firsts, strict=False)
                ]
                self._add_up(SUMS[op], terms, self._address(places))
                continue
            form = form_of(op)
            assert form is not None
            results = list(map(form, *operands))
            registers[place] = self._cleared(results) if plan.cleared[place] else results
            if plan.stored[place]:
                for x, address in zip(registers[place], self._addresses(places), strict=True):
                    code.store(code.float, x.number, address)
        code.do("ret void")

    def _add_up(self, op: Op, operands: list[list[Register]], address: str) -> None:
        code = self._code
        total = Register(code, code.load(code.float, address))
        add = FORMS[FUSED.get(op, table.add)]
        for inputs in zip(*operands, strict=True):
            total = add(*inputs, total)
        code.store(code.float, total.number, address)

    def _cleared(self, vectors: list[Register]) -> list[Register]:
        return [mask.choose(x, 0.0) for mask, x in zip(self._masks, vectors, strict=True)]

    def _fetch(self, sources: Any) -> list[Register]:
        """An operand that is no register: in each round, a constant or a value in memory."""
        code, plan, first = self._code, self._plan, int(sources[0])
        if first >= 0 and plan.varying[first]:
            return [Register(code, code.load(code.float, at)) for at in self._addresses(sources)]
        if first >= 0:
            name = code.spread("double", code.load("double", self._address(sources)))
        elif len(sources) == 1 or (sources == first).all():
            name = code.constant(plan.constants[~first])
        else:
            column = plan.constants[~sources]
            name = code.spread("double", self._tables.entry(code, "double", column, "%k"))
        return [Register(code, name)] * self._abreast

    def _address(self, places: Any) -> str:
        code, offsets = self._code, self._plan.offsets[places]
        stride = int(offsets[1] - offsets[0]) if len(offsets) > 1 else 0
        if len(offsets) > 2 and (offsets[1:] - offsets[:-1] != stride).any():
            return code.at("%memory", self._tables.entry(code, "i64", offsets, "%k"))
        if stride not in self._bases:
            self._bases[stride] = code.at("%memory", code.let(f"mul i64 %k, {stride}"))
        return code.at(self._bases[stride], offsets[0])

    def _addresses(self, places: Any) -> list[str]:
        code, first = self._code, self._address(places)
        return [first, *(code.at(first, code.lanes * i) for i in range(1, self._abreast))]

    @cached_property
    def _masks(self) -> list[Register]:
        """For each vector abreast, the lanes that hold an example."""
        code, firsts = self._code, range(0, self._abreast * self._code.lanes, self._code.lanes)
        return [Register(code, code.lanes_below("%live", n), is_truth=True) for n in firsts]
