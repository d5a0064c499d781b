"""Whose code a function is, and what its user calls it.

This decides whose line an error names, and whether a call on plain numbers is worth rewriting. It
decides no result: a rule is found by its function, wherever that is installed.
"""

import enum
import os
import pkgutil
import site
import sys
from functools import cache
from importlib.metadata import PathDistribution
from pathlib import Path

import numpy as np

_MICROBP = Path(__file__).parents[1]
_STANDARD = Path(os.__file__).parent
# The folders whose frames are left out of a traceback.
FOLLOW = (f"{_MICROBP / 'follow'}{os.sep}", f"{_MICROBP / 'libraries'}{os.sep}")

# These have few rules each, so several share one module of rules.
_FILED_UNDER = {
    "cmath": "math",
    **dict.fromkeys(("_operator", "_functools", "itertools", "collections"), "builtins"),
    **dict.fromkeys(("copy", "_pickle", "threading", "concurrent", "multiprocessing"), "python"),
    **dict.fromkeys(("_contextvars", "tqdm", "pdb", "unittest", "inspect"), "python"),
    **dict.fromkeys(("logging", "warnings", "_warnings", "_py_warnings", "pprint"), "text"),
    **dict.fromkeys(("json", "_hashlib", "_blake2", "matplotlib", "IPython"), "text"),
}


class Origin(enum.Enum):
    USER = "always followed"
    LIBRARY = "followed when it can reach a tracked number"
    OWN = "never followed: microbp takes nodes as they are"


@cache
def origin_of(filename: str) -> Origin:
    if filename.startswith(f"{_MICROBP}{os.sep}"):
        return Origin.OWN
    return Origin.LIBRARY if is_stateless(filename) or _is_installed(filename) else Origin.USER


@cache
def is_stateless(filename: str) -> bool:
    """Whether a file is Python's, or of a library with rules. Their globals hold no user's data."""
    path = Path(filename)
    if path.is_relative_to(_STANDARD):
        top = path.relative_to(_STANDARD).parts[0]
        if top.removesuffix(".py") in sys.stdlib_module_names:
            return True
    package = ""
    while (path := path.parent).name and os.path.isfile(path / "__init__.py"):
        package = path.name
    is_foreign = package and package not in sys.stdlib_module_names
    return filename.startswith("<frozen ") or bool(is_foreign and rule_modules(package))


def _is_installed(filename: str) -> bool:
    """Whether the file lies where this Python installs packages, or an installer recorded it."""
    path = Path(filename)
    return path.is_absolute() and any(
        folder in _site_folders() or path.relative_to(folder).parts[0] in _recorded(folder)
        for folder in path.parents
    )


@cache
def _site_folders() -> frozenset[Path]:
    folders = map(Path, [*site.getsitepackages(), site.getusersitepackages()])
    return frozenset(folder for folder in folders if folder != Path(sys.prefix))  # as on Windows


@cache
def _recorded(folder: Path) -> frozenset[str]:
    """The files and folders that an installer has put directly into this one."""
    records = (PathDistribution(x).read_text("RECORD") or "" for x in folder.glob("*.dist-info"))
    lines = (line for record in records for line in record.splitlines())
    return frozenset(line.partition(",")[0].partition("/")[0] for line in lines)


@cache
def rule_modules(package: str) -> list[str]:
    """The modules of rules for a library. Each is named after it, as `numpy_moves` is."""
    package = _FILED_UNDER.get(package, package)
    return [
        path
        for name, path in all_rule_modules().items()
        if name == package or name.startswith(f"{package}_")
    ]


@cache
def all_rule_modules() -> dict[str, str]:
    """Their import paths, by their short names."""
    return {
        module.name: ".".join(["microbp", *home, module.name])
        for home in (("follow", "rules"), ("libraries",))
        for module in pkgutil.iter_modules([str(_MICROBP.joinpath(*home))])
    }


def is_library_calling() -> bool:
    """Whether a hook was called by a library, whose authors have never heard of nodes."""
    frame = sys._getframe()
    while origin_of(frame.f_code.co_filename) is Origin.OWN and frame.f_back:
        frame = frame.f_back
    return origin_of(frame.f_code.co_filename) is Origin.LIBRARY


def module_of(function: object) -> str:
    """The module that defines any kind of callable, as far as it says."""
    for holder in (function, getattr(function, "__objclass__", None)):
        if isinstance(module := getattr(holder, "__module__", None), str):
            return module
    owner = getattr(function, "__self__", function)
    if isinstance(owner, np.ufunc):
        return "numpy" if getattr(np, owner.__name__, None) is owner else "scipy.special"
    kind = owner if isinstance(owner, type) else type(owner)
    if kind.__module__ == "builtins" and owner is function:
        return kind.__name__  # as for f2py's functions, whose type names no module
    return kind.__module__


def name_of(function: object) -> str:
    """A callable's name, as its user would write it."""
    name = getattr(function, "__qualname__", None) or getattr(function, "__name__", None)
    if type(function).__name__ == "fortran":
        return f"the Fortran {name}"
    parts = [part for part in module_of(function).split(".") if not part.startswith("_")]
    return ".".join([*parts, name or type(function).__name__]).removeprefix("builtins.")
