"""Pickles that outlive the layout of the package.

A new pickle names no private module. A public function or class says that its module is `microbp`,
and an instance of a `picklable` class is rebuilt by `microbp._restore`, from its name in `HOMES`.
Pickles of earlier releases do name private modules, and `FormerModules` answers for those that are
gone. So whoever moves a class changes its line in `HOMES`, and nothing else.
"""

import copyreg
from collections.abc import Callable
from functools import cache, cached_property
from importlib.machinery import ModuleSpec
from pkgutil import resolve_name
from types import ModuleType
from typing import Any, TypeVar

# The classes of each module. `Stored=Actual` is for one that pickles know by another name.
HOMES = {
    "_pickles": "_FirstTransform _FirstPrimitive",
    "arrays.numpy.linalg": "EigResult QRResult SVDResult SlogdetResult",
    "compiler.api.compiled": "Compiled",
    "diagnose.function.batches": "Round",
    "diagnose.function.conventions": "Convention Penalty",
    "diagnose.function.deltas": "Hidden Output",
    "diagnose.function.examination": "Examination",
    "diagnose.function.forward": "Forward ForwardStep=Step",
    "diagnose.function.gradients": "Batch Ridge Weights",
    "diagnose.function.homework": "Homework",
    "diagnose.function.matching": "Fault Finding",
    "diagnose.function.one_example": "Reading",
    "diagnose.function.probes": "Answer Design Probe",
    "diagnose.function.report": "Diagnosis",
    "diagnose.function.signature": "Binding",
    "diagnose.function.styles": "Style WeightLayout=Layout",
    "diagnose.script.verdict": "ScriptVerdict=Verdict",
    "diagnose.submission.report": "ScriptDiagnosis",
    "diagnose.submission.source": "Source",
    "follow.refusal": "GradientWarning Refusal",
    "networks.training": "FitResult",
    "ops.errors": "NoRule",
    "ops.pairs": "Complex",
    "primitives": "_Elementwise _OfArrays",
    "textbook.run": "Run _ByLayer",
    "transforms.check.probe": "CheckFailed",
    "transforms.differentiated": "Gradient HessianTimesVector Jacobian ValueAndGradient",
    "verify.check.comparison": "Line Mismatch Route",
    "verify.check.report": "CheckReport",
    "verify.differences": "Verdict",
    "verify.find_nan.story": "NanSource",
    "verify.gradcheck.report": "GradcheckReport _Entry",
    "viz.lesson": "Lesson",
    "viz.picture": "GraphPicture NetworkPicture",
}

_ELEMENTWISE = """abs arccos arcsin arctan arctan2 clip cos cosh exp expm1 hypot log log10 log1p
    log2 logaddexp maximum minimum relu sigmoid sign sin sinh softplus sqrt square tan tanh where"""
_PRODUCTS = "dot matmul outer"
_REDUCTIONS = "cumsum logsumexp max mean min norm prod softmax std sum var"
_SHAPES = "broadcast_to concatenate expand_dims hstack ravel reshape squeeze stack transpose vstack"
# What pickles of the releases 426e354 and 773460d name in modules that are gone. `Old=New` gives
# the name that `find` knows.
RELEASED = {
    "arrays.complex": "Complex",
    "arrays.functions.elementwise": _ELEMENTWISE,
    "arrays.functions.primitive": "primitive array_primitive _Elementwise _OfArrays",
    "arrays.functions.products": f"{_PRODUCTS} SlogdetResult",
    "arrays.functions.reductions": _REDUCTIONS,
    "arrays.functions.shapes": _SHAPES,
    "arrays.math_methods": "MathMethods=Value",
    "arrays.refusal": "NoRule",
    "arrays.rules.linalg": "EigResult QRResult SVDResult",
    "compiler.compiled": "compile Compiled",
    "engine.methods": "Methods=Value",
    "engine.tensor": "Tensor",
    "functions.elementwise": _ELEMENTWISE,
    "functions.primitive": "primitive _call",
    "functions.products": _PRODUCTS,
    "functions.reductions": _REDUCTIONS,
    "functions.shapes": _SHAPES,
    "ops.custom": "Custom=_FirstPrimitive",
    "transforms.derivatives": """grad hessian hvp jacobian jvp stop_gradient value_and_grad vjp
        _grad _hvp _jacobian _value_and_grad""",
    "verify.diagnose": "diagnose",
}


def _pairs(names: str) -> dict[str, str]:
    return {name.partition("=")[0]: name.rpartition("=")[2] for name in names.split()}


@cache
def paths() -> dict[str, str]:
    """From the name by which pickles know a class, to where it is."""
    return {
        stored: f"microbp.{module}:{actual}"
        for module, names in HOMES.items()
        for stored, actual in _pairs(names).items()
    }


def find(name: str) -> Any:
    """The class in `HOMES`, or else the public function or class, that has this name."""
    if name in ("_call", "_grad", "_hvp", "_jacobian", "_value_and_grad"):
        return _FirstTransform(name[1:])
    return resolve_name(paths().get(name, f"microbp:{name}"))


Class = TypeVar("Class", bound=type)


def picklable(cls: Class) -> Class:
    """Let the instances of a private class be pickled without its module. List it in `HOMES`."""
    copyreg.pickle(cls, _reduce)
    return cls


def _reduce(instance: Any) -> Any:
    """The instance's own recipe, with its class replaced by a name."""
    make, args, *rest = instance.__reduce_ex__(2)
    cls: type = type(instance)
    if make is cls:
        return _restore, (_stored_name(cls), True, *args), *rest
    if make is copyreg.__newobj__:  # type: ignore[attr-defined]
        return _restore, (_stored_name(cls), False, *args[1:]), *rest
    return make, args, *rest


@cache
def _stored_name(cls: type) -> str:
    return {path: name for name, path in paths().items()}[f"{cls.__module__}:{cls.__qualname__}"]


def _restore(name: str, is_called: bool, /, *args: Any) -> Any:
    cls = find(name)
    return cls(*args) if is_called else cls.__new__(cls, *args)


_restore.__module__ = "microbp"


class FormerModules:
    """The last finder on `sys.meta_path`: it makes the modules of `RELEASED`, and their parents."""

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if any(f"microbp.{former}.".startswith(f"{name}.") for former in RELEASED):
            return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        names = _pairs(RELEASED.get(module.__name__.removeprefix("microbp."), ""))
        vars(module).update({old: find(new) for old, new in names.items()})


@picklable
class _FirstTransform:
    """The first release stored a transformed function or a primitive as a `partial` of this."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __call__(self, f: Any, /, *args: Any, **kwargs: Any) -> Any:
        if self.name == "call":
            return f.primitive(*args)
        if self.name == "hvp":
            return find("HessianTimesVector")(f, 0)(*args, **kwargs)
        return find(self.name)(f, args[0])(*args[1:], **kwargs)


@picklable
class _FirstPrimitive:
    """It receives the attributes that the first release's op had."""

    name: str
    partials: tuple[Callable[..., Any], ...]
    _function: Callable[..., Any]
    _on_floats = _on_arrays = None  # the pickle asks for these methods

    @cached_property
    def primitive(self) -> Any:
        return find("primitive")(self.name, self._function, *self.partials)
