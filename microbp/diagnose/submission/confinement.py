"""Keep a script from changing anything outside its scratch folder, and a stranger's from looking.

Linux's kernel enforces that by Landlock and seccomp. Python's audit hooks do so on every system,
for whatever goes through Python. Neither can be undone, so they are for a process of its own.
"""

import ctypes
import os
import platform
import site
import struct
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from microbp.diagnose.submission.shadow import WRITING

PACKAGE = Path(__file__).resolve().parents[2]
_SYSTEM = """/lib /lib64 /usr/lib /usr/lib64 /usr/local/lib /nix/store /usr/share/fonts
/usr/share/zoneinfo /etc/ld.so.cache /etc/localtime /etc/mime.types /dev/urandom /proc/cpuinfo
/proc/meminfo /sys/devices/system/cpu /System/Library /Library/Fonts C:/Windows/Fonts"""

# Landlock's rights over files, as in linux/landlock.h, and the version that brought the later ones.
_WRITE_FILE, _READ_FILE, _READ_FOLDER, _REFER, _TRUNCATE = 1 << 1, 1 << 2, 1 << 3, 1 << 13, 1 << 14
_MAKE_AND_REMOVE = (1 << 13) - (1 << 4)
# Landlock leaves out a file's mode, owner, times and attributes, and most kinds of socket. For each
# machine: its seccomp id, the system calls that change those, and `socket` and `io_uring_setup`.
_CALLS = {
    "x86_64": (0xC000003E, [*range(90, 95), 132, 188, 189, 190, 197, 198, 199, 235, 260, 261, 268, 280, 452], [41, 425]),  # noqa: E501
    "aarch64": (0xC00000B7, [5, 6, 7, 14, 15, 16, 52, 53, 54, 55, 88, 452], [198, 425]),
}  # fmt: skip

# Audit events, with the places of the arguments that are paths to be changed.
_CHANGES = {
    **dict.fromkeys(("os.remove", "os.rmdir", "os.mkdir", "os.truncate", "sqlite3.connect"), (0,)),
    **dict.fromkeys(("os.chmod", "os.chown", "os.utime", "os.chflags", "shutil.rmtree"), (0,)),
    **dict.fromkeys(("os.setxattr", "os.removexattr"), (0,)),
    **dict.fromkeys(("os.rename", "os.link", "os.symlink"), (0, 1)),
}
_PROGRAMS = ("subprocess.", "os.system", "os.exec", "os.spawn", "os.posix_spawn", "os.startfile",
             "os.kill", "_posixsubprocess.", "_winapi.CreateProcess", "webbrowser.")  # fmt: skip
_NETWORK = ("socket.connect", "socket.bind", "socket.send", "socket.get")


def installation() -> list[Path]:
    """Python, its packages and the system's libraries. A project's folder on the path is none."""
    prefixes = [Path(x) for x in (sys.prefix, sys.base_prefix)]
    found = [x / name for x in prefixes for name in ("lib", "Lib", "DLLs", "Library", "pyvenv.cfg")]
    found += [Path(x) for x in sys.path if x and any(Path(x).glob("*.dist-info"))]
    found += map(Path, [os.path.dirname(os.__file__), sys.executable, *site.getsitepackages()])
    return [x.resolve() for x in [*found, PACKAGE, *map(Path, _SYSTEM.split())] if x.exists()]


def by_the_kernel(scratch: Path, readable: Sequence[Path] | None, listable: Sequence[Path]) -> bool:
    """Confine this process and all that it starts, and say whether the kernel could.

    With `readable` given, nothing else can be read, and there is no network.
    """
    if sys.platform != "linux":
        return False
    library = ctypes.CDLL(None, use_errno=True)

    def call(function: Any, *args: int | bytes) -> int:
        result = function(*(ctypes.c_long(x) if isinstance(x, int) else x for x in args))
        if result < 0:
            raise OSError(ctypes.get_errno(), "the kernel would not confine the script")
        return int(result)

    try:
        version = call(library.syscall, 444, 0, 0, 1)  # landlock_create_ruleset
    except OSError:
        return False
    is_closed = readable is not None
    reading = (_READ_FILE | _READ_FOLDER) * is_closed
    files = _WRITE_FILE | _MAKE_AND_REMOVE | _REFER * (version > 1) | _TRUNCATE * (version > 2)
    tcp, signals = 3 * (is_closed and version > 3), (2 + is_closed) * (version > 5)
    ruleset = call(library.syscall, 444, struct.pack("3Q", files | reading, tcp, signals), 24, 0)
    rules = [(x, files | reading) for x in (scratch, Path(os.devnull))]
    rules += [(x, reading) for x in readable or ()] + [(x, _READ_FOLDER) for x in listable]
    for path, rights in rules:
        rights &= files | reading if path.is_dir() else _WRITE_FILE | _READ_FILE | _TRUNCATE
        if rights:
            handle = os.open(path, os.O_PATH)
            call(library.syscall, 445, ruleset, 1, struct.pack("=Qi", rights, handle), 0)
            os.close(handle)
    call(library.prctl, 38, 1, 0, 0, 0)  # PR_SET_NO_NEW_PRIVS
    call(library.syscall, 446, ruleset, 0)  # landlock_restrict_self
    if platform.machine() in _CALLS and struct.calcsize("P") == 8:
        machine, ignored, sockets = _CALLS[platform.machine()]
        load, if_equal, if_above, answer, allow, error = 0x20, 0x15, 0x25, 6, 0x7FFF0000, 0x50000
        code = [(load, 0, 0, 4), (if_equal, 1, 0, machine), (answer, 0, 0, error + 1)]
        code += [(load, 0, 0, 0), (if_above, 0, 1, 2**30 - 1), (answer, 0, 0, error + 1)]
        for number in ignored + sockets * is_closed:  # error 0 is success, with nothing done
            code += [(if_equal, 0, 1, number), (answer, 0, 0, error + (number in sockets))]
        code.append((answer, 0, 0, allow))
        program = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *x) for x in code))
        call(library.prctl, 22, 2, struct.pack("HP", len(code), ctypes.addressof(program)), 0, 0)
    return True


def by_audit_hooks(writable: Path, readable: Sequence[Path] | None, has_kernel: bool) -> None:
    """Another program would have no hooks, so none may start unless the kernel holds it."""

    def require(path: Any, places: Sequence[Path], refusal: str) -> None:
        if not isinstance(path, int) and path not in (os.devnull, ":memory:"):
            real = os.path.realpath(name := os.fsdecode(path or "."))
            if not any(f"{real}{os.sep}".startswith(f"{place}{os.sep}") for place in places):
                raise PermissionError(f"{name} {refusal}")

    def hook(event: str, args: tuple[Any, ...]) -> None:
        if event in ("sys._getframe", "builtins.id", "object.__getattr__"):  # the commonest by far
            return
        if event in _CHANGES or (event == "open" and args[2] & WRITING):
            for k in _CHANGES.get(event, (0,)):
                require(args[k], [writable], "may not be changed during a check")
        elif readable is not None and event in ("open", "os.listdir", "os.scandir"):
            require(args[0], readable, "is outside the submission. See `--with` and `--trust`")
        elif readable is not None and event.startswith(_NETWORK) and event != "socket.gethostname":
            raise PermissionError("a submission gets no network. See `--with` and `--trust`")
        elif not has_kernel and event.startswith(_PROGRAMS):
            raise PermissionError("no other program may be started during a check")

    sys.addaudithook(hook)
