"""Names under which programs and pickles of an earlier release know things that have moved."""

import sys

from microbp import engine
from microbp.arrays import tensor


def install() -> None:
    vars(engine)["Tensor"] = tensor.Tensor
    sys.modules["microbp.engine.tensor"] = tensor
