"""`microbp diagnose`: check a script, a folder of submissions, or a function in a file."""

import argparse
import contextlib
import difflib
import inspect
import io
import json
import os
import re
import sys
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
from microbp.diagnose.submission import folder, page
from microbp.diagnose.submission.process import SECONDS, time_limit
from microbp.diagnose.submission.report import require_destination
from microbp.diagnose.submission.source import require_script
from microbp.diagnose.wording import describe_exception
from microbp.textbook.inputs import as_count

_MODULE = "_microbp_homework"
_OF_FUNCTIONS = ("style", "activation", "output", "loss", "sizes", "first_label", "seed")
_OF_SCRIPTS = ("report", "csv", "no_mend", "timeout", "workers")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.description = (
        "Find where your own backpropagation goes wrong. This runs the script, or for a function "
        "imports the file, which runs it. It is no sandbox: diagnose only code that you would run "
        "yourself."
    )
    parser.epilog = "Exit status: 0 if the code is right, 1 if not, 2 if it cannot be checked."
    parser.add_argument(
        "target",
        metavar="TARGET",
        help="a script or notebook (homework.py), a folder of them, or a function "
        "(homework.py:backprop)",
    )
    parser.add_argument("--json", action="store_true", help="print the result as JSON")

    add = parser.add_argument_group("for a script or a folder").add_argument
    add("-o", "--report", metavar="FILE.html", help="write the code with its lines marked")
    add("--csv", metavar="FILE.csv", help="write a table with a row for each script")
    add("--no-mend", action="store_true", default=None, help="give the line, but not the mend")
    add("--timeout", type=float, metavar="SECONDS", help=f"for each script (default: {SECONDS:g})")
    add("--workers", type=int, metavar="N", help="scripts at once (default: one a core, up to 8)")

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
    return _function(named[1], named[2], arguments) if named else _scripts(arguments)


def _scripts(arguments: argparse.Namespace) -> int:
    target, mend = Path(arguments.target), not arguments.no_mend
    seconds = time_limit(SECONDS if arguments.timeout is None else arguments.timeout)
    workers = min(os.cpu_count() or 2, 8) if arguments.workers is None else arguments.workers
    many = os.path.isdir(arguments.target)
    paths = folder.submissions(target) if many else [require_script(arguments.target)]
    for destination, endings in ((arguments.report, (".html", ".htm")), (arguments.csv, (".csv",))):
        if destination is not None:  # before the work, so that none of it is lost
            require_destination(destination, paths, endings)

    if many:
        reports = folder.diagnose_all(
            target, paths, mend, seconds, as_count("--workers", workers, 1)
        )
    else:
        reports = [diagnose(target, mend=mend, timeout=seconds)]
    results = [report.to_dict() for report in reports]
    if arguments.csv:
        write_whole(arguments.csv, folder.marks(results))
    if arguments.report:
        sections = [report._repr_html_() for report in reports]
        write_whole(arguments.report, page.document(target.resolve().name, sections))
    if arguments.json:
        print(json.dumps(results if many else results[0], indent=2))
    else:
        print(printable(folder.summary(results)) if many else reports[0])
    return 0 if all(reports) else 2 if all(report.error for report in reports) else 1


def _function(file: str, name: str, arguments: argparse.Namespace) -> int:
    options = {
        key: value for key in _OF_FUNCTIONS if (value := getattr(arguments, key)) is not None
    }
    with output_dropped(), _imported(require_script(file)) as module:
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
