"""The IR of a program in single numbers. Its entry takes the arguments that `kernel` lists."""

import itertools
from collections.abc import Iterator
from itertools import accumulate
from typing import Any

import numpy as np

from microbp.compiler.backends.llvm.calling import EntryPoint
from microbp.compiler.backends.llvm.ir import Function
from microbp.compiler.backends.llvm.register import Register
from microbp.compiler.backends.llvm.scalars.parts import PARAMETERS, PartWriter, Tables
from microbp.compiler.backends.llvm.scalars.plan import Part, Plan
from microbp.compiler.backends.llvm.scalars.transposing import load_rows
from microbp.compiler.backends.llvm.vectors import across_lanes
from microbp.compiler.ir.status import GUARD_FAILED, SAW_NAN

_WORTH_RELEASING = 2000  # instructions; other threads cannot use a shorter time without the GIL


class Module:
    """`text` defines `@entry`. The code reads `tables`, at the address in place of TABLES."""

    def __init__(self, plan: Plan) -> None:
        self._plan, self._layout = plan, plan.program.buffers
        self._at_once = plan.lanes * plan.abreast  # rows
        self._functions: list[str] = []
        self._tables = Tables()
        releases = bool(self._layout.per_row) or len(plan.ops) >= _WORTH_RELEASING
        self._entry = EntryPoint(plan.memory, releases, plan.lanes)
        self._code, self._declared = self._entry.code, self._entry.declared
        self._write_entry()
        self.tables = self._tables.joined()
        text = self._entry.module(self._functions)
        self.text = text.replace("TABLES", str(self.tables.ctypes.data))

    def _write_entry(self) -> None:
        code, entry, layout = self._code, self._entry, self._layout
        code.do("%tables = inttoptr i64 TABLES to ptr")
        positions = itertools.count()
        shared, rows, outputs = (
            [entry.data(next(positions)) for _ in sizes] for sizes in layout[:3]
        )
        if rows:
            count, divisor = (
                code.call("i64", "PyLong_AsLongLong", ("ptr", entry.argument(k)))
                for k in itertools.islice(positions, 2)
            )
        entry.begin()
        self._copy_in(shared)
        self._run(self._plan.once, lanes=1, live="1")
        self._check_guards()
        if rows:
            self._run_rows(rows, outputs, count, divisor)
        else:
            for out, i, address in self._each_output(outputs):
                self._deliver(code.load("double", address), code.at(out, i))
        entry.end()

    def _copy_in(self, shared: list[str]) -> None:
        code, sizes = self._code, self._layout.shared
        for source, size, first in zip(shared, sizes, accumulate(sizes, initial=0), strict=False):
            if size:
                target = code.at("%memory", self._plan.offsets[first])
                args = ("ptr", target), ("ptr", source), ("i64", 8 * size), ("i1", "false")
                code.call("void", "llvm.memcpy.p0.p0.i64", *args)

    def _run(self, loops: list[list[Part]], lanes: int, live: str) -> None:
        def call(parts: list[Part], k: str) -> None:
            for part in parts:
                name = f"@part{len(self._functions)}"
                code = Function(f"internal void {name}({PARAMETERS})", lanes, self._declared)
                PartWriter(code, self._plan, self._tables).write(part)
                self._functions.append(code.text())
                self._code.do(f"call void {name}(ptr %memory, ptr %tables, i64 {k}, i64 {live})")

        for parts in loops:
            if len(parts[0].places) == 1:
                call(parts, "0")
            else:
                with self._code.counting(len(parts[0].places)) as k:
                    call(parts, k)

    def _each(self, places: Any) -> Iterator[tuple[str, str]]:
        """Write a loop over values in memory. Its body, given i and an address, is written once."""
        if len(places):
            with self._code.counting(len(places)) as i:
                offset = self._tables.entry(self._code, "i64", self._plan.offsets[places], i)
                yield i, self._code.at("%memory", offset)

    def _each_output(self, outputs: list[str]) -> Iterator[tuple[str, str, str]]:
        bounds = list(accumulate(self._layout.outputs))[:-1]
        for out, places in zip(outputs, np.split(self._plan.outputs, bounds), strict=True):
            for i, address in self._each(places):
                yield out, i, address

    def _check_guards(self) -> None:
        code, truths = self._code, np.array(list(self._plan.program.guards.values()), float)
        for i, address in self._each(self._plan.guards):
            found, traced = (
                code.load("double", address),
                self._tables.entry(code, "double", truths, i),
            )
            self._entry.stop_if(code.let(f"fcmp une double {found}, {traced}"), GUARD_FAILED)

    def _deliver(self, number: str, address: str) -> None:
        code = self._code
        code.store("double", number, address)
        with code.only_if(code.let(f"fcmp uno double {number}, 0.0")):
            code.store("i64", str(SAW_NAN), "%status")

    def _run_rows(self, rows: list[str], outputs: list[str], count: str, divisor: str) -> None:
        code, layout = self._code, self._layout
        if not layout.stacked:
            for _, address in self._each(self._plan.outputs):
                code.store(code.float, "zeroinitializer", address)
        with code.counting(count, self._at_once) as first:
            live = code.least(code.let(f"sub i64 {count}, {first}"), self._at_once)
            self._load_rows(rows, first, count)
            self._run(self._plan.each_row, code.lanes, live)
            if layout.stacked:
                with code.counting(live) as lane:
                    row = code.let(f"add i64 {first}, {lane}")
                    starts = [
                        code.at(out, code.let(f"mul i64 {row}, {size}"))
                        for out, size in zip(outputs, layout.outputs, strict=True)
                    ]
                    for out, i, address in self._each_output(starts):
                        self._deliver(code.load("double", code.at(address, lane)), code.at(out, i))
        if not layout.stacked:
            by = code.let(f"sitofp i64 {divisor} to double")
            for out, i, address in self._each_output(outputs):
                total = self._sum_of_lanes(code.load(code.float, address))
                self._deliver(code.let(f"fdiv double {total}, {by}"), code.at(out, i))

    def _load_rows(self, rows: list[str], first: str, count: str) -> None:
        code, widths = self._code, self._layout.per_row
        places = accumulate(widths, initial=sum(self._layout.shared))
        with code.counting(self._at_once, code.lanes) as skipped:
            row = code.let(f"add i64 {first}, {skipped}")
            for array, width, place in zip(rows, widths, places, strict=False):
                if width:
                    target = code.at(code.at("%memory", self._plan.offsets[place]), skipped)
                    load_rows(code, array, width, row, count, target, self._at_once)

    def _sum_of_lanes(self, vector: str) -> str:
        code = self._code
        vector = across_lanes(Register(code, vector), Register.__add__).number
        return code.let(f"extractelement {code.float} {vector}, i32 0")
