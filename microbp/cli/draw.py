"""`microbp draw`: the graph of a typed expression, with its values and gradients."""

import argparse
import re

from microbp._console import printable
from microbp.cli.expression import FUNCTIONS, MAX_DEPTH, MAX_LENGTH, evaluate, variables
from microbp.viz import draw


def configure(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments."""
    parser.epilog = (
        'Example: microbp draw "sigmoid(w*x + b)" w=2 x=-1 b=0.5 -o neuron.svg. '
        f"The functions are {', '.join(sorted(FUNCTIONS))}; pi and e are known. An expression "
        f"may be {MAX_LENGTH:,} characters long and {MAX_DEPTH} operations deep."
    )
    # "-log(p)" is an expression, and no more an option than "-1" is.
    parser._negative_number_matcher = re.compile("-[^-]")
    parser.add_argument("expression", metavar="EXPRESSION", help="as in Python, in quotes")
    values = parser.add_argument(
        "values", metavar="NAME=NUMBER", nargs="+", default=[], help="a value for each variable"
    )
    values.required = False  # unlike nargs="*", this lets the values follow an option
    parser.add_argument(
        "-o",
        "--output",
        metavar="FILE",
        default="graph.svg",
        help=".svg, .png or .pdf, or .dot which needs no Graphviz (default: %(default)s)",
    )


def run(arguments: argparse.Namespace) -> int:
    """Write the picture, and print the value and the gradient."""
    leaves = variables(arguments.values)
    result = evaluate(arguments.expression, leaves)
    result.backward()
    draw(result).save(arguments.output)
    slopes = [f"∂/∂{leaf.label} = {leaf.grad:.6g}" for leaf in leaves.values()]
    lines = [f"value = {result.data:.6g}", *slopes, f"Wrote {arguments.output}"]
    print(printable("\n".join(lines)))
    return 0
