"""The IR of a structured program's single numbers: floats, 64-bit integers and truths."""

from collections.abc import Callable

from microbp.compiler.backends.llvm.forms import form_of
from microbp.compiler.backends.llvm.ir import Function
from microbp.compiler.backends.llvm.register import Register
from microbp.compiler.ir import graph
from microbp.compiler.ir import structured as ir
from microbp.compiler.ir.structured import Failure, Node, Value
from microbp.engine import table
from microbp.ops import elementwise

_PREDICATES = {table.less: "slt", table.less_equal: "sle", table.greater: "sgt"}
_PREDICATES |= {table.greater_equal: "sge", table.equal: "eq", table.not_equal: "ne"}
_INSTRUCTIONS = {table.add: "add", table.subtract: "sub", table.multiply: "mul"}
_EXTREMES = {table.maximum: "llvm.smax.i64", table.minimum: "llvm.smin.i64"}
_LOGIC = {table.logical_and, table.logical_or, table.logical_xor, table.logical_not}


def kind_of(x: Value | ir.Field) -> str:
    return "i64" if x.is_integer else "double"


class Numbers:
    """Each value is a `Register`, or the name of an integer. It is converted where it is used."""

    def __init__(self, code: Function, fail_if: Callable[[str, Failure], None]) -> None:
        self._code, self._fail_if = code, fail_if
        self.known: dict[Value, Register | str] = {}

    def define(self, x: Value, name: str) -> None:
        self.known[x] = name if x.is_integer else Register(self._code, name)

    def integer(self, x: Value) -> str:
        if x.constant is not None:
            return str(int(x.constant))
        found = self.known[x]
        return found if isinstance(found, str) else self._code.let(f"zext i1 {found.truth} to i64")

    def float(self, x: Value) -> Register:
        code = self._code
        if x.constant is not None:
            return Register(code, code.constant(float(x.constant)))
        found = self.known[x]
        if isinstance(found, str):
            return Register(code, code.let(f"sitofp i64 {found} to double"))
        return found

    def truth(self, x: Value) -> str:
        found = self.known.get(x)
        if isinstance(found, str):
            return self._code.let(f"icmp ne i64 {found}, 0")
        return self.float(x).truth

    def of_kind(self, kind: str, x: Value) -> str:
        return self.integer(x) if kind == "i64" else self.float(x).number

    def _truth(self, name: str) -> Register:
        return Register(self._code, name, is_truth=True)

    def _check(self, is_wrong: str, node: Node) -> None:
        if node.failure is not None:
            self._fail_if(self._code.let(is_wrong), node.failure)

    def write(self, node: Node) -> None:
        op, operands, code = node.op, node.operands, self._code
        if op is graph.GUARD:
            self._check(f"xor i1 {self.truth(operands[0])}, true", node)
            return
        result: Register | str
        if op is ir.TO_INTEGER:
            x = self.float(operands[0])
            is_whole = (abs(x) < float(ir.LAST_EXACT)) & (x.intrinsic("trunc") == x)
            self._check(f"xor i1 {is_whole.truth}, true", node)
            result = code.let(f"fptosi double {x.number} to i64")
        elif op is table.where:
            kind = kind_of(node.result)
            choices = ", ".join(f"{kind} {self.of_kind(kind, x)}" for x in operands[1:])
            self.define(node.result, code.let(f"select i1 {self.truth(operands[0])}, {choices}"))
            return
        elif op in _PREDICATES and all(x.is_integer for x in operands):
            left, right = map(self.integer, operands)
            result = self._truth(code.let(f"icmp {_PREDICATES[op]} i64 {left}, {right}"))
        elif node.result.is_integer and op not in ir.CONDITIONS:
            result = self._on_integers(node, *map(self.integer, operands))
        elif node.detail is ir.IN_ANY_ORDER:
            left, right = (self.float(x).number for x in operands)
            result = Register(code, code.let(f"fadd reassoc double {left}, {right}"))
        else:
            form = form_of(op)
            assert form is not None
            if op in _LOGIC:
                result = form(*(self._truth(self.truth(x)) for x in operands))
            else:
                result = form(*map(self.float, operands))
        self.known[node.result] = result

    def _on_integers(self, node: Node, x: str, y: str = "") -> str:
        op, code = node.op, self._code
        if op is ir.WITHIN:
            if node.operands[1].low < 0:
                y = code.call("i64", "llvm.smax.i64", ("i64", y), ("i64", 0))
            self._check(f"icmp uge i64 {x}, {y}", node)
            return x
        if op is table.copy:
            return x
        if op in _EXTREMES:
            return code.call("i64", _EXTREMES[op], ("i64", x), ("i64", y))
        if op in _INSTRUCTIONS:
            return self._exact(_INSTRUCTIONS[op], x, y, node)
        if op is table.negative:
            return self._exact("sub", "0", x, node)
        if op is table.absolute:
            opposite = self._exact("sub", "0", x, node)
            return code.call("i64", "llvm.smax.i64", ("i64", x), ("i64", opposite))
        return self._divided(node, x, y)

    def _exact(self, instruction: str, x: str, y: str, node: Node) -> str:
        code = self._code
        if node.failure is None:
            return code.let(f"{instruction} nsw i64 {x}, {y}")
        name = f"llvm.s{instruction}.with.overflow.i64"
        both = code.call("{i64, i1}", name, ("i64", x), ("i64", y))
        self._check(f"extractvalue {{i64, i1}} {both}, 1", node)
        return code.let(f"extractvalue {{i64, i1}} {both}, 0")

    def _divided(self, node: Node, x: str, y: str) -> str:
        """As in Python, the quotient is rounded down. The processor must not trap."""
        let, (dividend, divisor) = self._code.let, node.operands
        is_quotient = node.op is elementwise.floor_divide
        self._check(f"icmp eq i64 {y}, 0", node)
        if dividend.low >= 0 and divisor.low >= 0:
            return let(f"{'udiv' if is_quotient else 'urem'} i64 {x}, {y}")
        is_lowest = let(f"icmp eq i64 {x}, {-ir.WIDEST - 1}")
        overflows = let(f"and i1 {is_lowest}, {let(f'icmp eq i64 {y}, -1')}")
        self._check(f"or i1 {overflows}, false", node)
        y = let(f"select i1 {overflows}, i64 1, i64 {y}")
        rest = let(f"srem i64 {x}, {y}")
        signs_differ = let(f"icmp slt i64 {let(f'xor i64 {rest}, {y}')}, 0")
        is_over = let(f"and i1 {signs_differ}, {let(f'icmp ne i64 {rest}, 0')}")
        if is_quotient:
            return let(f"sub i64 {let(f'sdiv i64 {x}, {y}')}, {let(f'zext i1 {is_over} to i64')}")
        return let(f"add i64 {rest}, {let(f'select i1 {is_over}, i64 {y}, i64 0')}")
