"""Let a script write, rename and delete where it likes, in a shadow of the file system.

A changed file has a twin under one scratch folder, and the script reads the twin from then on. This
keeps scripts running. What protects the real files from code that goes round it is `confinement`.
"""

import builtins
import contextlib
import errno
import functools
import gc
import os
import shutil
import sqlite3
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path, PureWindowsPath
from typing import Any

WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
_thread = threading.local()  # whether it is inside one of the replaced functions
Function = Callable[..., Any]
_PATH_KEYWORDS = ("file", "path", "src", "dst", "database")
_QUESTIONS = (os.path.exists, os.path.isfile, os.path.isdir)  # on Windows they call no `stat`


class Shadow:
    """`known` are the files that stand in, by name, for those on the learner's own machine."""

    def __init__(self, known: Sequence[Path] = ()) -> None:
        self.known: dict[str, list[Path]] = {}
        for file in known:
            self.known.setdefault(file.name, []).append(file)
        self.top: Path | None = None  # the folder of twins, while a script runs
        self.changed = False
        self.gone: set[Path] = set()

    @contextlib.contextmanager
    def installed(self) -> Iterator[None]:
        """Replace the functions wherever they are held: NumPy, for one, keeps its own `open`."""
        ways: dict[Function, list[Function]] = {
            self._open: [builtins.open, os.open],
            self._read: [os.stat, os.lstat, os.access, os.chdir, *_QUESTIONS],
            self._change: [os.truncate, sqlite3.connect],
            self._ignore: [os.chmod, os.utime],
            self._make_folder: [os.mkdir],
            self._remove: [os.remove, os.unlink, os.rmdir, shutil.rmtree],
            self._copy: [os.rename, os.replace, os.link, os.symlink],
            self._list: [os.listdir, os.scandir],
        }
        new = {id(f): self._wrapped(f, way) for way, functions in ways.items() for f in functions}
        holders = gc.get_referrers(*(f for functions in ways.values() for f in functions))
        tables = (x for x in holders if type(x) is dict and "__module__" not in x)
        places = [(table, key, f) for table in tables for key, f in table.items() if id(f) in new]
        try:
            for table, key, f in places:
                table[key] = new[id(f)]
            yield
        finally:
            for table, key, f in places:
                table[key] = f

    @contextlib.contextmanager
    def fresh(self) -> Iterator[Path]:
        """One run, which sees nothing of what an earlier one wrote."""
        with tempfile.TemporaryDirectory(prefix="microbp-", ignore_cleanup_errors=True) as name:
            self.top, self.changed, self.gone = Path(name).resolve(), False, set()
            before, tempfile.tempdir = tempfile.tempdir, str(self.top)
            try:
                yield self.top
            finally:
                self.top, tempfile.tempdir = None, before

    def _wrapped(self, function: Function, way: Function) -> Function:
        @functools.wraps(function)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            if self.top is None or getattr(_thread, "is_inside", False):
                return function(*args, **kwargs)
            args = (*args, *(kwargs.pop(k) for k in _PATH_KEYWORDS if k in kwargs)) or (".",)
            if any(kwargs[k] is not None for k in kwargs if k.endswith("dir_fd")):
                raise PermissionError("a path may not be given by dir_fd during a check")
            _thread.is_inside = True
            try:
                if not isinstance(args[0], str | bytes | os.PathLike):
                    return function(*args, **kwargs)
                return way(function, *args, **kwargs)
            except OSError as error:
                if error.filename:  # and not its twin
                    error.filename = os.fspath(args[0])
                raise
            finally:
                _thread.is_inside = False

        return wrapper

    def _twin(self, path: Any) -> tuple[Path, Path]:
        assert self.top
        real = Path(os.path.realpath(os.fsdecode(path)))
        drive = "".join(filter(str.isalnum, real.drive))
        is_twin = real.is_relative_to(self.top)
        return real, real if is_twin else self.top.joinpath(drive, *real.parts[1:])

    def _layers(self, path: Any) -> list[Any]:
        """Those of a path's twin and itself that the script should see."""
        if not self.changed:
            return [path] * os.path.exists(path)
        real, twin = self._twin(path)
        is_hidden = real == twin or not self.gone.isdisjoint([real, *real.parents])
        return [x for x in [twin, path][: 2 - is_hidden] if os.path.exists(x)]

    def _seen(self, path: Any) -> Any:
        if found := self._layers(path):
            return found[-1] if all(map(os.path.isdir, found)) else found[0]
        if self.gone and os.path.exists(path):
            return self._twin(path)[1]
        parts = PureWindowsPath(os.fsdecode(path)).parts  # which splits at either slash
        for k in range(len(parts)):  # the longest ending that is known
            for file in self.known.get(parts[-1], ()):
                if file.parts[k - len(parts) :] == parts[k:] and file not in self.gone:
                    return file
        return path

    def _writable(self, path: Any, keeps: bool) -> Any:
        found, twin = self._layers(path), self._twin(path)[1]
        if found and not os.path.isfile(found[0]):  # a device; or a folder, which is an error
            return os.devnull if not os.path.isdir(found[0]) else self._folder(twin)
        self._folder(twin.parent)
        if keeps and found and not twin.exists():
            shutil.copyfile(found[0], twin)
        return twin

    def _folder(self, twin: Path) -> Path:
        self.changed = True
        twin.mkdir(parents=True, exist_ok=True)
        return twin

    def _open(self, function: Function, path: Any, *args: Any, **kwargs: Any) -> Any:
        how = args[0] if args else kwargs.get("flags", kwargs.get("mode", "r"))
        if how & WRITING if isinstance(how, int) else set(how) & set("wax+"):
            keeps = not (how & os.O_TRUNC if isinstance(how, int) else "w" in how)
            return function(self._writable(path, keeps), *args, **kwargs)
        return function(self._seen(path), *args, **kwargs)

    def _read(self, function: Function, path: Any, *args: Any, **kwargs: Any) -> Any:
        is_plain = function.__name__ == "lstat" and not self.changed  # as `realpath` calls it
        return function(path if is_plain else self._seen(path), *args, **kwargs)

    def _change(self, function: Function, path: Any, *args: Any, **kwargs: Any) -> Any:
        is_file = path not in (":memory:", "")
        return function(self._writable(path, True) if is_file else path, *args, **kwargs)

    def _ignore(self, function: Function, *args: Any, **kwargs: Any) -> None:
        pass

    def _make_folder(self, function: Function, path: Any, *args: Any, **kwargs: Any) -> None:
        if self._layers(path):
            raise OSError(errno.EEXIST, os.strerror(errno.EEXIST), path)
        self._folder(self._twin(path)[1])

    def _remove(self, function: Function, path: Any, *args: Any, **kwargs: Any) -> None:
        real, twin = self._twin(path)
        if not (self._layers(path) or any(args) or kwargs.get("ignore_errors")):
            raise OSError(errno.ENOENT, os.strerror(errno.ENOENT), path)
        if twin.exists():  # it is moved aside, and goes with the rest
            twin.rename(Path(tempfile.mkdtemp(dir=self.top), "removed"))
        self.changed = True
        self.gone.add(real)

    def _copy(self, function: Function, source: Any, target: Any, *_: Any, **__: Any) -> None:
        """A link is a copy, and a renaming is a copy and a removal."""
        if self._twin(source) == self._twin(target):
            return
        if os.path.isdir(self._seen(source)):
            self._folder(self._twin(target)[1])
            for name in self._list(os.listdir, source):
                self._copy(os.link, Path(source, name), Path(target, name))
        else:
            shutil.copyfile(self._seen(source), self._writable(target, False))
        if function.__name__ in ("rename", "replace"):
            self._remove(function, source)

    def _list(self, function: Function, path: Any) -> Any:
        if not self.changed:
            return function(self._seen(path))
        layers = self._layers(path)[::-1] or [self._seen(path)]
        found = {getattr(x, "name", x): x for layer in layers for x in function(layer)}
        kept = [x for name, x in found.items() if self._layers(os.path.join(path, name))]
        return kept if function.__name__ == "listdir" else _Entries(kept)


class _Entries(contextlib.ExitStack):
    """What `os.scandir` returns: an iterator that can be closed."""

    def __init__(self, entries: list[Any]) -> None:
        super().__init__()
        self._entries = iter(entries)

    def __iter__(self) -> "_Entries":
        return self

    def __next__(self) -> Any:
        return next(self._entries)
