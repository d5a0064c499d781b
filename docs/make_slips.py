"""Write slips.md from the catalogue. Run `python docs/make_slips.py` after changing an entry."""

from pathlib import Path

from microbp._files import write_whole
from microbp.diagnose.catalogue import EQUATIONS, SLIPS

PAGE = Path(__file__).with_name("slips.md")
INTRODUCTION = """\
<!-- Written by docs/make_slips.py from microbp/diagnose/catalogue.py. Edit those. -->

# The slips that have names

These are the ids that [`diagnose`](diagnosing.md) puts in `.mistakes`. Θ̃ is Θ without its column of
biases, h is the activation, and k is a constant that the report gives. Some can only occur in a
script.
"""


def page():
    lines = [INTRODUCTION]
    for equation in dict.fromkeys(slip.equation for slip in SLIPS.values()):
        slips = [slip for slip in SLIPS.values() if slip.equation == equation]
        lines += [f"## The {EQUATIONS[equation]}: `{equation}`", ""]
        lines += ["| id | The code computes | What to do |", "|---|---|---|"]
        lines += [f"| `{s.id}` | {s.computes.format(k='k')} | {s.advice} |" for s in slips]
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    write_whole(PAGE, page())
