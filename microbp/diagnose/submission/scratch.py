"""Copy what lies beside a script, so that it finds its data and writes to copies only."""

import contextlib
import os
import re
import shutil
from collections import deque
from pathlib import Path

from microbp.diagnose.script import import_roots

# Files that the script names are always copied. These limits are for the others.
MOST_ENTRIES, MOST_BYTES = 5_000, 200 * 2**20
_LEVELS_UP = 3  # that `..` can go, and still be in the copy
_QUOTED = re.compile(r"""(?=["']([^"'\n\0]{1,250})["'])""")


def is_clutter(path: Path) -> bool:
    """Whether a file or folder belongs to a tool, and not to anyone's work."""
    tools = path.name in ("__pycache__", "__MACOSX", "node_modules", "site-packages")
    return tools or path.name.startswith(".") or os.path.exists(path / "pyvenv.cfg")


def _imported(folder: Path, source: str) -> tuple[list[Path], list[str]]:
    """The files that a script may import, directly or not, and their sources after its own."""
    modules, texts = [], [source]
    for text in texts:  # the list grows as we go
        names = re.findall(r"\w+", " ".join(re.findall(r"(?m)^\s*(?:import|from) .*", text)))
        for stem in (root / name for root in import_roots(folder) for name in names):
            inside = sorted(stem.glob("**/*.py"))[:200] if os.path.isdir(stem) else []
            for file in [stem.with_suffix(".py"), *inside]:
                if os.path.isfile(file) and file not in modules and len(modules) < 1000:
                    modules.append(file)
                    texts.append(file.read_text("utf-8", "replace"))
    return modules, texts


def copy_surroundings(folder: Path, source: str, scratch: Path) -> Path:
    """Make a stand-in for the absolute path `folder` somewhere under `scratch`, and return it."""
    top = [folder, *folder.parents][: _LEVELS_UP + 1][-1]
    home = scratch / folder.relative_to(top)
    home.mkdir(parents=True, exist_ok=True)
    modules, texts = _imported(folder, source)  # one of them may be what names the data
    quoted = {text for code in texts for text in _QUOTED.findall(code)}
    paths = [Path(os.path.normpath(folder / text)) for text in quoted if not os.path.isabs(text)]
    paths += modules
    named = {path for path in paths if path.is_relative_to(top) and os.path.exists(path)}
    named |= {p.parent for p in paths if p.parent.is_relative_to(top) and os.path.isdir(p.parent)}

    waiting = deque([*filter(os.path.isfile, named), folder, *sorted(named)])
    entries, room, seen = MOST_ENTRIES, MOST_BYTES, set()
    while waiting:
        if (path := waiting.popleft()) in seen or path == scratch:
            continue
        seen.add(path)
        copy = scratch / path.relative_to(top)
        with contextlib.suppress(OSError):  # the script would not be able to read it either
            if path.is_dir():
                copy.mkdir(parents=True, exist_ok=True)
                inside = [p for p in sorted(path.iterdir()) if not is_clutter(p)][:entries]
                entries -= len(inside)
                waiting += inside
            elif path.is_file():
                size, wanted = path.stat().st_size, path in named or path.name in quoted
                if wanted or size <= room:
                    room -= 0 if wanted else size
                    copy.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(path, copy)
    return home
