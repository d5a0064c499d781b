"""The IR at the border with Python: a built-in function's arguments, memory, lock and calls back.

The caller has checked every shape and made the arrays contiguous float64, so all that is read of
an array is where its data lie.
"""

import ctypes
from collections.abc import Callable, Sequence

from microbp.compiler.backends.llvm.ir import Function
from microbp.compiler.backends.threads import poll
from microbp.compiler.ir.status import DONE

PYTHON_API = [
    "PyBytes_AsString",
    "PyBytes_FromStringAndSize",
    "PyErr_NoMemory",
    "PyEval_RestoreThread",
    "PyEval_SaveThread",
    "PyLong_AsLongLong",
    "PyLong_FromLongLong",
    "PyMem_RawFree",
    "PyMem_RawMalloc",
    "PyMem_RawRealloc",
    "PyObject_CallOneArg",
    "Py_DecRef",
]

_DATA = object.__basicsize__  # in NumPy's ABI, an array's data pointer follows the object header
BETWEEN_POLLS = 20_000_000  # operations: some tens of milliseconds
_MOST_SPARE = 2**28  # bytes
# One block of working memory waits here between calls, since fresh pages are slow to touch.
# It starts with its size.
_SPARE = ctypes.c_void_p()


def _polled(addresses: bytes) -> bool:
    poll()
    return True


class EntryPoint:
    """Writes `@entry`. Between `begin` and `end`, `%memory` has this many floats."""

    def __init__(self, floats: int, releases: bool, lanes: int = 1) -> None:
        """`releases`: whether other threads of Python may run meanwhile."""
        self.declared: set[str] = set()
        self.code = Function("ptr @entry(ptr %self, ptr %args, i64 %nargs)", lanes, self.declared)
        self._bytes, self._releases = 8 * floats + 128, releases
        self._spare = f"inttoptr (i64 {ctypes.addressof(_SPARE)} to ptr)"
        self._statuses: set[int] = set()
        self.code.do("%status = alloca i64")
        self.code.store("i64", str(DONE), "%status")

    def argument(self, k: int) -> str:
        return self.code.load("ptr", self.code.at("%args", k))

    def data(self, k: int) -> str:
        """Where the floats of argument k lie. The first is a bytes object, and the rest arrays."""
        code = self.code
        if k == 0:
            return code.call("ptr", "PyBytes_AsString", ("ptr", self.argument(0)))
        return code.load("ptr", code.let(f"getelementptr i8, ptr {self.argument(k)}, i64 {_DATA}"))

    def _swap_spare(self, block: str) -> str:
        return self.code.let(f"atomicrmw xchg ptr {self._spare}, ptr {block} acq_rel")

    def begin(self) -> None:
        code = self.code
        code.do("%block = alloca ptr")
        spare, size = self._swap_spare("null"), code.let("alloca i64")
        code.store("ptr", spare, "%block")
        code.store("i64", "0", size)
        with code.only_if(code.let(f"icmp ne ptr {spare}, null")):
            code.store("i64", code.load("i64", spare), size)
        with code.only_if(code.let(f"icmp slt i64 {code.load('i64', size)}, {self._bytes}")):
            code.call("void", "PyMem_RawFree", ("ptr", spare))
            fresh = code.call("ptr", "PyMem_RawMalloc", ("i64", self._bytes))
            code.leave_if(code.let(f"icmp eq ptr {fresh}, null"), "no_memory")
            code.store("i64", str(self._bytes), fresh)
            code.store("ptr", fresh, "%block")
        self._block = block = code.load("ptr", "%block")
        slack = code.let(f"and i64 {code.let(f'ptrtoint ptr {block} to i64')}, 63")
        code.do(f"%memory = getelementptr i8, ptr {block}, i64 {code.let(f'sub i64 128, {slack}')}")
        self._thread = code.call("ptr", "PyEval_SaveThread") if self._releases else ""

    def _lock(self) -> None:
        if self._releases:
            self.code.call("void", "PyEval_RestoreThread", ("ptr", self._thread))

    def stop_if(self, condition: str, status: int) -> None:
        self._statuses.add(status)
        self.code.leave_if(condition, f"stop{status}")

    def call_back(self, receiver: Callable[[bytes], bool], addresses: Sequence[str]) -> str:
        """Call Python with these addresses. Return whether it said False. An error ends all."""
        code = self.code
        listed = code.reserved(f"[{len(addresses)} x ptr]")
        for k, address in enumerate(addresses):
            code.store("ptr", address, code.at(listed, k))
        self._lock()
        size = 8 * len(addresses)
        packed = code.call("ptr", "PyBytes_FromStringAndSize", ("ptr", listed), ("i64", size))
        code.leave_if(code.let(f"icmp eq ptr {packed}, null"), "raised")
        function = f"inttoptr (i64 {id(receiver)} to ptr)"
        answer = code.call("ptr", "PyObject_CallOneArg", ("ptr", function), ("ptr", packed))
        code.call("void", "Py_DecRef", ("ptr", packed))
        code.leave_if(code.let(f"icmp eq ptr {answer}, null"), "raised")
        code.call("void", "Py_DecRef", ("ptr", answer))
        if self._releases:
            code.call("ptr", "PyEval_SaveThread")
        return code.let(f"icmp eq ptr {answer}, inttoptr (i64 {id(False)} to ptr)")

    def answer_signals(self) -> None:
        """Python answers Ctrl-C as soon as it runs any code."""
        self.call_back(_polled, [])

    def _give_back_memory(self) -> None:
        unwanted = self._block if self._bytes > _MOST_SPARE else self._swap_spare(self._block)
        self.code.call("void", "PyMem_RawFree", ("ptr", unwanted))

    def end(self) -> None:
        code = self.code
        code.do("br label %finish")
        for status in sorted(self._statuses):
            code.label(f"stop{status}")
            code.store("i64", str(status), "%status")
            code.do("br label %finish")
        code.label("finish")
        self._lock()
        self._give_back_memory()
        final = code.load("i64", "%status")
        code.do(f"ret ptr {code.call('ptr', 'PyLong_FromLongLong', ('i64', final))}")
        code.label("raised")
        self._give_back_memory()
        code.do("ret ptr null")
        code.label("no_memory")
        code.do(f"ret ptr {code.call('ptr', 'PyErr_NoMemory')}")

    def module(self, functions: Sequence[str]) -> str:
        return "\n".join([*sorted(self.declared), *functions, self.code.text()])


def release_spare() -> None:
    """Free the working memory that waits for the next call. No program may be running."""
    block, _SPARE.value = _SPARE.value, None
    ctypes.pythonapi.PyMem_RawFree(ctypes.c_void_p(block))
