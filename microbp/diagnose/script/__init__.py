"""Judge a training script by the gradient of its own forward pass."""

from microbp.diagnose.script.verdict import Verdict

__all__ = ["Verdict"]
