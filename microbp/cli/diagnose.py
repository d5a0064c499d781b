"""`microbp diagnose`: import a function from a file, and say which equation it gets wrong."""

import argparse
import contextlib
import difflib
import inspect
import io
import json
import sys
from collections.abc import Iterator
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType

from microbp.diagnose import diagnose
from microbp.diagnose.conventions import ACTIVATIONS, LOSSES
from microbp.diagnose.homework import describe_exception, hushed
from microbp.diagnose.styles import STYLES

_MODULE = "_microbp_homework"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.description = (
        "Find the equation that your own backpropagation gets wrong. This imports the file, which "
        "runs it: diagnose only code that you would run yourself."
    )
    parser.epilog = "Exit status: 0 if the function is right, 1 if it is not, 2 for bad input."
    signatures = "; ".join(f"{style.name} {style.signature}" for style in STYLES.values())
    add = parser.add_argument
    add("target", metavar="FILE.py:FUNCTION", help="such as homework.py:backprop")
    add("--style", choices=STYLES, default="thetas", help=f"the function's shape: {signatures}")
    add("--activation", choices=ACTIVATIONS, help="the hidden units")
    add("--output", choices=LOSSES, help="the output layer")
    add("--loss", choices=("cross_entropy", "deviance", "squared"), help="the cost")
    add("--sizes", type=_sizes, metavar="3,4,2", help="for code that is fixed to one network")
    add("--first-label", type=int, choices=(0, 1), help="the number of the first class in y")
    add("--seed", type=int, default=0, help="picks the probes (default: 0)")
    add("--json", action="store_true", help="print the result as JSON")


def run(arguments: argparse.Namespace) -> int:
    file, colon, name = arguments.target.rpartition(":")
    if not (colon and file and name):
        raise ValueError(
            f"name the file and the function, as in homework.py:backprop, not {arguments.target!r}."
        )
    options = ("style", "activation", "output", "loss", "sizes", "first_label", "seed")
    with hushed(), _imported(Path(file)) as module:
        function = getattr(module, name, None)
        if not callable(function):
            raise ValueError(f"{file} has no function {name!r}.{_suggestion(module, name)}")
        report = diagnose(function, **{option: getattr(arguments, option) for option in options})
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
    path.open("rb").close()  # a missing file is told apart from one that the homework misses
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
