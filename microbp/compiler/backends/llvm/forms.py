"""Each elementwise operation in LLVM IR."""

import operator
from collections.abc import Callable
from functools import cache

from microbp.compiler.backends.llvm import special_math, vector_math
from microbp.compiler.backends.llvm.ir import Function
from microbp.compiler.backends.llvm.register import Register
from microbp.compiler.ir.scalar import ADD_TERM, FUSED
from microbp.engine import table
from microbp.engine.op import Op, chain
from microbp.ops import elementwise

Form = Callable[..., Register]
_CALL = 60  # instructions that take as long as a call to the C library


def _libm(name: str, on_vectors: Form | None = None) -> Form:
    def form(x: Register, *others: Register) -> Register:
        return on_vectors(x) if on_vectors and x.code.lanes > 1 else x.from_libm(name, *others)

    return form


def _intrinsic(name: str) -> Form:
    return lambda x, *others: x.intrinsic(name, *others)


_log1p_up_to_1 = _libm("log1p", vector_math.log1p_up_to_1)


def _decay(x: Register) -> Register:
    return vector_math.decay(x) if x.code.lanes > 1 else (-abs(x)).from_libm("exp")


def _wave(name: str, quarters: int) -> Form:
    def form(x: Register) -> Register:
        if x.code.lanes == 1:
            return x.from_libm(name)
        return (abs(x) > vector_math.WIDEST_ANGLE).rarely(
            lambda: x.from_libm(name), vector_math.sine(x, quarters)
        )

    return form


def _hypot(x: Register, y: Register) -> Register:
    if x.code.lanes == 1:
        return x.from_libm("hypot", y)
    square = x.times_plus(x, y * y)
    is_safe = ((square > 1e-290) & (square < 1e290)) | ((x == 0.0) & (y == 0.0))
    return (is_safe == 0.0).rarely(lambda: x.from_libm("hypot", y), square.intrinsic("sqrt"))


def _sigmoid(x: Register) -> Register:
    e = _decay(x)
    return (x >= 0.0).choose(1.0, e) / (e + 1.0)


def _relu(x: Register) -> Register:
    return (x <= 0.0).choose(0.0, x)


def _maximum(x: Register, y: Register) -> Register:
    return ((x > y) | (x != x)).choose(x, y)


def _gap(x: Register, y: Register) -> Register:
    return (x == y).choose(0.0, x - y)


def _is_void(x: Register, y: Register) -> Register:
    """Whether the chain rule takes a product for 0 that would be NaN."""
    product = x * y
    return (product != product) & ((x == 0.0) | (y == 0.0))


def _wrapped(x: Register, y: Register) -> tuple[Register, Register]:
    """C's remainder, and whether Python's lies one y further on."""
    rest = x.from_libm("fmod", y)
    return rest, (rest != 0.0) & ((rest < 0.0) ^ (y < 0.0))


def _remainder(x: Register, y: Register) -> Register:
    rest, wraps = _wrapped(x, y)
    return wraps.choose(rest + y, (rest == 0.0).choose(rest.intrinsic("copysign", y), rest))


def _floor_divide(x: Register, y: Register) -> Register:
    rest, wraps = _wrapped(x, y)
    near = (x - rest) / y - wraps
    whole = (below := near.intrinsic("floor")) + (near - below > 0.5)
    return (y == 0.0).choose(x / y, (near == 0.0).choose(near.intrinsic("copysign", x / y), whole))


# These floats' own operators are also a Register's.
_OPERATORS = [table.add, table.subtract, table.multiply, table.divide, table.negative]
_OPERATORS += [table.less, table.less_equal, table.greater, table.greater_equal]
_OPERATORS += [table.equal, table.not_equal]
# These have the same name in `math` and in the C library.
_BY_LANE = [table.expm1, table.log2, table.log10, table.power, table.sinh, table.cosh]
_BY_LANE += [
    table.tan,
    table.arcsin,
    table.arccos,
    table.arctan,
    table.arctan2,
]

FORMS: dict[Op, Form] = {
    **{op: op.scalar for op in _OPERATORS},
    **{op: _libm(op.scalar.__name__) for op in _BY_LANE},
    chain: lambda x, y: _is_void(x, y).choose(0.0, x * y),
    ADD_TERM: operator.add,
    FUSED[table.multiply]: Register.times_plus,
    FUSED[chain]: lambda x, y, total: _is_void(x, y).choose(total, x.times_plus(y, total)),
    table.copy: lambda x: x,
    table.square: lambda x: x * x,
    table.sqrt: lambda x: x.intrinsic("sqrt"),
    table.exp: _libm("exp", vector_math.exp),
    table.log: _libm("log", vector_math.log),
    table.log1p: _libm("log1p", vector_math.log1p),
    table.sin: _wave("sin", 0),
    table.cos: _wave("cos", 1),
    table.tanh: _libm("tanh", vector_math.tanh),
    table.hypot: _hypot,
    table.sigmoid: _sigmoid,
    table.softplus: lambda x: _relu(x) + _log1p_up_to_1(_decay(x)),
    table.logaddexp: lambda x, y: _maximum(x, y) + _log1p_up_to_1(_decay(_gap(x, y))),
    table.gap: _gap,
    elementwise.remainder: _remainder,
    elementwise.floor_divide: _floor_divide,
    table.relu: _relu,
    table.absolute: abs,
    table.sign: lambda x: (x > 0.0).choose(1.0, (x < 0.0).choose(-1.0, abs(x))),
    table.maximum: _maximum,
    table.minimum: lambda x, y: ((x < y) | (x != x)).choose(x, y),
    table.where: Register.choose,
    table.logical_and: operator.and_,
    table.logical_or: operator.or_,
    table.logical_xor: operator.xor,
    table.logical_not: lambda x: x == 0.0,
}

# The routines that an op may name as `native`. Any other name is that of the C library's.
_ROUTINES: dict[str, Form] = {
    **{name: _intrinsic(name) for name in ("floor", "ceil", "trunc", "rint", "copysign")},
    "erf": _libm("erf", special_math.erf),
    "erfc": _libm("erfc", special_math.erfc),
    "erfcx": special_math.erfcx,
    "ndtr": special_math.ndtr,
    "log_ndtr": special_math.log_ndtr,
    "gammaln": special_math.gammaln,
    "psi": special_math.psi,
}


def form_of(op: Op) -> Form | None:
    """How to compute an op, if native code can."""
    if op.native:
        return _ROUTINES.get(op.native) or _libm(op.native)
    return FORMS.get(op)


def goes_by_lane(op: Op) -> bool:
    """Whether a vector takes one call to the C library for each lane."""
    return _calls(_text_of(op)) > 0


def length_of(op: Op) -> int:
    """About how long an op takes on a vector, in instructions."""
    text = _text_of(op)
    return text.count("\n") - 2 + 6 * text.count("fdiv") + _CALL * _calls(text)


def _calls(text: str) -> int:
    return 0 if "alloca" in text else text.count("call double")  # those of `rarely` do not count


@cache
def _text_of(op: Op) -> str:
    code = Function("", 2, set())
    form = form_of(op)
    assert form is not None
    arity = len(op.partials) or getattr(op.kernel, "nin", 1)
    form(*[Register(code, "%x")] * arity)
    return code.text()
