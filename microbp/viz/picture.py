"""What `draw` and `draw_network` return: pictures that save themselves and show in a notebook."""

import os
from collections.abc import Collection
from pathlib import Path

from microbp._files import refuse_folder, write_whole
from microbp._pickles import picklable
from microbp.viz.render import HOW_TO_INSTALL, can_render, render

_PNG = 'dpi=144 size="80,80"'  # sharp on a slide; a graph over 80 inches is scaled down


def kind_of(path: str | os.PathLike[str], kinds: Collection[str], advice: str = "") -> str:
    """Return the ending of a file's name, which must be one of `kinds`."""
    refuse_folder(path)
    kind = Path(path).suffix.lower().removeprefix(".")
    if kind not in kinds:
        *others, last = (f".{kind}" for kind in kinds)
        choice = f"{', '.join(others)} or {last}" if others else last
        raise ValueError(f"cannot save {os.fspath(path)!r}: the name must end in {choice}{advice}")
    return kind


@picklable
class GraphPicture:
    """A drawing of a graph, made by `draw`.

    Attributes:
        source: The drawing in Graphviz's DOT language.
    """

    def __init__(self, source: str) -> None:
        self.source = source

    @property
    def svg(self) -> str:
        """The drawing as SVG. This needs Graphviz."""
        return render(self.source, "svg").decode()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a .svg, .png, .pdf or .dot file. All but .dot need Graphviz."""
        kind = kind_of(path, ("svg", "png", "pdf", "dot"))
        if kind == "dot":
            write_whole(path, self.source)
        elif kind == "png":
            sharp = self.source.replace("{", f"{{ {_PNG}", 1)
            write_whole(path, render(sharp, kind))
        else:
            write_whole(path, render(self.source, kind))

    def _repr_svg_(self) -> str | None:
        return self.svg if can_render() else None

    def __repr__(self) -> str:
        if can_render():
            return "<picture of a graph: save it as .svg, .png, .pdf or .dot>"
        return f"<picture of a graph: save it as .dot. To see it needs Graphviz: {HOW_TO_INSTALL}>"


@picklable
class NetworkPicture:
    """A diagram of a network, made by `draw_network`.

    Attributes:
        svg: The diagram as SVG.
    """

    def __init__(self, svg: str) -> None:
        self.svg = svg

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a .svg file."""
        kind_of(path, ("svg",), ". A program such as rsvg-convert turns that into PNG or PDF")
        write_whole(path, self.svg)

    def _repr_svg_(self) -> str:
        return self.svg

    def __repr__(self) -> str:
        return "<picture of a network: save it as .svg>"
