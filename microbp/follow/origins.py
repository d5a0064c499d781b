"""Whose code a function is, and what its user calls it."""

import enum
import os
import sys
from functools import cache
from typing import Any

import numpy as np

_MICROBP = os.path.dirname(os.path.dirname(__file__)) + os.sep
FOLLOW = (f"{_MICROBP}follow{os.sep}", f"{_MICROBP}libraries{os.sep}")
_STANDARD = (os.path.dirname(os.__file__) + os.sep, "<frozen ")


class Origin(enum.Enum):
    USER = "always followed, since a global may hold a tracked number"
    LIBRARY = "followed when it can reach a tracked number"
    OWN = "never followed: microbp takes nodes as they are"


@cache
def origin_of(filename: str) -> Origin:
    if filename.startswith(_MICROBP):
        return Origin.OWN
    folders = filename.split(os.sep)
    if filename.startswith(_STANDARD) or "site-packages" in folders or "dist-packages" in folders:
        return Origin.LIBRARY
    return Origin.USER


def is_library_calling() -> bool:
    """Whether a hook was called by a library, whose authors have never heard of nodes."""
    frame = sys._getframe()
    while origin_of(frame.f_code.co_filename) is Origin.OWN and frame.f_back:
        frame = frame.f_back
    return origin_of(frame.f_code.co_filename) is Origin.LIBRARY


def module_of(function: Any) -> str:
    """The module that defines any kind of callable, as far as it says."""
    for holder in (function, getattr(function, "__objclass__", None)):
        if isinstance(module := getattr(holder, "__module__", None), str):
            return module
    owner = getattr(function, "__self__", function)
    kind = owner if isinstance(owner, type) else type(owner)
    if kind.__name__ == "ufunc":
        return "numpy" if getattr(np, owner.__name__, None) is owner else "scipy.special"
    if kind.__module__ == "builtins" and owner is function:
        return kind.__name__  # as for f2py's functions, whose type names no module
    return kind.__module__


def name_of(function: Any) -> str:
    """A callable's name, as its user would write it."""
    name = getattr(function, "__qualname__", None) or getattr(function, "__name__", None)
    if type(function).__name__ == "fortran":
        return f"the Fortran {name}"
    parts = [part for part in module_of(function).split(".") if not part.startswith("_")]
    return ".".join([*parts, name or type(function).__name__]).removeprefix("builtins.")
