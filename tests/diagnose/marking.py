"""Load the homework in `homework/`, as it stands or with slips made in it.

Each file is right as written, and shares nothing with the catalogue. A comment `# ~ tag: code`
gives a line that takes the place of the code line above it, and all the comments with one tag
make one edit. A tag is a slip's id, `odd.EQUATION` for a slip outside the catalogue, or `fine` for
a harmless change. Any of them may go on with `/` and a word, to tell variants apart.
"""

import re
import runpy
import tempfile
from pathlib import Path

import microbp as bp

FOLDER = Path(__file__).parent / "homework"
FILES = sorted(path.stem for path in FOLDER.glob("*.py"))
_EDIT = re.compile(r" *# ~ (\S+): (.*)")

# The table of slips as it is specified, typed apart from the catalogue.
SLIPS = {
    "recursion": "slope_of_activation slope_formula_on_z slope_missing slope_of_other_activation "
    "wrong_column_dropped transpose_missing updated_before_propagating",
    "output_delta": "output_slope_extra output_slope_missing output_sign labels_shifted "
    "softmax_diagonal_only",
    "weight_gradient": "outer_product_transposed bias_summed_over_units",
    "averaging": "averaged_every_layer not_averaged last_example_only",
    "ridge": "bias_penalised ridge_scale ridge_missing",
    "layout": "unroll_order",
    "cost": "cost_without_ridge",
}
EQUATION_OF = {name: equation for equation, names in SLIPS.items() for name in names.split()}


def _lines(file):
    return (FOLDER / f"{file}.py").read_text("utf-8").splitlines()


def edits(file):
    """For each tag, the new code by the index of the line that it replaces."""
    found, code_line = {}, 0
    for i, line in enumerate(_lines(file)):
        if edit := _EDIT.fullmatch(line):
            found.setdefault(edit[1], {})[code_line] = edit[2]
        else:
            code_line = i
    return found


def kind(tag):
    return tag.partition("/")[0]


def equation(tag):
    return EQUATION_OF.get(kind(tag)) or kind(tag).removeprefix("odd.")


def source(file, *tags):
    lines, known = _lines(file), edits(file)
    for tag in tags:
        for i, code in known[tag].items():
            lines[i] = re.match(" *", lines[i])[0] + code
    return "\n".join(lines) + "\n"


def load(file, *tags):
    """The edited file's function, and the keywords that its author would pass to `diagnose`."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"{file}.py")
        path.write_text(source(file, *tags), "utf-8")
        names = runpy.run_path(str(path))
    return names["homework"], names["KEYWORDS"]


def mark(file, *tags, **keywords):
    function, own = load(file, *tags)
    return bp.diagnose(function, **(own | keywords))
