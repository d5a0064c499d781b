"""Write the text of one LLVM function."""

import struct
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


def bits_of(x: float) -> int:
    return int.from_bytes(struct.pack("<d", x), "little")


class Function:
    """Lines of IR on floats (`lanes` is 1) or on vectors of them. Values are named by strings."""

    def __init__(self, header: str, lanes: int, declared: set[str]) -> None:
        self.lanes = lanes
        self.float, self.integer, self.truth = map(self.wide, ("double", "i64", "i1"))
        self._lines = [f"define {header} nounwind {{", "start:"]
        self._label = "start"
        self._reserved: list[str] = []
        self._declared = declared

    def text(self) -> str:
        return "\n".join([*self._lines[:2], *self._reserved, *self._lines[2:], "}"])

    def reserved(self, kind: str) -> str:
        """The address of room on the stack, which a loop does not take anew in each round."""
        self._reserved.append(f"%r{len(self._reserved)} = alloca {kind}")
        return f"%r{len(self._reserved) - 1}"

    def wide(self, kind: str) -> str:
        return kind if self.lanes == 1 else f"<{self.lanes} x {kind}>"

    def do(self, instruction: str) -> None:
        self._lines.append(instruction)

    def let(self, instruction: str) -> str:
        name = f"%v{len(self._lines)}"
        self._lines.append(f"{name} = {instruction}")
        return name

    def constant(self, x: float) -> str:
        return self._repeated("double", self.single(x))

    def single(self, x: float) -> str:
        return f"0x{bits_of(x):016X}"

    def _repeated(self, kind: str, text: str) -> str:
        return text if self.lanes == 1 else f"<{', '.join([f'{kind} {text}'] * self.lanes)}>"

    def whole(self, n: int) -> str:
        return self._repeated("i64", str(n))

    def spread(self, kind: str, x: str) -> str:
        """One number in every lane."""
        if self.lanes == 1:
            return x
        first = self.let(f"insertelement {self.wide(kind)} poison, {kind} {x}, i32 0")
        return self.shuffle(self.wide(kind), first, [0] * self.lanes)

    def shuffle(self, kind: str, vector: str, picks: Iterable[int]) -> str:
        """A vector of the entries picked from another, whose type is `kind`."""
        order = f"{self.wide('i32')} <{', '.join(f'i32 {k}' for k in picks)}>"
        return self.let(f"shufflevector {kind} {vector}, {kind} poison, {order}")

    def lanes_below(self, count: str, first: int = 0) -> str:
        """For each lane, numbered from `first`, whether its number is below `count`."""
        numbers = ", ".join(f"i64 {first + lane}" for lane in range(self.lanes))
        return self.let(f"icmp sgt {self.integer} {self.spread('i64', count)}, <{numbers}>")

    def least(self, x: str, y: object) -> str:
        return self.call("i64", "llvm.smin.i64", ("i64", x), ("i64", y))

    def call(self, kind: str, name: str, *args: tuple[str, object]) -> str:
        """Call an outside function on (type, value) pairs."""
        self._declared.add(f"declare {kind} @{name}({', '.join(t for t, _ in args)}) nounwind")
        call = f"call {kind} @{name}({', '.join(f'{t} {x}' for t, x in args)})"
        if kind == "void":
            self.do(call)
            return ""
        return self.let(call)

    def at(self, pointer: str, index: object) -> str:
        """The address `index` words of 8 bytes past a pointer."""
        if index == 0:
            return pointer
        return self.let(f"getelementptr double, ptr {pointer}, i64 {index}")

    def load(self, kind: str, pointer: str) -> str:
        return self.let(f"load {kind}, ptr {pointer}, align 1")

    def store(self, kind: str, x: str, pointer: str) -> None:
        self.do(f"store {kind} {x}, ptr {pointer}, align 1")

    def new_label(self) -> str:
        """A name that no other label has, once a line has been written after this call."""
        return f"b{len(self._lines)}"

    def label(self, name: str) -> None:
        self._lines.append(f"{name}:")
        self._label = name

    def leave_if(self, condition: str, target: str) -> None:
        onward = f"l{len(self._lines)}"
        self.do(f"br i1 {condition}, label %{target}, label %{onward}")
        self.label(onward)

    @contextmanager
    def only_if(self, condition: str) -> Iterator[None]:
        end = f"l{len(self._lines)}.end"
        self.leave_if(self.let(f"xor i1 {condition}, true"), end)
        yield
        self.do(f"br label %{end}")
        self.label(end)

    @contextmanager
    def counting(self, stop: object, step: int = 1) -> Iterator[str]:
        """`for i in range(0, stop, step)` around the lines written inside."""
        name, before = f"l{len(self._lines)}", self._label
        self.do(f"br label %{name}")
        self.label(name)
        i = self.let(f"phi i64 [0, %{before}], [%{name}.next, %{name}.again]")
        self.leave_if(self.let(f"icmp sge i64 {i}, {stop}"), f"{name}.end")
        yield i
        self.do(f"br label %{name}.again")
        self.label(f"{name}.again")
        self.do(f"%{name}.next = add i64 {i}, {step}")
        self.do(f"br label %{name}")
        self.label(f"{name}.end")

    @contextmanager
    def carrying(
        self, stop: int, step: int, kinds: str | list[str], firsts: list[str]
    ) -> Iterator[tuple[str, list[str]]]:
        """Like `counting`, for at least one round, with values that pass from each to the next.

        The body finds them in the list, and leaves the next ones there.
        """
        name, before = f"l{len(self._lines)}", self._label
        self.do(f"br label %{name}")
        self.label(name)
        i = self.let(f"phi i64 [0, %{before}], [%{name}.next, %{name}.again]")
        line = len(self._lines)
        kinds = [kinds] * len(firsts) if isinstance(kinds, str) else kinds
        pairs = zip(kinds, firsts, strict=True)
        carried = [self.let(f"phi {kind} [{first}, %{before}]") for kind, first in pairs]
        yield i, carried
        for k, x in enumerate(carried):
            self._lines[line + k] += f", [{x}, %{name}.again]"
        self.do(f"br label %{name}.again")
        self.label(f"{name}.again")
        self.do(f"%{name}.next = add nsw i64 {i}, {step}")
        self.leave_if(self.let(f"icmp slt i64 %{name}.next, {stop}"), name)
