"""The rules for SciPy. Each part is loaded when followed code first calls that part of SciPy."""

import importlib
from types import ModuleType

_PARTS = {
    **{vendored: ["namespace"] for vendored in ("_lib", "_external")},
    "special": ["special"],
    "stats": ["special", "stats", "limit_cases", "gaussians"],
    "linalg": ["linalg"],
    "spatial": ["distance", "choices", "rotation"],
    "interpolate": ["interpolate"],
    "signal": ["signal", "transfer_functions"],
    "ndimage": ["ndimage"],
    "fft": ["fft"],
    "sparse": ["sparse", "sparse.krylov"],
    "integrate": ["solvers.odes", "solvers.quadrature"],
    "optimize": ["solvers.roots", "solvers.minima", "choices"],
}


def rules_for(module_name: str) -> list[ModuleType]:
    parts = _PARTS.get([*module_name.split("."), ""][1], [])
    return [importlib.import_module(f"{__name__}.{part}") for part in parts]
