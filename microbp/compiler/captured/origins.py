"""Tell the user's code, which is read for what it captures, from that of libraries."""

import os
import sys
from collections.abc import Mapping
from functools import lru_cache
from types import FunctionType, ModuleType
from typing import Any

# Their modules hold no settings of the user's, even where they are followed.
_KNOWN = frozenset(["microbp", "numpy", "scipy", "pandas", "statsmodels", "sklearn", "patsy",
                    "xarray", "matplotlib", "tqdm", "dask", "distributed", "pytest", "_pytest",
                    "IPython", "hypothesis", "sympy", "mpmath"])  # fmt: skip
_STANDARD = os.path.dirname(os.__file__) + os.sep


def namespace_of(thing: Any) -> Mapping[str, Any]:
    """The globals of the module in which a function, class or module was written."""
    if isinstance(thing, FunctionType):
        return thing.__globals__
    if isinstance(thing, ModuleType):
        return vars(thing)
    name = getattr(thing, "__module__", None)
    if name == "builtins" and getattr(thing, "__flags__", 0) & 1 << 9:  # a class made by `exec`
        return {}
    return getattr(sys.modules.get(str(name)), "__dict__", {"__name__": name})


def package_of(thing: Any) -> str:
    return str(namespace_of(thing).get("__name__")).partition(".")[0]


def origin_of(thing: Any) -> str:
    """One of "known" (such as NumPy and the standard library), "installed" and "own"."""
    return _origin(package_of(thing), str(namespace_of(thing).get("__file__")))


@lru_cache(maxsize=1024)
def _origin(package: str, file: str) -> str:
    if package in _KNOWN or package in sys.builtin_module_names:
        return "known"
    if package != "__main__" and ("site-packages" in file or "dist-packages" in file):
        return "installed"
    is_standard = package in sys.stdlib_module_names and (
        file.startswith(_STANDARD) or file == "None" or file.endswith((".so", ".pyd"))
    )
    return "known" if is_standard else "own"
