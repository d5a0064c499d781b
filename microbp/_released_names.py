"""Names by which programs and pickles of an earlier release know things that have moved."""

import sys
from functools import partial
from typing import Any

from microbp import engine
from microbp.arrays import functions, ops, tensor
from microbp.arrays.ops import custom
from microbp.transforms import derivatives
from microbp.transforms.differentiated import HessianTimesVector


def install() -> None:
    vars(engine)["Tensor"] = tensor.Tensor
    sys.modules["microbp.engine.tensor"] = tensor
    for name in ("elementwise", "primitive", "products", "reductions", "shapes"):
        sys.modules[f"microbp.functions.{name}"] = getattr(functions, name)
    sys.modules["microbp.functions"], sys.modules["microbp.ops"] = functions, ops
    sys.modules["microbp.ops.custom"] = custom
    sys.modules["microbp.verify.diagnose"] = sys.modules["microbp"]  # which has `diagnose`
    custom.Custom.passes_on = False
    for transform in (derivatives.grad, derivatives.value_and_grad, derivatives.jacobian):
        vars(derivatives)[f"_{transform.__name__}"] = partial(_call_transform, transform)
    vars(derivatives)["_hvp"] = _call_hvp


def _call_transform(transform: Any, f: Any, argnums: Any, /, *args: Any, **kwargs: Any) -> Any:
    return transform(f, argnums)(*args, **kwargs)


def _call_hvp(gradient: Any, /, *args: Any, **kwargs: Any) -> Any:
    return HessianTimesVector(gradient, 0)(*args, **kwargs)
