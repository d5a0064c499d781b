"""A value in LLVM IR, on which Python's operators write instructions. No flag loosens IEEE 754."""

from collections.abc import Callable
from typing import Any

from microbp.compiler.backends.llvm.ir import Function


def _arithmetic(instruction: str, reflected: bool = False) -> Callable[[Any, Any], "Register"]:
    def method(self: "Register", other: "Register | float") -> "Register":
        x, y = self.number, self.beside(other).number
        if reflected:
            x, y = y, x
        return self.made(f"{instruction} {self.code.float} {x}, {y}")

    return method


def _comparison(predicate: str) -> Callable[[Any, Any], "Register"]:
    def method(self: "Register", other: "Register | float") -> "Register":
        x, y = self.number, self.beside(other).number
        return self.made(f"fcmp {predicate} {self.code.float} {x}, {y}", is_truth=True)

    return method


def _logic(instruction: str) -> Callable[[Any, Any], "Register"]:
    def method(self: "Register", other: "Register") -> "Register":
        return self.made(f"{instruction} {self.code.truth} {self.truth}, {other.truth}", True)

    return method


class Register:
    """A float or a truth in each lane. Either is converted to the other where that is needed."""

    __slots__ = ("_is_truth", "_name", "code")

    def __init__(self, code: Function, name: str, is_truth: bool = False) -> None:
        self.code, self._name, self._is_truth = code, name, is_truth

    def made(self, instruction: str, is_truth: bool = False) -> "Register":
        return Register(self.code, self.code.let(instruction), is_truth)

    def beside(self, x: "Register | float") -> "Register":
        return x if isinstance(x, Register) else Register(self.code, self.code.constant(x))

    @property
    def number(self) -> str:
        return self.choose(1.0, 0.0)._name if self._is_truth else self._name

    @property
    def truth(self) -> str:
        return (self if self._is_truth else self != 0.0)._name

    __add__, __radd__ = _arithmetic("fadd"), _arithmetic("fadd", reflected=True)
    __sub__, __rsub__ = _arithmetic("fsub"), _arithmetic("fsub", reflected=True)
    __mul__, __rmul__ = _arithmetic("fmul"), _arithmetic("fmul", reflected=True)
    __truediv__ = _arithmetic("fdiv")
    __lt__, __le__ = _comparison("olt"), _comparison("ole")
    __gt__, __ge__ = _comparison("ogt"), _comparison("oge")
    __eq__, __ne__ = _comparison("oeq"), _comparison("une")  # type: ignore[assignment]
    __and__, __or__, __xor__ = _logic("and"), _logic("or"), _logic("xor")

    def __neg__(self) -> "Register":
        return self.made(f"fneg {self.code.float} {self.number}")

    def __abs__(self) -> "Register":
        return self.intrinsic("fabs")

    def choose(self, x: "Register | float", y: "Register | float") -> "Register":
        """x in the lanes where this holds, and y in the others."""
        code, chosen, other = self.code, self.beside(x).number, self.beside(y).number
        return self.made(
            f"select {code.truth} {self.truth}, {code.float} {chosen}, {code.float} {other}"
        )

    def rarely(self, compute: Callable[[], "Register"], usual: "Register") -> "Register":
        """Like `choose`, but the first choice is computed only if some lane takes it."""
        code = self.code
        result = code.reserved(code.float)
        code.store(code.float, usual.number, result)
        bits = code.let(f"bitcast {code.truth} {self.truth} to i{code.lanes}")
        with code.only_if(code.let(f"icmp ne i{code.lanes} {bits}, 0")):
            code.store(code.float, self.choose(compute(), usual).number, result)
        return Register(code, code.load(code.float, result))

    def intrinsic(self, name: str, *others: "Register | float") -> "Register":
        code = self.code
        suffix = "f64" if code.lanes == 1 else f"v{code.lanes}f64"
        args = [(code.float, self.beside(x).number) for x in (self, *others)]
        return Register(code, code.call(code.float, f"llvm.{name}.{suffix}", *args))

    def times_plus(self, factor: "Register | float", term: "Register | float") -> "Register":
        """self · factor + term, in one rounding where the processor can."""
        return self.intrinsic("fmuladd", factor, term)

    def on_bits(self, *steps: tuple[str, int]) -> "Register":
        """The float whose bits are this one's after some integer instructions."""
        code = self.code
        bits = code.let(f"bitcast {code.float} {self.number} to {code.integer}")
        for instruction, n in steps:
            bits = code.let(f"{instruction} {code.integer} {bits}, {code.whole(n)}")
        return self.made(f"bitcast {code.integer} {bits} to {code.float}")

    def from_libm(self, name: str, *others: "Register") -> "Register":
        """The C library's function, called on one lane after another."""
        code, args = self.code, [x.number for x in (self, *others)]
        if code.lanes == 1:
            return Register(code, code.call("double", name, *(("double", x) for x in args)))
        result = "poison"
        for lane in range(code.lanes):
            singles = [code.let(f"extractelement {code.float} {x}, i32 {lane}") for x in args]
            h = code.call("double", name, *(("double", x) for x in singles))
            result = code.let(f"insertelement {code.float} {result}, double {h}, i32 {lane}")
        return Register(code, result)
