"""The `microbp` command: choose a subcommand, and turn bad input into exit status 2."""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from microbp import __version__
from microbp._console import printable

# Each is a module of this package, with `configure(parser)` and `run(arguments) -> exit status`.
_COMMANDS = {
    "check": "compare textbook backpropagation with the engine, layer by layer",
    "explain": "write a lesson that steps through a network's forward and reverse pass",
    "draw": "draw the graph of an expression, with its values and gradients",
    "diagnose": "find the line where your own backpropagation goes wrong",
}
_BAD_INPUT, _INTERRUPTED, _PIPE_CLOSED = 2, 130, 141


class _Parser(argparse.ArgumentParser):
    def format_help(self) -> str:
        return printable(super().format_help())


def _parser(words: Sequence[str]) -> argparse.ArgumentParser:
    parser = _Parser(
        prog="microbp",
        description="Automatic differentiation beside textbook backpropagation. "
        "Start with 'microbp check', which needs no file.",
        epilog="Exit status: 0 where all agrees, 1 where it does not, 2 for bad input.",
    )
    parser.add_argument("--version", action="version", version=f"microbp {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in _COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary.capitalize() + ".")
        if name in words[:1]:  # only the command that runs is imported
            module = import_module(f"microbp.cli.{name}")
            module.configure(command)
            command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line and return its exit status."""
    words = sys.argv[1:] if argv is None else list(argv)
    parser = _parser(words)
    if not words:
        parser.print_help(sys.stderr)
        return _BAD_INPUT
    end = words.index("--") if "--" in words[2:] and words[0] == "diagnose" else len(words)
    arguments = parser.parse_args(words[:end])
    arguments.passed_on = words[end + 1 :]  # to the script that is diagnosed
    try:
        status: int = arguments.run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        # Python flushes standard output again on exit, and would complain a second time.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    except (ValueError, OSError, ImportError) as error:
        print(printable(f"microbp {words[0]}: {_describe(error)}"), file=sys.stderr)
        return _BAD_INPUT
    except KeyboardInterrupt:
        return _INTERRUPTED
    return status


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error)
