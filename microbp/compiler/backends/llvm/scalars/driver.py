"""Compile a scalar program to machine code."""

from microbp.compiler.backends.kernel import Run
from microbp.compiler.backends.llvm import jit
from microbp.compiler.backends.llvm.scalars.module import Module
from microbp.compiler.backends.llvm.scalars.plan import Plan
from microbp.compiler.ir.program import Program

# Instructions past which optimising costs far more time than it wins: on floats, on vectors.
_WORTH_OPTIMISING = {False: 6000, True: 30_000}


def build(program: Program, nan_safe: bool) -> Run:
    by_row = bool(program.buffers.per_row)
    plan = Plan(program, jit.host_lanes() if by_row else 1)
    module = Module(plan)
    return jit.load(module.text, module.tables, plan.written <= _WORTH_OPTIMISING[by_row])
