"""Judge a training script by the gradient of its own forward pass.

`run` puts the script's numbers on a tape, and `infer` reads parameters, steps and losses from it.
`judge` holds the steps against the gradient and finds the line, and `mend` looks for an edit.
"""

from microbp.diagnose.script.advice import TITLES
from microbp.diagnose.script.judging import judge_source
from microbp.diagnose.script.run.program import import_roots, place
from microbp.diagnose.script.verdict import Verdict

__all__ = ["TITLES", "Verdict", "import_roots", "judge_source", "place"]
