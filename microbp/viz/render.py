"""Lay out DOT with the system's Graphviz, or else with the copy inside pygraphviz."""

import shutil
from importlib.util import find_spec

HOW_TO_INSTALL = (
    "install it with your system's package manager (such as `apt install graphviz` or "
    "`brew install graphviz`), or by pip alone with `pip install 'pygraphviz>=2.0.4'`, "
    "which is microbp's `render` extra"
)


def can_render() -> bool:
    """Whether there is a Graphviz to render with."""
    return bool(shutil.which("dot") or find_spec("pygraphviz"))


def render(source: str, kind: str) -> bytes:
    """Turn DOT into the bytes of an "svg", "png" or "pdf" file."""
    if not can_render():
        raise ImportError(
            f"drawing a graph as .{kind} needs Graphviz, and its program `dot` is not on the "
            f"PATH: {HOW_TO_INSTALL}. Saving as .dot works without it"
        )
    if shutil.which("dot"):
        import graphviz

        try:
            return bytes(graphviz.pipe("dot", kind, source.encode(), quiet=True))
        except graphviz.CalledProcessError as error:
            complaint = error.stderr.decode(errors="replace").strip()
            raise OSError(f"Graphviz's dot could not make a .{kind}: {complaint}") from None
    import pygraphviz

    return bytes(pygraphviz.AGraph(string=source).draw(format=kind, prog="dot"))
