"""Copy what lies round a script, so that even a library in C finds data, and writes to copies."""

import contextlib
import os
import re
import shutil
from collections import deque
from collections.abc import Callable, Sequence
from pathlib import Path

from microbp.diagnose.script import import_roots

# Files that the script names are always copied. These limits are for the others.
MOST_ENTRIES, MOST_BYTES = 5_000, 200 * 2**20
_QUOTED = re.compile(r"""(?=["']([^"'\n\0]{1,250})["'])""")


def is_clutter(path: Path) -> bool:
    """Whether a file or folder belongs to a tool, and not to anyone's work."""
    tools = path.name in ("__pycache__", "__MACOSX", "node_modules", "site-packages")
    return tools or path.name.startswith(".") or os.path.exists(path / "pyvenv.cfg")


def module_names(source: str) -> list[str]:
    lines = re.findall(r"(?m)(?:^|;)[ \t]*(?:import|from) .*", source)
    return re.findall(r"\w+", " ".join(lines))


def modules_of(roots: Sequence[Path], source: str) -> dict[Path, str]:
    """The files that a script may import, directly or not, with their sources."""
    found: dict[Path, str] = {}
    texts = [source]
    for text in texts:  # the list grows as we go
        for stem in (root / name for root in roots for name in module_names(text)):
            inside = sorted(stem.glob("**/*.py"))[:200] if os.path.isdir(stem) else []
            for file in [stem.with_suffix(".py"), *inside]:
                if os.path.isfile(file) and file not in found and len(found) < 1000:
                    with contextlib.suppress(OSError):
                        found[file] = file.read_text("utf-8", "replace")
                        texts.append(found[file])
    return found


def copy_surroundings(
    folder: Path,
    source: str,
    scratch: Path,
    within: Sequence[Path] | None = None,
    handout: Path | None = None,
) -> Path:
    """Make a stand-in for the absolute path `folder` somewhere under `scratch`, and return it.

    Nothing is taken from outside `within`. The handout's files go beside the script's own.
    """

    def is_inside(path: Path, places: Sequence[Path] | None) -> bool:
        real = Path(os.path.realpath(path))
        return places is None or any(map(real.is_relative_to, places))

    roots = import_roots(folder)
    top = roots[-2]
    home = scratch / folder.relative_to(top)
    home.mkdir(parents=True, exist_ok=True)
    modules = modules_of([*roots, handout] if handout else roots, source)
    quoted = {text for code in [source, *modules.values()] for text in _QUOTED.findall(code)}
    texts = [x.replace("\\\\", "/").replace("\\", "/") for x in quoted if not os.path.isabs(x)]
    paths = [Path(os.path.normpath(folder / x)) for x in texts] + [*modules]
    paths += [x.parent for x in paths]  # and it may be run from a folder above, or look there:
    paths += [root / x for root in roots[2::2] for x in texts if x[0].isalnum() and ".." not in x]
    named = {x for x in paths if x.is_relative_to(top) and os.path.exists(x)}
    names = {x.rpartition("/")[2] for x in [*quoted, *texts]}
    if handout:
        _copy(
            [handout],
            handout if handout.is_dir() else handout.parent,
            home,
            lambda x: x.name in names,
            bool,
        )
    first = [*filter(os.path.isfile, named), folder, *(within or ()), *sorted(named)]
    _copy(
        first, top, scratch, lambda x: x in named or x.name in names, lambda x: is_inside(x, within)
    )
    return home


def _copy(
    first: list[Path],
    top: Path,
    scratch: Path,
    is_wanted: Callable[[Path], bool],
    may_read: Callable[[Path], bool],
) -> None:
    waiting, entries, room, seen = deque(first), MOST_ENTRIES, MOST_BYTES, set()
    while waiting:
        path = waiting.popleft()
        if path in seen or path == scratch or not (path.is_relative_to(top) and may_read(path)):
            continue
        seen.add(path)
        copy = scratch / path.relative_to(top)
        with contextlib.suppress(OSError):  # the script would not be able to read it either
            if path.is_dir():
                copy.mkdir(parents=True, exist_ok=True)
                inside = [p for p in sorted(path.iterdir()) if not is_clutter(p)][:entries]
                entries -= len(inside)
                waiting += inside
            elif path.is_file() and (is_wanted(path) or path.stat().st_size <= room):
                room -= 0 if is_wanted(path) else path.stat().st_size
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, copy)
