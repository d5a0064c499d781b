"""`microbp diagnose`: check a script, a class's submissions, or a function in a file."""

import argparse
import contextlib
import difflib
import inspect
import io
import json
import os
import re
import sys
import tempfile
import threading
from collections.abc import Iterator
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType

from microbp._console import printable
from microbp._files import write_whole
from microbp.diagnose import diagnose
from microbp.diagnose.function.conventions import ACTIVATIONS, LOSSES
from microbp.diagnose.function.homework import output_dropped
from microbp.diagnose.function.styles import STYLES
from microbp.diagnose.script import import_roots
from microbp.diagnose.submission import marking, students
from microbp.diagnose.submission.process import SECONDS, Settings, require_handout, time_limit
from microbp.diagnose.submission.report import diagnose_script, require_destination
from microbp.diagnose.submission.scratch import modules_of
from microbp.diagnose.submission.shadow import Shadow
from microbp.diagnose.submission.source import require_script
from microbp.diagnose.wording import describe_exception
from microbp.textbook.inputs import as_count

_MODULE = "_microbp_homework"
_OF_FUNCTIONS = ("style", "activation", "output", "loss", "sizes", "first_label", "seed")
_OF_SCRIPTS = ("report", "csv", "no_mend", "timeout", "workers", "entry", "with", "trust")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.description = (
        "Find where backpropagation goes wrong. A script is run, but cannot change your files. "
        "It gets the words after `--` as its arguments, and what you pipe in as its input. "
        "For a function this imports the file, which runs it, with no sandbox."
    )
    parser.epilog = "Exit status: 0 if the code is right, 1 if not, 2 if it cannot be checked."
    parser.add_argument(
        "target",
        metavar="TARGET",
        help="a script or notebook (homework.py), a class's folder or zip, or a function "
        "(homework.py:backprop)",
    )
    parser.add_argument("--json", action="store_true", help="print the result as JSON")

    add = parser.add_argument_group("for a script or a class").add_argument
    add("-o", "--report", metavar="FILE.html", help="write the code with its lines marked")
    add("--csv", metavar="FILE.csv", help="write a table with a row for each student")
    add("--no-mend", action="store_true", default=None, help="give the line, but not the mend")
    add("--timeout", type=float, metavar="SECONDS", help=f"for each script (default: {SECONDS:g})")
    add("--with", metavar="FOLDER", help="the handout: data and modules that a script needs")

    add = parser.add_argument_group("for a class").add_argument
    add("--entry", metavar="main.py", help="the file to run (default: each that nothing imports)")
    add("--workers", type=int, metavar="N", help="students at once (default: one a core, up to 8)")
    lifts = "give the scripts the network, your environment variables and your files to read"
    add("--trust", action="store_true", default=None, help=lifts)

    add = parser.add_argument_group("for a function").add_argument
    signatures = "; ".join(f"{style.name} {style.signature}" for style in STYLES.values())
    add("--style", choices=STYLES, help=f"its shape (default: thetas): {signatures}")
    add("--activation", choices=ACTIVATIONS, help="the hidden units")
    add("--output", choices=LOSSES, help="the output layer")
    add("--loss", choices=("cross_entropy", "deviance", "squared"), help="the cost")
    add("--sizes", type=_sizes, metavar="3,4,2", help="for code that is fixed to one network")
    add("--first-label", type=int, choices=(0, 1), help="the number of the first class in y")
    add("--seed", type=int, help="picks the probes (default: 0)")


def run(arguments: argparse.Namespace) -> int:
    # The colon of a drive, as in C:\work\hw.py, is not the one before a function's name.
    named = re.fullmatch(r"(?![A-Za-z]:[^:]*$)(.+):([^\\/]+)", arguments.target)
    if os.path.exists(arguments.target):
        named = None
    for option in _OF_SCRIPTS if named else _OF_FUNCTIONS:
        if getattr(arguments, option) is not None:
            kind = "a script or a folder" if named else "a function, as in homework.py:backprop"
            raise ValueError(f"--{option.replace('_', '-')} is for {kind}.")
    if named and arguments.passed_on:
        raise ValueError("the words after `--` are for a script.")
    return _function(named[1], named[2], arguments) if named else _scripts(arguments)


def _scripts(arguments: argparse.Namespace) -> int:
    is_class = os.path.isdir(arguments.target) or arguments.target.lower().endswith(".zip")
    target = (
        Path(arguments.target)
        if os.path.isdir(arguments.target)
        else require_script(arguments.target)
    )
    seconds = time_limit(SECONDS if arguments.timeout is None else arguments.timeout)
    workers = min(os.cpu_count() or 2, 8) if arguments.workers is None else arguments.workers
    workers, handout = as_count("--workers", workers, 1), require_handout(vars(arguments)["with"])
    scripts = [x for x in students.files_in(target) if students.is_script(x)]
    for destination, endings in ((arguments.report, (".html", ".htm")), (arguments.csv, (".csv",))):
        if destination is not None:  # before the work, so that none of it is lost
            require_destination(destination, scripts, endings)
    if arguments.entry and not is_class:
        raise ValueError("--entry is for a class's folder or zip.")
    stdin = _piped() if is_class or _reads_input(target) else ""
    settings = Settings(not arguments.no_mend, seconds, arguments.passed_on, stdin, handout)

    if is_class:
        marks, note = _marked(target, settings, arguments, workers)
    else:
        marks = [marking.Mark(target.stem, diagnose_script(target, target.name, settings))]
    first = marks[0].report
    if arguments.csv:
        write_whole(arguments.csv, marking.as_table(marks))
    if arguments.report and is_class:
        write_whole(arguments.report, marking.as_page(target.resolve().name, marks, note))
    elif arguments.report:
        first.save(arguments.report)
    if arguments.json:
        print(json.dumps([x.to_dict() for x in marks] if is_class else first.to_dict(), indent=2))
    else:
        print(printable(marking.summary(marks, note)) if is_class else first)
    return 0 if all(x.report for x in marks) else 2 if all(x.report.error for x in marks) else 1


def _marked(
    target: Path, settings: Settings, arguments: argparse.Namespace, workers: int
) -> tuple[list[marking.Mark], str]:
    ignored = [Path(x).resolve() for x in (settings.handout, arguments.csv, arguments.report) if x]
    with tempfile.TemporaryDirectory(prefix="microbp-", ignore_cleanup_errors=True) as name:
        if not target.is_dir():
            students.unpack(target, Path(name))
        folder = (target if target.is_dir() else Path(name)).resolve()
        found, others = students.students_in(folder, ignored)
        if not found:
            raise ValueError(f"{target} holds no script (.py) and no notebook (.ipynb).")
        marks = marking.mark_all(found, settings, arguments.entry, bool(arguments.trust), workers)
    return marks, marking.left_out(others)


def _reads_input(script: Path) -> bool:
    """Input is left alone otherwise, since a shell's loop over scripts may be reading it."""
    source = script.read_text("utf-8", "replace").replace("\0", "")
    modules = modules_of(import_roots(script.resolve().parent), source)
    return bool(re.search(r"input\b|stdin", "".join([source, *modules.values()])))


def _piped() -> str:
    """Up to 1 MB of standard input. A pipe that stays open is given three seconds."""
    chunks: list[bytes] = []

    def read() -> None:
        with contextlib.suppress(OSError, ValueError, AttributeError):  # it is closed, or no file
            while sum(map(len, chunks)) < 2**20 and (chunk := os.read(sys.stdin.fileno(), 2**16)):
                chunks.append(chunk)

    if sys.stdin and not sys.stdin.isatty():
        (reader := threading.Thread(target=read, daemon=True)).start()
        reader.join(3)
    return b"".join(chunks).decode("utf-8-sig", "replace").replace("\r\n", "\n")


def _function(file: str, name: str, arguments: argparse.Namespace) -> int:
    options = {
        key: value for key in _OF_FUNCTIONS if (value := getattr(arguments, key)) is not None
    }
    path, shadow = require_script(file), Shadow()
    with output_dropped(), shadow.installed(), shadow.fresh(), _imported(path) as module:
        function = getattr(module, name, None)
        if not callable(function):
            raise ValueError(f"{file} has no function {name!r}.{_suggestion(module, name)}")
        report = diagnose(function, **options)
    print(json.dumps(report.to_dict(), indent=2) if arguments.json else report)
    return 0 if report.ok else 1


def _sizes(text: str) -> list[int]:
    try:
        return [int(size) for size in text.replace("-", ",").split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(f"write the sizes as in 3,4,2, not {text!r}") from None


@contextlib.contextmanager
def _imported(path: Path) -> Iterator[ModuleType]:
    """Import the file as if from its own folder, so that it finds the modules beside it."""
    loader = _Loader(_MODULE, str(path))
    module = ModuleType(_MODULE)
    module.__file__ = str(path)
    before = sys.path, sys.argv, sys.stdin
    sys.stdin = io.StringIO()  # its prompts are not shown, so it must not wait for an answer
    sys.path, sys.argv = [str(path.resolve().parent), *sys.path], [str(path)]
    sys.modules[_MODULE] = module
    try:
        try:
            loader.exec_module(module)
        except (Exception, SystemExit) as error:
            raise ImportError(
                f"{path} could not be imported. It raised {describe_exception(error)}"
            ) from None
        yield module
    finally:
        sys.path, sys.argv, sys.stdin = before
        del sys.modules[_MODULE]


class _Loader(SourceFileLoader):
    def path_stats(self, path: str) -> dict[str, float]:
        # Cached bytecode would miss an edit of the same length within the same second.
        raise OSError


def _suggestion(module: ModuleType, name: str) -> str:
    functions = inspect.getmembers(module, inspect.isfunction)
    names = [own for own, function in functions if function.__module__ == _MODULE]
    if close := difflib.get_close_matches(name, names):
        return f" Did you mean {close[0]!r}?"
    return f" It defines {', '.join(names)}." if names else ""
