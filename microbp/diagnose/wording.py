"""Numbers, lists, paragraphs and exceptions, as both kinds of report put them."""

import os
import sysconfig
import textwrap
import traceback
from collections.abc import Sequence
from pathlib import Path

import numpy as np

_LIBRARIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
_PACKAGE = f"{Path(__file__).parents[1]}{os.sep}"


def number(x: float, beside: float | None = None) -> str:
    """Three digits, or as many as it takes to tell `x` from the number it stands `beside`."""
    x = 0.0 if abs(x) < 1e-14 else x
    digits = 3
    while beside is not None and digits < 15 and f"{x:.{digits}g}" == f"{beside:.{digits}g}":
        digits += 1
    return f"{x:.{digits}g}".replace("-", "−", int(x < 0))


def listing(items: Sequence[object]) -> str:
    """'a', 'a and b', 'a, b and c'."""
    words = [str(item) for item in items]
    return " and ".join([", ".join(words[:-1]), words[-1]] if len(words) > 1 else words)


def quoted(names: Sequence[str], most: int = 8) -> str:
    """A listing of names as code, with a count in place of those past the `most`."""
    more = [f"{len(names) - most + 1} more"] if len(names) > most else []
    return listing([f"`{name}`" for name in names[: most - len(more)]] + more)


def entry(name: str, shape: tuple[int, ...] | None, k: int) -> str:
    """The k-th entry of an array, as its owner would write it if the shape is known."""
    if shape is None:
        return f"an entry of `{name}`"
    return f"`{name}{[*map(int, np.unravel_index(k, shape))] or ''}`"


def wrap(text: str, label: str = "") -> list[str]:
    indent = " " * len(label)
    return textwrap.wrap(
        text, 100, initial_indent=label, subsequent_indent=indent, break_on_hyphens=False
    )


def describe_exception(error: BaseException) -> str:
    """The exception, and the last line of the user's own code that it passed through."""
    text = f"{type(error).__name__}: {str(error).strip()}".removesuffix(": ")
    frames = traceback.extract_tb(error.__traceback__)
    outside = [f for f in frames if not f.filename.startswith((_PACKAGE, "<frozen"))]
    if not outside:
        return text
    frame = ([f for f in outside if not f.filename.startswith(_LIBRARIES)] or outside)[-1]
    place = f"  at line {frame.lineno} of {Path(frame.filename).name}, in {frame.name}"
    return f"{text}\n{place}" + (f":\n    {frame.line}" if frame.line else "")
