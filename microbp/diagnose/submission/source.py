"""Read a script or a notebook as one Python source, and say where each of its lines came from."""

import codecs
import os
import re
from importlib.util import decode_source
from pathlib import Path
from typing import NamedTuple

from microbp._pickles import picklable
from microbp.diagnose.submission import notebook


@picklable
class Source(NamedTuple):
    """`cells` has each line's cell and its number there, from 1. An exported notebook is cell 0."""

    text: str = ""
    cells: tuple[tuple[int, int], ...] = ()

    def origin(self, line: int) -> tuple[int, int]:
        return self.cells[line - 1] if 0 < line <= len(self.cells) else (0, line)

    def place(self, line: int) -> str:
        cell, line = self.origin(line)
        return f"cell {cell}, line {line}" if cell else f"line {line}"


def require_script(given: str | os.PathLike[str]) -> Path:
    name, path = os.fspath(given), Path(given)
    if os.path.isdir(path):
        raise IsADirectoryError(f"{name} is a folder. The command `microbp diagnose` takes one.")
    if os.path.exists(path):
        return path
    if os.name != "nt" and re.match(r"[A-Za-z]:|.*\\", name):
        advice = "That is a Windows path, and this is not Windows."
    else:
        advice = "Name a script or a notebook. The command also takes a folder, or a function "
        advice += "as in homework.py:backprop."
    raise FileNotFoundError(f"{name[:300]}: No such file. {advice}")


def read_source(path: Path) -> Source:
    """Raises a ValueError that names the cause if the file holds no Python."""
    data = path.read_bytes()
    try:
        if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):  # as PowerShell saves it
            text = data.decode("utf-16").replace("\r\n", "\n")
        elif b"\0" in data:
            raise ValueError("It is not a text file. Give a script (.py) or a notebook (.ipynb).")
        else:
            text = decode_source(re.sub(b"\r\n?", b"\n", data))
    except (SyntaxError, UnicodeError, LookupError) as error:
        raise ValueError(f"Its encoding cannot be read ({error}). Save it as UTF-8.") from None
    if path.suffix.lower() == ".ipynb":
        cells = [*enumerate(notebook.code_cells(text), 1)]
    elif lines := notebook.exported(text):
        cells = [(0, lines)]
    else:
        return Source(text)
    text = "".join(f"{line}\n" for _, lines in cells for _, line in lines)
    return Source(text, tuple((cell, n) for cell, lines in cells for n, _ in lines))
