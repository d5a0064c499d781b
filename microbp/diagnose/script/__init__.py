"""Judge a training script by the gradient of its own forward pass.

`watching` runs the script onto a `tape`, and `training` and `parameters` read the steps from it.
`comparison` holds them against the `computed` and the implied `losses`, once `optimiser` has taken
them apart. `blame` finds the line, and `mending` tries the `edits` that `screening` lets through.
"""

from microbp.diagnose.script.judging import judge_source
from microbp.diagnose.script.verdict import Verdict

__all__ = ["Verdict", "judge_source"]
