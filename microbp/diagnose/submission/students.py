"""Sort what a class has handed in by student: a folder or a zip, as Canvas or Moodle gives it."""

import ast
import contextlib
import os
import re
import shutil
import warnings
import zipfile
import zlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from microbp.diagnose.submission.scratch import is_clutter, module_names
from microbp.diagnose.submission.source import read_source

MOST_BYTES, MOST_FILES, DEEPEST = 2**30, 50_000, 3  # of a zip, unpacked; and of zips within zips
_CANVAS = re.compile(
    r"(?P<name>[^_]+)_(?:(?i:late)_)?(?P<id>\d+)_(?:\d+_|(?=text|link))(?P<file>.+)"
)
_MOODLE = re.compile(r"(?P<name>.+)_(?P<id>\d+)_assignsubmission_[a-z]+_?(?P<file>.*)")


@dataclass
class Student:
    name: str
    parts: dict[str, Path] = field(default_factory=dict)  # by the names that the student gave them
    beside: list[Path] = field(default_factory=list)  # the modules and data of a loose script


def is_script(path: Path) -> bool:
    return path.suffix.lower() in (".py", ".ipynb")


def files_in(path: Path) -> list[Path]:
    """The work at or below a path. A link is none: it may lead to anything of the teacher's."""
    found = [path]
    for place, below, files in os.walk(path):
        below[:] = [name for name in below if not is_clutter(Path(place, name))]
        found += [Path(place, name) for name in files]
    return sorted(x for x in found if x.is_file() and not (x.is_symlink() or is_clutter(x)))


def students_in(folder: Path, ignored: Sequence[Path]) -> tuple[list[Student], list[Path]]:
    """The students, by name, and the loose files that are nobody's submission."""
    entries = [x for x in sorted(folder.iterdir()) if not is_clutter(x)]
    entries = [x for x in entries if x.resolve() not in ignored]
    named: dict[tuple[str, str], Student] = {}
    students, loose = [], []
    for path in entries:
        if match := _MOODLE.fullmatch(path.name) or _CANVAS.fullmatch(path.name):
            student = named.setdefault((match["name"], match["id"]), Student(match["name"]))
            again = re.sub(r"-\d+(\.\w+)$", r"\1", match["file"])  # Canvas numbers a second upload
            student.parts[match["file"] if again in student.parts else again] = path
        elif path.is_dir() or path.suffix.lower() == ".zip":
            name = path.name if path.is_dir() else path.stem
            students.append(Student(name, {"" if path.is_dir() else path.name: path}))
        else:
            loose.append(path)
    if len(entries) == 1 and students and entries[0].is_dir():  # it may only wrap the class
        inside = students_in(entries[0], ignored)
        is_class = sum(any(map(_has_work, x.parts.values())) for x in inside[0]) > 1
        if is_class or any(
            _MOODLE.match(x.name) or _CANVAS.match(x.name) for x in entries[0].iterdir()
        ):
            return inside
    alone = _loose_scripts(
        loose, [p for x in students if not _has_work(p := min(x.parts.values()))]
    )
    students = [x for x in students if all(min(x.parts.values()) not in y.beside for y in alone)]
    counts = Counter(name for name, _ in named)
    for (name, number), student in named.items():
        student.name += f" ({number})" * (counts[name] > 1)
    others = [x for x in loose if not any(x in y.parts.values() for y in alone)]
    return sorted([*named.values(), *students, *alone], key=lambda x: x.name.casefold()), others


def _has_work(path: Path) -> bool:
    return any(is_script(x) or x.suffix.lower() == ".zip" for x in files_in(path))


def _loose_scripts(files: list[Path], folders: list[Path]) -> list[Student]:
    """Each is a student's, unless it is a module that another imports. It gets what it names."""
    sources = {path: _source(path) for path in files if is_script(path)}
    imported = {name for text in sources.values() for name in module_names(text)}
    helpers = [x for x in sources if x.stem in imported and not _acts(sources[x], False)]
    data, found = [x for x in [*files, *folders] if x not in sources], []
    for path in (x for x in sources if x not in helpers):
        own = [path]
        for file in own:  # the list grows as we go
            own += [x for x in helpers if x.stem in module_names(sources[file]) and x not in own]
        text = "".join(sources[x] for x in own)
        own += [x for x in data if re.search(rf"""["'/]{re.escape(x.name)}["'/]""", text)]
        found.append(Student(path.stem, {path.name: path}, own))
    return found


def programs_in(files: Sequence[Path]) -> list[list[Path]]:
    """The scripts to run: first those that nothing imports, and failing them, the others."""
    sources = {path: _source(path) for path in files if is_script(path)}
    imported = {n for x, text in sources.items() for n in module_names(text) if n != x.stem}
    tiers = defaultdict(list)
    for path in sorted(sources, key=lambda x: (len(x.parts), x)):
        is_module = path.stem in imported and path.suffix.lower() == ".py"
        tiers[not _acts(sources[path], True), is_module].append(path)
    return [tiers[key] for key in sorted(tiers) if not key[0] or key == min(tiers)]


def _source(path: Path) -> str:
    try:
        return "?" if path.is_symlink() else read_source(path).text
    except (ValueError, OSError):
        return "?"  # no Python either, so that it is run, and the cause reported


def _acts(source: str, as_main: bool) -> bool:
    """Whether running a file does more than define things."""
    try:
        with warnings.catch_warnings(action="ignore"):
            body = ast.parse(source).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return as_main
    defining = ast.FunctionDef | ast.ClassDef | ast.Import | ast.ImportFrom
    acting = ast.For | ast.While | ast.Call if as_main else ast.For | ast.While
    parts = [x for x in body if not isinstance(x, defining) and (as_main or type(x) is not ast.If)]
    return any(isinstance(y, acting) for x in parts for y in ast.walk(x))


def gather(student: Student, folder: Path) -> None:
    """Put a student's files into a folder under their own names, with every zip unpacked."""
    for name, part in student.parts.items():
        for file in [] if part.is_symlink() else files_in(part):
            (copy := folder / name / file.relative_to(part)).parent.mkdir(
                parents=True, exist_ok=True
            )
            shutil.copyfile(file, copy)
    room, done = MOST_BYTES, set()
    for _ in range(DEEPEST):
        for path in [x for x in files_in(folder) if x.suffix.lower() == ".zip" and x not in done]:
            room -= unpack(path, path.parent, room)
            done.add(path)


def unpack(path: Path, folder: Path, room: int = MOST_BYTES) -> int:
    """Return the size. `extract` keeps inside the folder, and reads no more than is stated."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
            if (size := sum(x.file_size for x in members)) > room or len(members) > MOST_FILES:
                limits = f"{MOST_BYTES >> 30} GB or {MOST_FILES:,} files"
                raise ValueError(f"{path.name} holds more than {limits}, so it is not unpacked.")
            for member in members:
                with contextlib.suppress(UnicodeError):  # macOS writes UTF-8, and does not say so
                    member.filename = member.filename.encode("cp437").decode()
                member.filename = member.filename.replace("\\", "/")
                if not member.is_dir():
                    archive.extract(member, folder)
            return size
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError) as error:
        why = "it has a password" if "password" in str(error) else error
        raise ValueError(f"{path.name} cannot be unpacked: {why}.") from None
