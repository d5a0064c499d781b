"""Reverse-mode automatic differentiation that reproduces textbook backpropagation."""

import importlib as _importlib
import sys as _sys
import types as _types
import typing as _typing

from microbp._pickles import FormerModules as _FormerModules
from microbp._pickles import _restore as _restore
from microbp.arrays.numpy.elementwise import (
    abs,
    arccos,
    arcsin,
    arctan,
    arctan2,
    clip,
    cos,
    cosh,
    exp,
    expm1,
    hypot,
    log,
    log1p,
    log2,
    log10,
    logaddexp,
    maximum,
    minimum,
    relu,
    sigmoid,
    sign,
    sin,
    sinh,
    softplus,
    sqrt,
    square,
    tan,
    tanh,
    where,
)
from microbp.arrays.numpy.products import dot, matmul, outer
from microbp.arrays.numpy.reductions import (
    cumsum,
    logsumexp,
    max,
    mean,
    min,
    norm,
    prod,
    softmax,
    std,
    sum,
    var,
)
from microbp.arrays.numpy.shapes import (
    broadcast_to,
    concatenate,
    expand_dims,
    hstack,
    ravel,
    reshape,
    squeeze,
    stack,
    transpose,
    vstack,
)
from microbp.arrays.tensor import Tensor
from microbp.engine import Value
from microbp.primitives import array_primitive, primitive
from microbp.transforms.api import (
    grad,
    hessian,
    hvp,
    jacobian,
    jvp,
    stop_gradient,
    value_and_grad,
    vjp,
)
from microbp.transforms.scan import scan

__version__ = "1.1.0"

# fmt: off
__all__ = [
    "Network",
    "Tensor",
    "Value",
    "abs",
    "arccos",
    "arcsin",
    "arctan",
    "arctan2",
    "array_primitive",
    "backprop",
    "broadcast_to",
    "check",
    "clip",
    "compile",
    "concatenate",
    "cos",
    "cosh",
    "cumsum",
    "diagnose",
    "dot",
    "draw",
    "draw_network",
    "exp",
    "expand_dims",
    "explain",
    "expm1",
    "find_nan",
    "fit",
    "grad",
    "gradcheck",
    "hessian",
    "hstack",
    "hvp",
    "hypot",
    "jacobian",
    "jvp",
    "log",
    "log1p",
    "log2",
    "log10",
    "logaddexp",
    "logsumexp",
    "matmul",
    "max",
    "maximum",
    "mean",
    "min",
    "minimum",
    "norm",
    "outer",
    "primitive",
    "prod",
    "ravel",
    "relu",
    "reshape",
    "scan",
    "sigmoid",
    "sign",
    "sin",
    "sinh",
    "softmax",
    "softplus",
    "sqrt",
    "square",
    "squeeze",
    "stack",
    "std",
    "stop_gradient",
    "sum",
    "tan",
    "tanh",
    "transpose",
    "value_and_grad",
    "var",
    "vjp",
    "vstack",
    "where",
]
# fmt: on

# Pickles know the public functions by the names above; see `_pickles`.
for _name in globals().keys() & __all__:
    if isinstance(globals()[_name], _types.FunctionType):
        globals()[_name].__module__ = __name__
_sys.meta_path.append(_FormerModules())

# The rest is imported on first use, which keeps `import microbp` quick.
if _typing.TYPE_CHECKING:
    from microbp.compiler import compile
    from microbp.diagnose import diagnose
    from microbp.networks import backprop, fit
    from microbp.textbook import Network
    from microbp.verify.check import check
    from microbp.verify.find_nan import find_nan
    from microbp.verify.gradcheck import gradcheck
    from microbp.viz import draw, draw_network, explain
else:
    _HOMES = {
        "compile": "compiler",
        "Network": "textbook",
        "backprop": "networks",
        "fit": "networks",
        "check": "verify.check",
        "gradcheck": "verify.gradcheck",
        "find_nan": "verify.find_nan",
        "diagnose": "diagnose",
        "draw": "viz",
        "draw_network": "viz",
        "explain": "viz",
    }

    def __getattr__(name):
        if name in ("nn", "optim"):
            return _importlib.import_module(f"microbp.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module 'microbp' has no attribute {name!r}")
        globals()[name] = getattr(_importlib.import_module(f"microbp.{_HOMES[name]}"), name)
        globals()[name].__module__ = __name__
        return globals()[name]

    class _Package(_types.ModuleType):
        def __setattr__(self, name, value):
            """Importing the package `diagnose` must not hide the function of that name."""
            if name != "diagnose" or not isinstance(value, _types.ModuleType):
                super().__setattr__(name, value)

        def __reduce__(self):
            """cloudpickle, which ships functions for Dask and joblib, knows only plain modules."""
            return _importlib.import_module, (__name__,)

    _sys.modules[__name__].__class__ = _Package

    def __dir__():
        return [*__all__, "__version__", "nn", "optim"]
