"""A learner's files as one text, so that a single number places a line in any of them."""

import ast
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

SEPARATOR = "\n#\x1e\n"  # a comment line between two files


@dataclass
class Program:
    """The script comes first, and the files that it imports follow as a run finds them."""

    files: dict[str, str]  # each path's source
    args: tuple[str, ...] = ()
    stdin: str = ""

    @property
    def source(self) -> str:
        return SEPARATOR.join(self.files.values())

    def edited(self, source: str) -> "Program":
        return replace(self, files=dict(zip(self.files, source.split(SEPARATOR), strict=True)))

    def parsed(self, path: str, source: str) -> ast.Module:
        """A file's tree, with the line numbers of the whole. A new file is added at the end."""
        source = self.files.get(path, normalised(source))
        tree = ast.parse(source, path)
        self.files[path] = source
        before = list(self.files.values())[: list(self.files).index(path)]
        return ast.increment_lineno(tree, sum(text.count("\n") + 2 for text in before))


def place(files: Mapping[str, str], line: int) -> tuple[str, int]:
    """The file that holds a line of the whole, and the line's number there."""
    *others, last = files
    for path in others:
        if line <= (length := files[path].count("\n") + 2):
            return path, line
        line -= length
    return last, line


def import_roots(folder: Path) -> list[Path]:
    """Where a script's own modules may be: beside it, or in a project's root or its `src`."""
    return [root for above in [folder, *folder.parents][:4] for root in (above, above / "src")]


def normalised(source: str) -> str:
    return re.sub(r"\r\n?", "\n", source.removeprefix("\ufeff")).replace("\x1e", " ")
