"""An empty check proves nothing. So a script is examined from fresh weights as well as its own.

Its own may leave units dead or saturated, or all on one side of a relu, and a slip then hides.
"""

import contextlib
from dataclasses import replace
from functools import partial

from microbp.diagnose.script.judge.examination import Examination, examine
from microbp.diagnose.script.run.processes import Died, afresh
from microbp.diagnose.wording import quoted


def from_fresh_weights(own: Examination, seconds: float) -> Examination | None:
    """The examination that tests most, of up to three draws."""
    tried, loss = [], own.loss if own.verdict.wrong else None
    for seed in range(3 * bool(own.sizes)):
        options = replace(own.options, fresh=own.sizes, seed=seed, steps=3)
        with contextlib.suppress(Died):
            found = afresh(partial(examine, own.program, options, seconds / 3, loss))
            if found.verdict.error or found.crashed:
                break
            tried.append(found)
            if not set(found.idle) & {*own.idle, *own.verdict.wrong} or own.records > 50_000:
                break
    return min(tried, key=lambda found: len(found.idle), default=None)


def together(own: Examination, fresh: Examination | None) -> Examination:
    """The examination that shows more of what is wrong; or both, if nothing is."""
    verdict = own.verdict
    if fresh and (verdict.error or len(fresh.verdict.wrong) > len(verdict.wrong)):
        fresh.verdict.remarks = [
            "Your own starting weights hide some of the gradient, so this report is of a run from "
            "fresh random ones."
        ]
        fresh.verdict.warnings = [f"From your own weights, {verdict.error}."] * bool(verdict.error)
        return fresh
    if fresh and verdict.ok:
        verdict.right += [name for name in own.idle if name in fresh.verdict.right]
        verdict.right_lines = sorted({*verdict.right_lines, *fresh.verdict.right_lines})
    if verdict.ok and not verdict.right:
        verdict.ok, verdict.error = False, "its gradient is 0 in every step, so nothing was tested"
    if verdict.ok and (idle := [name for name in own.idle if name not in verdict.right]):
        verdict.remarks.append(f"The loss gave {quoted(idle)} no gradient, so that is not tested.")
    return own
