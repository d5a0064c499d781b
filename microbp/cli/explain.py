"""`microbp explain`: a lesson that steps through backpropagation on a problem file."""

import argparse

from microbp._console import printable
from microbp.textbook.problem import default_problem, read_problem
from microbp.textbook.run import closed_form
from microbp.viz import explain


def configure(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments."""
    parser.add_argument(
        "problem",
        metavar="PROBLEM.json",
        nargs="?",
        help="a file with thetas, X and Y (default: a small network on Fisher's iris data)",
    )
    parser.add_argument(
        "-o",
        "--output",
        metavar="FILE",
        default="lesson.html",
        help=".html to step through in a browser, .md or .tex as a handout (default: %(default)s)",
    )
    parser.add_argument(
        "--example", metavar="ROW", type=int, default=0, help="the row of X to follow, from 0"
    )
    parser.add_argument(
        "--worksheet", action="store_true", help="leave the results to find, with the answers last"
    )


def run(arguments: argparse.Namespace) -> int:
    """Write the lesson."""
    problem = default_problem() if arguments.problem is None else read_problem(arguments.problem)
    lesson = explain(closed_form(problem), arguments.example, worksheet=arguments.worksheet)
    lesson.save(arguments.output)
    print(printable(f"Wrote {arguments.output}"))
    return 0
