"""The names that a function's bytecode uses, so that it needs no source.

A name that is only written, as in `calls += 1` or `history.append(x)`, cannot change the result.
"""

import dis
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from types import CodeType

Keys = frozenset[str] | None  # the only keys that are looked up in a thing; None: all of it is used
Names = dict[str, Keys]

_KINDS = {
    **dict.fromkeys(["GLOBAL", "NAME", "FROM_DICT_OR_GLOBALS"], "globals"),
    **dict.fromkeys(["DEREF", "CLASSDEREF", "FROM_DICT_OR_DEREF"], "cells"),
    **dict.fromkeys(["ATTR", "METHOD", "SUPER_ATTR"], "attributes"),
}
_FILLERS = ("EXTENDED_ARG", "PUSH_NULL", "PRECALL", "KW_NAMES", "NOP")
_COLLECTING = ("append", "appendleft", "extend", "add")
_REFLECTING = {"getattr", "vars", "__dict__", "__getattribute__", "attrgetter", "methodcaller",
               "asdict", "astuple", "replace"}  # fmt: skip


@dataclass
class Reads:
    globals: Names = field(default_factory=dict)
    cells: Names = field(default_factory=dict)
    attributes: Names = field(default_factory=dict)
    imports: set[tuple[str, int]] = field(default_factory=set)  # with the count of leading dots
    given_constants: dict[str, bool] = field(default_factory=dict)  # is each use `name(123)`?
    places: set[tuple[str, int]] = field(default_factory=set)  # of the code, and that inside it
    reflects: bool = False  # whether it gets attributes by names that it computes


def add(names: Names, name: str, keys: Keys) -> None:
    known = names.get(name, frozenset())
    names[name] = None if keys is None or known is None else known | keys


def place_of(code: CodeType) -> tuple[str, int]:
    return code.co_filename, code.co_firstlineno


@lru_cache(maxsize=1024)
def reads_of(code: CodeType, filename: str) -> Reads:
    """For this code and all inside it. Equal code in two files differs only by `filename`."""
    reads = Reads()
    for part in _parts(code):
        reads.places.add(place_of(part))
        _scan([x for x in dis.get_instructions(part) if x.opname not in _FILLERS], reads)
    return reads


def _parts(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _parts(constant)


def _scan(steps: list[dis.Instruction], reads: Reads) -> None:
    # The target of `a.b[k] += v` starts where the statement does.
    updates = {_start(x) for x in steps if x.opname == "BINARY_OP" and x.argrepr.endswith("=")}
    for k, step in enumerate(steps):
        action, _, kind = step.opname.partition("_")
        after = steps[k + 1 : k + 5]
        if action in ("LOAD", "STORE", "DELETE") and kind in _KINDS:
            is_updated = _start(step) in updates and None not in _start(step)
            keys = _keys_used(after) if action == "LOAD" and not is_updated else frozenset()
            add(getattr(reads, _KINDS[kind]), step.argval, keys)
            if action == "LOAD":
                _note_call(step.argval, after, reads)
        elif step.opname == "IMPORT_FROM":
            add(reads.attributes, step.argval, None)
            reads.given_constants[step.argval] = False
        elif step.opname == "IMPORT_NAME":
            reads.imports.add((step.argval, steps[k - 2].argval))
        elif step.opname == "MATCH_CLASS":
            add(reads.globals, "isinstance", None)
            reads.reflects = True


def _start(step: dis.Instruction) -> tuple[int | None, int | None]:
    return (step.positions.lineno, step.positions.col_offset) if step.positions else (None, None)


def _is_constant(step: dis.Instruction, kind: type) -> bool:
    return step.opname in ("LOAD_CONST", "LOAD_SMALL_INT") and isinstance(step.argval, kind)


def _keys_used(after: list[dis.Instruction]) -> Keys:
    first, second = after[0], after[min(1, len(after) - 1)]
    if first.opname in ("LOAD_METHOD", "LOAD_ATTR") and first.argval in _COLLECTING:
        return frozenset()
    if _is_constant(first, object) and second.opname == "STORE_SUBSCR":
        return frozenset()
    if _is_constant(first, str) and (second.opname == "BINARY_SUBSCR" or second.argrepr == "[]"):
        return frozenset([first.argval])
    return None


def _note_call(name: str, after: list[dis.Instruction], reads: Reads) -> None:
    known = reads.given_constants.get(name, True)
    reads.given_constants[name] = known and _is_constant(after[0], int)
    if name in ("getattr", "hasattr") and len(after) > 2 and _is_constant(after[1], str):
        add(reads.attributes, after[1].argval, None)
        reads.reflects |= not after[1].argval.isidentifier() or after[2].opname == "BINARY_OP"
    elif name in _REFLECTING or name == "hasattr":
        reads.reflects = True
