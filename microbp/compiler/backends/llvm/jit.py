"""Compile a program for this processor, into a built-in function that owns its machine code."""

import ctypes
import struct
import weakref
from functools import cache
from typing import Any

import llvmlite.binding as llvm

from microbp.compiler.backends.kernel import Run
from microbp.compiler.backends.llvm.calling import PYTHON_API

_NAME = ctypes.create_string_buffer(b"kernel")
_METH_FASTCALL = 0x80
_METHOD_DEF = struct.Struct("PPiP")  # name, function, flags, docstring
_new_builtin = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p
)(("PyCFunction_NewEx", ctypes.pythonapi))


@cache
def _host_features() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    for name in PYTHON_API:
        llvm.add_symbol(name, ctypes.cast(ctypes.pythonapi[name], ctypes.c_void_p).value)
    return llvm.get_host_cpu_features()


def host_lanes() -> int:
    """How many float64 numbers fit this processor's widest vector."""
    features = _host_features()
    return 8 if features.get("avx512f") else 4 if features.get("avx") else 2


def load(text: str, kept: object, optimise: bool, control: str = "") -> Run:
    """The `@entry` of a module. `kept` holds the objects whose addresses are in it.

    `text` is compiled as it stands. `control` is more of the module, for LLVM's own passes first.
    """
    features = _host_features().flatten()
    machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
        cpu=llvm.get_host_cpu_name(),
        features=features,
        opt=2 if optimise else 0,
        jit=True,
    )
    context = _new_context()  # of its own, so that its constants are freed with it
    parsed = llvm.parse_assembly(text, context)
    parsed.triple, parsed.data_layout = machine.triple, str(machine.target_data)
    if control:
        parsed.link_in(_improved(llvm.parse_assembly(control, context), machine, optimise))
    parsed.verify()
    engine = llvm.create_mcjit_compiler(parsed, machine)
    engine.finalize_object()

    # Python reads a built-in's definition to its very end, so that is kept inside its `self`.
    address = engine.get_function_address("entry")
    own = _METHOD_DEF.pack(ctypes.addressof(_NAME), address, _METH_FASTCALL, 0)
    start = ctypes.cast(ctypes.c_char_p(own), ctypes.c_void_p).value or 0
    run: Run = _new_builtin(start, (own, kept), None)
    weakref.finalize(run, _free, engine, context).atexit = False
    return run


def _improved(module: Any, machine: Any, optimise: bool) -> Any:
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    if optimise:
        options = llvm.create_pipeline_tuning_options(speed_level=2)
        options.loop_vectorization = options.slp_vectorization = True
        options.loop_interleaving = False  # it leaves too much of a short loop to single numbers
        passes = llvm.create_pass_builder(machine, options)
        passes.getModulePassManager().run(module, passes)
    return module


def _new_context() -> Any:
    if llvm.llvm_version_info[0] > 15:
        return llvm.create_context()
    # llvmlite 0.44 reads `ptr` only if an environment variable says so, which would upset numba.
    return llvm.context.ContextRef(llvm.ffi.lib.LLVMPY_ContextCreate(True))


def _free(engine: Any, context: Any) -> None:
    engine.close()
    context.close()
