"""Which code without hooks is known to touch nothing but what it is handed.

Any other Python code is followed under a journal, and any other compiled code is an obstacle. So a
module that is missing here costs time or a warning, and never a wrong result.
"""

import os
from collections.abc import Callable
from functools import lru_cache
from types import BuiltinFunctionType, FunctionType, ModuleType, WrapperDescriptorType
from typing import Any

import numpy as np

from microbp.follow.journal.places import IMMUTABLE
from microbp.follow.origins import module_of, name_of

CLOCK, RANDOM = "it reads a clock", "it draws random numbers"

# Their Python code is not followed for the journal's sake. Its files and seeds are tapped.
_SEALED = frozenset(
    {"microbp", "numpy", "scipy", "pandas", "abc", "ast", "dis", "enum", "fractions", "inspect",
     "json", "keyword", "linecache", "logging", "numbers", "pprint", "re", "statistics", "string",
     "textwrap", "traceback", "typing", "warnings", "tqdm", "concurrent", "copy"}
)  # fmt: skip
_UNSEALED = ("numpy.lib._npyio_impl", "numpy.lib._datasource", "numpy.ctypeslib", "scipy.datasets")
# What they do happens outside Python, so following them would show nothing.
BEYOND = ("multiprocessing", "matplotlib", "IPython", "pdb", "bdb", "subprocess")
# The compiled code of these is trusted too. A leading underscore is ignored.
_PURE = _SEALED | {
    "array", "binascii", "bisect", "blake2", "builtins", "cmath", "codecs", "collections",
    "contextvars", "copyreg", "datetime", "decimal", "fortran", "functools", "hashlib", "heapq",
    "itertools", "math", "md5", "operator", "pickle", "random", "sha1", "sha2", "sha256", "sklearn",
    "sre", "statsmodels", "struct", "thread", "types", "unicodedata", "weakref", "zlib", "zoneinfo",
    "symtable", "opcode", "tokenize",
}  # fmt: skip
_OPEN_ENDED = ("input", "eval", "exec", "breakpoint", "__import__")
_PURE_FUNCTIONS = {
    "sys": ("_getframe", "exc_info", "exception", "intern", "getrecursionlimit", "getsizeof",
            "getrefcount", "getfilesystemencoding", "_getframemodulename"),
    os.name: ("fspath", "_path_normpath", "_path_splitroot_ex", "cpu_count"),
    "time": ("sleep",),
    "io": ("StringIO", "BytesIO", "text_encoding"),
}  # fmt: skip
_ASKING_THE_SYSTEM = (
    "stat",
    "lstat",
    "listdir",
    "scandir",
    "getcwd",
    "getpid",
    "access",
    "urandom",
)
# They keep no state of the user's, or share it with other threads, so it must not be put back.
_NOT_STATE = frozenset(
    {"abc", "concurrent", "logging", "re", "sre", "thread", "tqdm", "typing", "inspect", "enum"}
)


def package_of(module: str) -> str:
    return module.partition(".")[0].lstrip("_")


def is_sealed(module: str) -> bool:
    return package_of(module) in _SEALED and not module.startswith(_UNSEALED)


def is_state(x: Any) -> bool:
    return package_of(str(type(x).__module__)) not in _NOT_STATE


def doubt_about(function: Any, args: tuple[Any, ...] = ()) -> tuple[str, bool] | None:
    """For a call of compiled or sealed code: why it is an obstacle, and whether it may do harm."""
    if isinstance(function, np.ufunc):
        return None
    if isinstance(function, type) and package_of(module_of(function)) not in _PURE:
        function = compiled_base(function)
    name, package = getattr(function, "__name__", ""), package_of(_home_of(function))
    if package in ("datetime", "pandas", "numpy") and any(
        type(x) is str and x in ("now", "utcnow", "today") for x in (name, *args[:1])
    ):
        return CLOCK, False
    is_open_ended = package == "builtins" and name in _OPEN_ENDED
    if (package in _PURE and not is_open_ended) or name in _PURE_FUNCTIONS.get(package, ()):
        return None
    if package == "time":
        return CLOCK, False
    if package == os.name and name in _ASKING_THE_SYSTEM:
        return RANDOM if "random" in name else "it asks the system about files or processes", False
    return f"it calls {name_of(function)}, whose effects cannot be seen", True


def _home_of(function: Any) -> str:
    """The module of a compiled function, or of the class from which a method is inherited."""
    owner = getattr(function, "__self__", None)
    if owner is not None and not isinstance(owner, ModuleType):
        for kind in (*(owner.__mro__ if isinstance(owner, type) else ()), *type(owner).__mro__):
            member = vars(kind).get(function.__name__)
            if member is not None and type(getattr(member, "__func__", member)) is not FunctionType:
                return kind.__module__
    return module_of(function)


def _compiled_base(kind: type) -> type:
    """The nearest of a class's bases that is not written in Python."""
    return next(base for base in kind.__mro__ if _is_compiled(base))


compiled_base: Callable[[type], type] = lru_cache(maxsize=1024)(_compiled_base)


def _is_compiled(kind: type) -> bool:
    members = vars(kind)
    return (
        bool(kind.__flags__ & IMMUTABLE and kind.__basicsize__ > object.__basicsize__)
        or kind is object
        or type(members.get("__new__")) is BuiltinFunctionType
        or type(members.get("__init__")) is WrapperDescriptorType
    )


def is_routine(x: Any) -> bool:
    """Whether x is a compiled function, as against an object that can be called."""
    return type(x) is BuiltinFunctionType or (
        hasattr(type(x), "__get__")
        and callable(x)
        and compiled_base(type(x)) is type(x)
        and hasattr(x, "__code__")
        and type(x) is not FunctionType
    )


def is_opaque(x: Any) -> bool:
    """Whether an object keeps state that only unknown compiled code can see."""
    return package_of(str(compiled_base(type(x)).__module__)) not in _PURE
