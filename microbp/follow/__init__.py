"""Run plain Python and NumPy code on nodes, so that it means what it means on plain numbers.

The `rewriter` compiles a function again with `hooks` in it. A call goes to a rule, or its callee
is followed in turn (`calls`). In the place of a Tensor the code has a mutable `array`, and a plain
array that receives a tracked number gets one of the `shadows`.
"""

from microbp.follow.journal.log import Irreversible, Journal, active_journal, in_trial, unnoted
from microbp.follow.mutable.tracked import frozen, is_tracked, plain, store, thawed
from microbp.follow.refusal import GradientWarning, Refusal
from microbp.follow.runtime.running import attempt, run, session, with_labels

__all__ = [
    "GradientWarning",
    "Irreversible",
    "Journal",
    "Refusal",
    "active_journal",
    "attempt",
    "frozen",
    "in_trial",
    "is_tracked",
    "plain",
    "run",
    "session",
    "store",
    "thawed",
    "unnoted",
    "with_labels",
]
