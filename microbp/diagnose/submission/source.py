"""Read a script or a notebook as one Python source, and say where each of its lines came from."""

import ast
import codecs
import contextlib
import json
import os
import re
from importlib.util import decode_source
from pathlib import Path
from typing import NamedTuple

from microbp._pickles import picklable

_MAGIC = re.compile(r"\s*([%!?]|[\w, ]+=\s*[%!]|(pip|conda|cd|ls|pwd)\b|[\w.]+\?+\s*$)")
_RUNS_ITS_CODE = r"%(time|prun|capture)\b"


@picklable
class Source(NamedTuple):
    """For a notebook, `cells` has each line's cell and its number there. Both count from 1."""

    text: str = ""
    cells: tuple[tuple[int, int], ...] = ()

    def place(self, line: int) -> str:
        if 0 < line <= len(self.cells):
            return "cell {}, line {}".format(*self.cells[line - 1])
        return f"line {line}"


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
    return _notebook(text) if path.suffix.lower() == ".ipynb" else Source(text)


def _notebook(text: str) -> Source:
    """Its code cells, one after another. Only they are counted."""
    try:
        cells = [
            "".join(c["source"]) for c in json.loads(text)["cells"] if c["cell_type"] == "code"
        ]
    except (ValueError, LookupError, TypeError, RecursionError):
        raise ValueError("It is damaged, or no notebook of format 4. Save it again.") from None
    listed = [_without_magics(re.split(r"\r\n?|\n", cell.rstrip())) for cell in cells]
    places = [(i + 1, j + 1) for i, lines in enumerate(listed) for j in range(len(lines))]
    return Source("".join(f"{line}\n" for lines in listed for line in lines), tuple(places))


def _without_magics(lines: list[str]) -> list[str]:
    """A line is only taken for a magic where Python stumbles on it: `%` may go on a formula."""
    first = next((line.strip() for line in lines if line.strip()), "")
    if first.startswith("%%") and not re.match(f"%{_RUNS_ITS_CODE}", first):
        return [f"# {line}" for line in lines]
    while (i := _first_error(lines)) is not None and _MAGIC.match(lines[i]):
        indent, line = lines[i][: -len(lines[i].lstrip())], lines[i].strip()
        code = re.sub(f"^{_RUNS_ITS_CODE} *", "", line)
        lines[i] = indent + (code if code != line else f"{'pass  ' * bool(indent)}# {line}")
        while line.endswith("\\") and code == line and (i := i + 1) < len(lines):
            line = code = lines[i]
            lines[i] = f"# {line}"
    return lines


def _first_error(lines: list[str]) -> int | None:
    with contextlib.suppress(ValueError, RecursionError, MemoryError):
        try:
            ast.parse("\n".join(lines))
        except SyntaxError as error:
            return min(error.lineno or 1, len(lines)) - 1
    return None
