"""Write the lists in rules.md. Run `python docs/make_rules.py` after adding a rule."""

import importlib
import platform
import re
import textwrap
from pathlib import Path

import numpy as np
import scipy

from microbp._files import write_whole
from microbp.arrays import dispatch
from microbp.arrays.numpy.queries import NoGradient
from microbp.follow import registry

PAGE = Path(__file__).with_name("rules.md")
FOLLOWED = Path(__file__).parents[1] / "tests" / "arrays" / "followed.txt"
POLYNOMIALS = ("polynomial", "chebyshev", "legendre", "hermite", "hermite_e", "laguerre")
MODULES = {
    "NumPy": [
        *("numpy", "numpy.linalg", "numpy.fft", "numpy.emath", "numpy.lib.stride_tricks"),
        *("numpy.polynomial", *(f"numpy.polynomial.{name}" for name in POLYNOMIALS)),
    ],
    "Python": ["math", "cmath", "statistics"],
    "SciPy": [
        f"scipy.{name}"
        for name in (
            *("special", "stats", "linalg", "spatial.distance", "interpolate", "signal"),
            *("ndimage", "fft", "sparse.linalg", "integrate", "optimize"),
        )
    ],
}
ANYWHERE, INSIDE = "Rule, for any node", "Rule, inside a transform"
BY_SOURCE, CONSTANT = "Followed, and tested", "No gradient"
MARK = "<!-- The rest is written by docs/make_rules.py. -->\n"


def versions():
    given = platform.python_version(), np.__version__, scipy.__version__
    python, numpy, other = (".".join(version.split(".")[:2]) for version in given)
    return f"The names below are those of Python {python}, NumPy {numpy} and SciPy {other}."


def way_of(function, name, followed):
    if isinstance(function, type) and issubclass(function, np.generic):
        return None  # which scalar types there are depends on the platform
    if dispatch.has_rule(function):
        return CONSTANT if _gives_no_gradient(function) else ANYWHERE
    if (rule := registry.find(function)) is not None:
        return INSIDE if rule.has_gradient else CONSTANT
    return BY_SOURCE if name in followed else None


def _gives_no_gradient(function):
    if isinstance(function, np.ufunc):
        results = {types.partition("->")[2] for types in function.types}
        return not any(set(result) & set("dD") for result in results)
    return isinstance(dispatch.FUNCTIONS[function], NoGradient)


def listed():
    """For each module, its names under each way."""
    text = FOLLOWED.read_text(encoding="utf-8").replace("P.", "np.polynomial.polynomial.")
    text = re.sub(r"\bfft\.", "np.fft.", text)
    followed = {f"numpy.{name}" for name in re.findall(r"\bnp\.([\w.]+)", text)}
    found = {}
    for path in (path for paths in MODULES.values() for path in paths):
        module = np.emath if path == "numpy.emath" else importlib.import_module(path)
        ways = found[path] = {way: [] for way in (ANYWHERE, INSIDE, BY_SOURCE, CONSTANT)}
        for name in sorted(
            set(getattr(module, "__all__", dir(module))), key=lambda x: (x.lower(), x)
        ):
            function = getattr(module, name, None)
            is_public = callable(function) and not name.startswith("_")
            if is_public and (way := way_of(function, f"{path}.{name}", followed)):
                ways[way].append(name)
    return found


def page():
    introduction = PAGE.read_text(encoding="utf-8").partition(MARK)[0]
    lines, found = [introduction + MARK, versions(), ""], listed()
    for library, paths in MODULES.items():
        lines += [f"## {library}", ""]
        for path in paths:
            if any(found[path].values()):
                lines += [f"### `{path}`", ""]
            for way, names in found[path].items():
                if names:
                    words = " ".join(f"`{name}`" for name in names)
                    lines += [textwrap.fill(f"**{way}:** {words}", 100), ""]
    return "\n".join(lines)


if __name__ == "__main__":
    write_whole(PAGE, page())
