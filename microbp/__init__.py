"""Reverse-mode automatic differentiation that reproduces textbook backpropagation."""

from importlib import import_module

__version__ = "1.0.0"

_LOADED_ON_USE = {
    "compile": "compiler",
    "Network": "textbook",
    "backprop": "networks",
    "fit": "networks",
    "check": "verify.check",
    "gradcheck": "verify.gradcheck",
    "find_nan": "verify.find_nan",
    "diagnose": "verify.diagnose",
    "draw": "viz",
    "draw_network": "viz",
    "explain": "viz",
}


def __getattr__(name: str) -> object:
    if name not in _LOADED_ON_USE:
        raise AttributeError(f"module 'microbp' has no attribute {name!r}")
    return getattr(import_module(f"microbp.{_LOADED_ON_USE[name]}"), name)
