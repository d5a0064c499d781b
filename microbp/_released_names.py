"""Names by which programs and pickles of an earlier release know things that have moved."""

import sys
from functools import partial
from typing import Any

from microbp import engine
from microbp.arrays import numpy as functions
from microbp.arrays import primitive, tensor
from microbp.ops import custom
from microbp.transforms import api as derivatives
from microbp.transforms.differentiated import HessianTimesVector


def install() -> None:
    vars(engine)["Tensor"] = tensor.Tensor
    sys.modules["microbp.engine.tensor"] = tensor
    for name in ("elementwise", "primitive", "products", "reductions", "shapes"):
        sys.modules[f"microbp.functions.{name}"] = getattr(functions, name, primitive)
    sys.modules["microbp.functions"] = functions
    sys.modules["microbp.transforms.derivatives"] = derivatives
    sys.modules["microbp.verify.diagnose"] = sys.modules["microbp"]  # which has `diagnose`
    custom.Custom.passes_on = False
    for transform in (derivatives.grad, derivatives.value_and_grad, derivatives.jacobian):
        vars(derivatives)[f"_{transform.__name__}"] = partial(_call_transform, transform)
    vars(derivatives)["_hvp"] = _call_hvp


def _call_transform(transform: Any, f: Any, argnums: Any, /, *args: Any, **kwargs: Any) -> Any:
    return transform(f, argnums)(*args, **kwargs)


def _call_hvp(gradient: Any, /, *args: Any, **kwargs: Any) -> Any:
    return HessianTimesVector(gradient, 0)(*args, **kwargs)
