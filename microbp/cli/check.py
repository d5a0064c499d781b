"""`microbp check`: run `check` on a problem file, or on Fisher's iris data."""

import argparse
import json

from microbp.textbook.problem import default_problem, read_problem
from microbp.verify.check import check_problem


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "problem",
        nargs="?",
        metavar="PROBLEM.json",
        help="a JSON object with thetas, X and Y, and optionally ridge, loss, activation, output "
        "and your own gradients to be judged (default: Fisher's iris data)",
    )
    parser.add_argument("--json", action="store_true", help="print the report as JSON")


def run(arguments: argparse.Namespace) -> int:
    iris = arguments.problem is None
    report = check_problem(default_problem() if iris else read_problem(arguments.problem))
    if arguments.json:
        print(json.dumps(report.to_dict(), indent=2, allow_nan=False))
    else:
        if iris:
            print("Data: the iris measurements of Edgar Anderson and R. A. Fisher (1936)")
        print(report)
    return 0 if report.ok else 1
