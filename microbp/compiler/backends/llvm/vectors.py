"""Move vectors between memory and registers. Only the first `live` lanes touch memory."""

from collections.abc import Callable

from microbp.compiler.backends.llvm.ir import Function
from microbp.compiler.backends.llvm.register import Register


def first_lanes(code: Function, live: int) -> Register:
    truths = ", ".join(f"i1 {int(lane < live)}" for lane in range(code.lanes))
    return Register(code, f"<{truths}>", is_truth=True)


def _masked(code: Function, action: str, live: int) -> tuple[str, tuple[str, str], tuple[str, str]]:
    mask = code.truth, first_lanes(code, live).truth
    return f"llvm.masked.{action}.v{code.lanes}f64.p0", ("i32", "8"), mask


def load(code: Function, address: str, stride: int, live: int) -> Register:
    if not stride:
        return Register(code, code.spread("double", code.load("double", address)))
    if abs(stride) == 1 and live == code.lanes:
        if stride == 1:
            return Register(code, code.load(code.float, address))
        backwards = code.load(code.float, code.at(address, 1 - live))
        return Register(code, code.shuffle(code.float, backwards, reversed(range(live))))
    if stride == 1:
        name, *options = _masked(code, "load", live)
        others = code.float, "zeroinitializer"
        return Register(code, code.call(code.float, name, ("ptr", address), *options, others))
    return load_each(code, [code.at(address, lane * stride) for lane in range(live)])


def load_each(code: Function, addresses: list[str]) -> Register:
    if code.lanes == 1:
        return Register(code, code.load("double", addresses[0]))
    vector = "zeroinitializer"
    for lane, address in enumerate(addresses):
        x = code.load("double", address)
        vector = code.let(f"insertelement {code.float} {vector}, double {x}, i32 {lane}")
    return Register(code, vector)


def _lanes(code: Function, x: Register, live: int) -> list[str]:
    vector = x.number
    if code.lanes == 1:
        return [vector]
    return [code.let(f"extractelement {code.float} {vector}, i32 {k}") for k in range(live)]


def store(code: Function, x: Register, address: str, stride: int, live: int) -> None:
    if stride != 1:
        for lane, number in enumerate(_lanes(code, x, live if stride else 1)):
            code.store("double", number, code.at(address, lane * stride))
    elif live == code.lanes:
        code.store(code.float, x.number, address)
    else:
        name, *options = _masked(code, "store", live)
        code.call("void", name, (code.float, x.number), ("ptr", address), *options)


def add_each(code: Function, x: Register, addresses: list[str]) -> None:
    """Add one lane after another, since two may have the same address."""
    for number, address in zip(_lanes(code, x, len(addresses)), addresses, strict=True):
        before = code.load("double", address)
        code.store("double", code.let(f"fadd double {before}, {number}"), address)


def across_lanes(x: Register, combine: Callable[[Register, Register], Register]) -> Register:
    """All the lanes combined, in the first of them."""
    code, half = x.code, x.code.lanes
    while half := half // 2:
        partners = code.shuffle(code.float, x.number, (i ^ half for i in range(code.lanes)))
        x = combine(x, Register(code, partners))
    return x
