"""A syntax tree for a function that has no source, made from its bytecode.

The tree means what the code does, and is not what anybody would write. Each value on Python's
stack gets a variable, and each basic block a branch in a loop:

    lambda x: x if x > 0 else -x        while True:
                                            if <pc> == 0:
                                                <t0> = x
                                                <t1> = <t0> > 0
                                                <pc> = 1 if <t1> else 2
                                            if <pc> == 1:
                                                ...

Class bodies, `await`, `except*` and unknown instructions are `Unsupported`.
"""

import ast
import dis
import inspect
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from types import CodeType
from typing import Any, NamedTuple, TypeAlias

from microbp.follow.rewrite.rewriter import hook

_NEWEST = (3, 15)  # an instruction may keep its name and change its meaning
_PC, _HANDLED, _ERROR = "<pc>", "<handled>", "<error>"
_EXHAUSTED = object()
_BINARY: dict[str, ast.operator] = {
    **{"+": ast.Add(), "-": ast.Sub(), "*": ast.Mult(), "/": ast.Div(), "**": ast.Pow()},
    **{"%": ast.Mod(), "//": ast.FloorDiv(), "@": ast.MatMult(), "&": ast.BitAnd()},
    **{"|": ast.BitOr(), "^": ast.BitXor(), "<<": ast.LShift(), ">>": ast.RShift()},
}
_COMPARING: dict[str, ast.cmpop] = {
    **{"<": ast.Lt(), "<=": ast.LtE(), ">": ast.Gt(), ">=": ast.GtE()},
    **{"==": ast.Eq(), "!=": ast.NotEq()},
}
_UNARY = {"NEGATIVE": ast.USub, "POSITIVE": ast.UAdd, "INVERT": ast.Invert, "NOT": ast.Not}
_CONVERSIONS = (-1, *map(ord, "sra"))
_IDLE = ("NOP", "RESUME", "EXTENDED_ARG", "COPY_FREE_VARS", "MAKE_CELL", "NOT_TAKEN", "PRECALL")
# `dis.stack_effect` is not what these do, in some release.
_IRREGULAR = ("PRECALL", "CALL", "RETURN_GENERATOR", "MAKE_FUNCTION", "SET_FUNCTION_ATTRIBUTE")


class Unsupported(Exception):
    """The code has an instruction that cannot be translated."""


@dataclass(frozen=True)
class _Hidden:
    """A variable that is put aside while an inlined comprehension uses its name."""

    name: str
    alias: str
    is_cell: bool


@dataclass(frozen=True)
class _Closure:
    """Variables whose cells are on their way to a nested function."""

    names: tuple[str, ...]


# What is on the stack. None is CPython's NULL, or a value that nobody reads.
Entry: TypeAlias = ast.expr | _Hidden | _Closure | None


class _Start(NamedTuple):
    """What is known on entering a block."""

    stack: tuple[Entry, ...]
    handlers: int  # how many `except` blocks it lies in


def decompiled(code: CodeType) -> tuple[ast.Module, dict[str, object]]:
    """A module whose one function holds one like the code, and the objects for its constants."""
    if sys.implementation.name != "cpython" or sys.version_info[:2] > _NEWEST:
        raise Unsupported(sys.version)
    constants: dict[str, object] = {}
    inner = _Function(code, {}, constants).definition(code.co_name)
    outer = _define(
        "<scope>",
        ast.arguments([], list(map(ast.arg, code.co_freevars)), None, [], [], None, []),
        [inner],
    )
    if code.co_name not in code.co_freevars:
        outer.body.insert(0, ast.Global([code.co_name]))
    outer.lineno = outer.end_lineno = code.co_firstlineno
    return ast.Module([ast.fix_missing_locations(_unshared(outer))], []), constants


class _Function:
    """Translates one code object. Each `op_` method does what that instruction does."""

    def __init__(
        self, code: CodeType, aliases: dict[str, str], constants: dict[str, object]
    ) -> None:
        if code.co_flags & (inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR):
            raise Unsupported("async")
        self.code, self.aliases, self.constants = code, aliases, constants
        self.instructions = list(dis.get_instructions(code))
        self.places = {x.offset: k for k, x in enumerate(self.instructions)}
        self.ranges = [
            entry
            for entry in dis.Bytecode(code).exception_entries  # type: ignore[attr-defined]
            # The tree's generator gets this handler of StopIteration by itself.
            if self.instructions[self.places[entry.target]].opname != "CALL_INTRINSIC_1"
        ]
        self.leaders = {0, *(x.argval for x in self.instructions if x.opcode in dis.hasjrel)}
        self.leaders |= {x for entry in self.ranges for x in (entry.start, entry.end, entry.target)}
        self.globals: set[str] = set()
        self.starts = {0: _Start((), 0)}
        self.waiting = [0]
        # The rest is about the block in hand.
        self.stack: list[Any] = []
        self.body: list[ast.stmt] = []
        self.values: dict[str, ast.expr] = {}  # what each temporary variable was set to
        self.keywords: tuple[str, ...] = ()
        self.position = self.handlers = 0
        self.is_over = False

    def definition(self, name: str) -> ast.FunctionDef:
        blocks: dict[int, list[ast.stmt]] = {}
        while self.waiting:
            start = self.waiting.pop()
            blocks[start] = self._block(start)
        body = blocks[0]
        if len(blocks) > 1 or self.leaders != {0}:
            branches: list[ast.stmt] = [
                ast.If(ast.Compare(_load(_PC), [ast.Eq()], [ast.Constant(k)]), blocks[k], [])
                for k in sorted(blocks)
            ]
            body = [_set(_PC, ast.Constant(0)), _set(_HANDLED, ast.Constant(None))]
            body.append(ast.While(ast.Constant(True), branches, []))
        if self.code.co_flags & inspect.CO_GENERATOR:
            body.append(ast.Expr(ast.Yield()))
        if free := [self.aliases.get(x, x) for x in self.code.co_freevars]:
            body.insert(0, ast.Nonlocal(free))
        if self.globals:
            body.insert(0, ast.Global(sorted(self.globals)))
        function = _define(name, _parameters(self.code), body)
        function.lineno = function.end_lineno = self.code.co_firstlineno
        return function

    def _block(self, start: int) -> list[ast.stmt]:
        entered = self.starts[start]
        self.stack, self.handlers = list(entered.stack), entered.handlers
        self.body, self.values, self.is_over = [], {}, False
        self.position = self.places[start]
        while not self.is_over:
            instruction, count = self.instructions[self.position], len(self.body)
            self.position += 1
            self._translate(instruction)
            if (
                not self.is_over
                and (offset := self.instructions[self.position].offset) in self.leaders
            ):
                self._jump(offset)
            _locate(self.body[count:], instruction)
        body = self.body
        if entered.handlers:  # so that `raise` and `sys.exception()` find the exception
            body = [self._try([ast.Raise(_load(_HANDLED))], None, body)]
        for entry in self.ranges:
            if entry.start <= start < entry.end:
                self.stack = [*entered.stack[: entry.depth], *[None] * entry.lasti, _load(_ERROR)]
                self.handlers = entered.handlers
                body = [self._try(body, _ERROR, self._going_to(entry.target))]
        return body

    def _try(self, body: list[ast.stmt], name: str | None, handler: list[ast.stmt]) -> ast.stmt:
        return ast.Try(
            body, [ast.ExceptHandler(self._constant(BaseException), name, handler)], [], []
        )

    def _translate(self, x: dis.Instruction) -> None:
        name, depth = x.opname, len(self.stack)
        parts = re.findall(r"(?:LOAD|STORE)_FAST", name)
        if len(parts) == 2:  # two instructions in one
            for part, variable in zip(parts, x.argval, strict=True):
                getattr(self, f"op_{part}")(x._replace(argval=variable))
        elif name.startswith("POP_JUMP"):
            self._pop_jump(x)
        elif name.startswith("UNARY_"):
            self._push(ast.UnaryOp(_UNARY[name[6:]](), self.stack.pop()))
        elif name not in _IDLE:
            if (method := getattr(self, f"op_{name}", None)) is None:
                raise Unsupported(name)
            method(x)
        if not self.is_over and name not in _IRREGULAR and len(self.stack) - depth != _effect(x):
            raise Unsupported(name)

    # The stack

    def _new(self) -> str:
        self.values[name := f"<t{len(self.values)}>"] = ast.Constant(None)
        return name

    def _push(self, value: ast.expr, nulls: int = 0) -> None:
        self.body.append(_set(name := self._new(), value))
        self.values[name] = value
        self.stack += [_load(name), *[None] * nulls]

    def _take(self, count: int | None) -> list[Any]:
        start = len(self.stack) - (count or 0)
        taken, self.stack[start:] = self.stack[start:], []
        return taken

    def _constant(self, value: object) -> ast.expr:
        if isinstance(value, slice):
            return ast.Slice(*map(ast.Constant, (value.start, value.stop, value.step)))
        if isinstance(value, tuple) and any(isinstance(x, slice | tuple) for x in value):
            return ast.Tuple(list(map(self._constant, value)), ast.Load())
        if callable(value) or value is _EXHAUSTED:
            self.constants[name := f"<microbp's object {id(value)}>"] = value
            return ast.Constant(name)
        return ast.Constant(value)  # type: ignore[arg-type]

    def _call(self, function: Callable[..., object], *args: ast.expr) -> ast.expr:
        return ast.Call(self._constant(function), list(args), [])

    def _do(self, owner: ast.expr, method: str, *args: ast.expr) -> None:
        self.body.append(ast.Expr(ast.Call(_attribute(owner, method), list(args), [])))

    def op_POP_TOP(self, x: dis.Instruction) -> None:
        self._take(-_effect(x))

    op_END_FOR = op_POP_ITER = op_POP_TOP

    def op_PUSH_NULL(self, x: dis.Instruction) -> None:
        self.stack.append(None)

    op_RETURN_GENERATOR = op_PUSH_NULL

    def op_COPY(self, x: dis.Instruction) -> None:
        self.stack.append(self.stack[-x.argval])

    def op_SWAP(self, x: dis.Instruction) -> None:
        self.stack[-1], self.stack[-x.argval] = self.stack[-x.argval], self.stack[-1]

    def op_LOAD_CONST(self, x: dis.Instruction) -> None:
        self.stack.append(self._constant(x.argval))

    op_LOAD_SMALL_INT = op_LOAD_CONST

    def op_LOAD_COMMON_CONSTANT(self, x: dis.Instruction) -> None:
        self.stack.append(self._constant(vars(dis)["_common_constants"][x.arg]))

    def op_LOAD_ASSERTION_ERROR(self, x: dis.Instruction) -> None:
        self.stack.append(self._constant(AssertionError))

    # Variables

    def _hidden(self, name: str) -> _Hidden | None:
        found = (x for x in reversed(self.stack) if isinstance(x, _Hidden) and x.name == name)
        return next(found, None)

    def _variable(self, x: dis.Instruction) -> str:
        name: str = x.argval
        if x.opname.endswith("GLOBAL"):
            self.globals.add(name)
            return name
        return hidden.alias if (hidden := self._hidden(name)) else self.aliases.get(name, name)

    def op_LOAD_DEREF(self, x: dis.Instruction) -> None:
        self._push(_load(self._variable(x)))

    def op_LOAD_GLOBAL(self, x: dis.Instruction) -> None:
        self._push(_load(self._variable(x)), nulls=_effect(x) - 1)
        if _effect(x) == 2 and sys.version_info < (3, 13):
            self.stack += reversed(self._take(2))

    def op_LOAD_FAST(self, x: dis.Instruction) -> None:
        hidden, cells = self._hidden(x.argval), self.code.co_cellvars + self.code.co_freevars
        if hidden.is_cell if hidden else x.argval in cells:
            self.stack.append(_Closure((self._variable(x),)))
        else:
            self.op_LOAD_DEREF(x)

    op_LOAD_FAST_CHECK = op_LOAD_FAST_BORROW = op_LOAD_CLOSURE = op_LOAD_FAST

    def op_LOAD_FAST_AND_CLEAR(self, x: dis.Instruction) -> None:
        is_cell = self.instructions[self.position].opname == "MAKE_CELL"
        self.stack.append(_Hidden(x.argval, f"<{x.argval} {id(self.code)} {x.offset}>", is_cell))

    def op_STORE_FAST(self, x: dis.Instruction) -> None:
        if not isinstance(value := self.stack.pop(), _Hidden):
            self.body.append(_set(self._variable(x), value))

    op_STORE_DEREF = op_STORE_GLOBAL = op_STORE_FAST

    def op_DELETE_FAST(self, x: dis.Instruction) -> None:
        self.body.append(ast.Delete([ast.Name(self._variable(x), ast.Del())]))

    op_DELETE_DEREF = op_DELETE_GLOBAL = op_DELETE_FAST

    def op_IMPORT_NAME(self, x: dis.Instruction) -> None:
        level, names = (entry.value for entry in self._take(2))
        if level:
            raise Unsupported("a relative import")
        module, name = x.argval, self._new()
        if names:  # which may be modules that are not loaded yet
            self.body.append(ast.ImportFrom(module, [ast.alias(part, name) for part in names], 0))
        modules = [module] if names else [module, module.partition(".")[0]]
        self.body.append(ast.Import([ast.alias(part, name) for part in modules]))
        self.stack.append(_load(name))

    def op_IMPORT_FROM(self, x: dis.Instruction) -> None:
        self._push(_attribute(self.stack[-1], x.argval))

    # Attributes and items

    def op_LOAD_ATTR(self, x: dis.Instruction) -> None:
        self._push(_attribute(self.stack.pop(), x.argval), nulls=_effect(x))

    op_LOAD_METHOD = op_LOAD_ATTR

    def op_LOAD_SUPER_ATTR(self, x: dis.Instruction) -> None:
        function, *args = self._take(3)
        self._push(_attribute(ast.Call(function, args, []), x.argval), nulls=_effect(x) + 2)

    def op_STORE_ATTR(self, x: dis.Instruction) -> None:
        value, owner = self._take(2)
        self.body.append(ast.Assign([ast.Attribute(owner, x.argval, ast.Store())], value))

    def op_DELETE_ATTR(self, x: dis.Instruction) -> None:
        self.body.append(ast.Delete([ast.Attribute(self.stack.pop(), x.argval, ast.Del())]))

    def _subscript(self, x: dis.Instruction, context: ast.expr_context) -> ast.expr:
        index = ast.Slice(*self._take(2)) if x.opname.endswith("SLICE") else self.stack.pop()
        return ast.Subscript(self.stack.pop(), index, context)

    def op_BINARY_SUBSCR(self, x: dis.Instruction) -> None:
        self._push(self._subscript(x, ast.Load()))

    def op_STORE_SUBSCR(self, x: dis.Instruction) -> None:
        self.body.append(ast.Assign([self._subscript(x, ast.Store())], self.stack.pop()))

    op_BINARY_SLICE, op_STORE_SLICE = op_BINARY_SUBSCR, op_STORE_SUBSCR

    def op_DELETE_SUBSCR(self, x: dis.Instruction) -> None:
        self.body.append(ast.Delete([self._subscript(x, ast.Del())]))

    # Operators

    def op_BINARY_OP(self, x: dis.Instruction) -> None:
        if x.argrepr == "[]":
            self.op_BINARY_SUBSCR(x)
        elif x.argrepr in _BINARY:
            left, right = self._take(2)
            self._push(ast.BinOp(left, _BINARY[x.argrepr], right))
        else:
            left, right = self._take(2)
            self._push(left)
            target = ast.Name(self.stack[-1].id, ast.Store())
            self.body.append(ast.AugAssign(target, _BINARY[x.argrepr[:-1]], right))

    def _compare(self, op: ast.cmpop) -> None:
        left, right = self._take(2)
        self._push(ast.Compare(left, [op], [right]))

    def op_COMPARE_OP(self, x: dis.Instruction) -> None:
        self._compare(_COMPARING[x.argval])
        if x.argrepr.startswith("bool"):
            self.op_TO_BOOL(x)

    def op_IS_OP(self, x: dis.Instruction) -> None:
        self._compare(ast.IsNot() if x.arg else ast.Is())

    def op_CONTAINS_OP(self, x: dis.Instruction) -> None:
        self._compare(ast.NotIn() if x.arg else ast.In())

    def op_TO_BOOL(self, x: dis.Instruction) -> None:
        self._push(ast.IfExp(self.stack.pop(), ast.Constant(True), ast.Constant(False)))

    def op_CALL_INTRINSIC_1(self, x: dis.Instruction) -> None:
        if x.argrepr == "INTRINSIC_UNARY_POSITIVE":
            self._push(ast.UnaryOp(ast.UAdd(), self.stack.pop()))
        elif x.argrepr == "INTRINSIC_LIST_TO_TUPLE":
            self.op_LIST_TO_TUPLE(x)
        else:
            raise Unsupported(x.argrepr)

    # Containers and strings

    def op_BUILD_TUPLE(self, x: dis.Instruction) -> None:
        parts = self._take(x.arg)
        if parts and isinstance(parts[0], _Closure):
            self.stack.append(_Closure(tuple(part.names[0] for part in parts)))
        else:
            self._push(ast.Tuple(parts, ast.Load()))

    def op_BUILD_LIST(self, x: dis.Instruction) -> None:
        self._push(ast.List(self._take(x.arg), ast.Load()))

    def op_BUILD_SET(self, x: dis.Instruction) -> None:
        self._push(ast.Set(self._take(x.arg)) if x.arg else self._call(set))

    def op_BUILD_MAP(self, x: dis.Instruction) -> None:
        parts = self._take(2 * x.argval)
        self._push(ast.Dict(parts[::2], parts[1::2]))

    def op_BUILD_CONST_KEY_MAP(self, x: dis.Instruction) -> None:
        keys: list[Any] = self._items(self.stack.pop())
        self._push(ast.Dict(keys, self._take(x.arg)))

    def op_BUILD_SLICE(self, x: dis.Instruction) -> None:
        self.stack.append(ast.Slice(*self._take(x.arg)))

    def op_LIST_TO_TUPLE(self, x: dis.Instruction) -> None:
        self._push(self._call(tuple, self.stack.pop()))

    def op_LIST_APPEND(self, x: dis.Instruction) -> None:
        value, method = self.stack.pop(), x.opname.partition("_")[2].lower()
        self._do(self.stack[-x.argval], method.replace("merge", "update"), value)

    op_LIST_EXTEND = op_SET_ADD = op_SET_UPDATE = op_DICT_UPDATE = op_DICT_MERGE = op_LIST_APPEND

    def op_MAP_ADD(self, x: dis.Instruction) -> None:
        key, value = self._take(2)
        self.body.append(
            ast.Assign([ast.Subscript(self.stack[-x.argval], key, ast.Store())], value)
        )

    def op_UNPACK_SEQUENCE(self, x: dis.Instruction) -> None:
        names = [self._new() for _ in range(_effect(x) + 1)]
        targets: list[ast.expr] = [ast.Name(name, ast.Store()) for name in names]
        if x.opname == "UNPACK_EX":
            targets[x.argval & 255] = ast.Starred(targets[x.argval & 255], ast.Store())
        self.body.append(ast.Assign([ast.Tuple(targets, ast.Store())], self.stack.pop()))
        self.stack += map(_load, reversed(names))

    op_UNPACK_EX = op_UNPACK_SEQUENCE

    def op_FORMAT_VALUE(self, x: dis.Instruction) -> None:
        spec = _joined(self._take(1)) if _effect(x) else None
        conversion = _CONVERSIONS[(x.arg or 0) & 3]
        self._push(ast.JoinedStr([ast.FormattedValue(self.stack.pop(), conversion, spec)]))

    op_FORMAT_SIMPLE = op_FORMAT_WITH_SPEC = op_CONVERT_VALUE = op_FORMAT_VALUE

    def op_BUILD_STRING(self, x: dis.Instruction) -> None:
        self._push(_joined(self._take(x.arg)))

    def _items(self, entry: Any) -> list[ast.expr]:
        """The parts of a tuple that is a constant, or that this block has built."""
        value = self.values[entry.id] if isinstance(entry, ast.Name) else entry
        return (
            value.elts if isinstance(value, ast.Tuple) else list(map(self._constant, value.value))  # type: ignore[union-attr]
        )

    # Calls and functions

    def op_KW_NAMES(self, x: dis.Instruction) -> None:
        self.keywords = self.code.co_consts[x.arg or 0]

    def op_CALL(self, x: dis.Instruction) -> None:
        function, *args = filter(None, self._take(x.argval + 2))
        count = len(args) - len(self.keywords)
        named = list(map(ast.keyword, self.keywords, args[count:]))
        self._push(ast.Call(function, args[:count], named))
        self.keywords = ()

    def op_CALL_KW(self, x: dis.Instruction) -> None:
        self.keywords = self.stack.pop().value
        self.op_CALL(x)

    def op_CALL_FUNCTION_EX(self, x: dis.Instruction) -> None:
        function, args, *kwargs = filter(None, self._take(1 - _effect(x)))
        named = [ast.keyword(None, mapping) for mapping in kwargs]
        self._push(ast.Call(function, [ast.Starred(args, ast.Load())], named))

    def op_MAKE_FUNCTION(self, x: dis.Instruction) -> None:
        code = self.stack.pop().value
        given = {flag: self.stack.pop() for flag in (8, 4, 2, 1) if (x.arg or 0) & flag}
        while (later := self.instructions[self.position]).opname == "SET_FUNCTION_ATTRIBUTE":
            given[later.argval] = self.stack.pop()
            self.position += 1
        cells = dict(zip(code.co_freevars, given.get(8, _Closure(())).names, strict=True))
        name = code.co_name
        is_local = name in self.code.co_varnames + self.code.co_cellvars or name.startswith("<")
        function = _Function(code, cells, self.constants).definition(
            name if is_local else f"<{name}>"
        )
        parameters = function.args
        if 1 in given:
            parameters.defaults = self._items(given[1])
        if 2 in given:
            table: Any = self.values[given[2].id]
            named = {key.value: value for key, value in zip(table.keys, table.values, strict=True)}
            parameters.kw_defaults = [named.get(p.arg) for p in parameters.kwonlyargs]
        self.body.append(function)
        self._push(_load(function.name))

    def op_YIELD_VALUE(self, x: dis.Instruction) -> None:
        self._push(ast.Yield(self.stack.pop()))

    def op_GET_YIELD_FROM_ITER(self, x: dis.Instruction) -> None:
        """The `yield from` that `op_SEND` writes asks for the iterator."""

    def op_SEND(self, x: dis.Instruction) -> None:
        """It stands for the whole loop that sends and yields."""
        self.stack.pop()
        source = self.stack.pop() if _effect(x, jump=True) else self.stack[-1] or self.stack[-2]
        self._push(ast.YieldFrom(source))
        self._jump(x.argval)

    def op_END_SEND(self, x: dis.Instruction) -> None:
        self.stack.append(self._take(1 - _effect(x))[-1])

    def op_RETURN_VALUE(self, x: dis.Instruction) -> None:
        self._end(ast.Return(self.stack.pop()))

    def op_RETURN_CONST(self, x: dis.Instruction) -> None:
        self._end(ast.Return(self._constant(x.argval)))

    # Jumps

    def _end(self, *statements: ast.stmt) -> None:
        self.body += statements
        self.is_over = True

    def _going_to(self, target: int) -> list[ast.stmt]:
        """Statements that put the stack into the variables where the next block looks for it."""
        slots = [
            _load(f"<{k}>") if isinstance(x, ast.expr) else x for k, x in enumerate(self.stack)
        ]
        if target not in self.starts:
            self.starts[target] = _Start(tuple(slots), self.handlers)
            self.waiting.append(target)
        moves = [
            (ast.Name(slot.id, ast.Store()), x)
            for slot, x in zip(slots, self.stack, strict=True)
            if isinstance(slot, ast.Name) and getattr(x, "id", None) != slot.id
        ]
        targets, values = zip(
            (ast.Name(_PC, ast.Store()), ast.Constant(target)), *moves, strict=True
        )
        return [
            ast.Assign([ast.Tuple(list(targets), ast.Store())], ast.Tuple(list(values), ast.Load()))
        ]

    def _jump(self, target: int) -> None:
        self._end(*self._going_to(target))

    def _branch(
        self, test: ast.expr, x: dis.Instruction, onwards: list[Any], away: list[Any]
    ) -> None:
        """Jump if the test is true, with the stack `away`."""
        self.stack = away
        jumping = self._going_to(x.argval)
        self.stack = onwards
        self._end(ast.If(test, jumping, self._going_to(self.instructions[self.position].offset)))

    def op_JUMP_FORWARD(self, x: dis.Instruction) -> None:
        self._jump(x.argval)

    op_JUMP_BACKWARD = op_JUMP_BACKWARD_NO_INTERRUPT = op_JUMP_FORWARD

    def _pop_jump(self, x: dis.Instruction) -> None:
        self._branch(_test(x.opname, self.stack.pop()), x, self.stack, self.stack)

    def op_JUMP_IF_TRUE_OR_POP(self, x: dis.Instruction) -> None:
        self._branch(_test(x.opname, self.stack[-1]), x, self.stack[:-1], self.stack)

    op_JUMP_IF_FALSE_OR_POP = op_JUMP_IF_TRUE_OR_POP

    def op_GET_ITER(self, x: dis.Instruction) -> None:
        self._push(self._call(iter, self.stack.pop()), nulls=_effect(x))

    def op_FOR_ITER(self, x: dis.Instruction) -> None:
        iterator, exhausted = self.stack[-1] or self.stack[-2], self._constant(_EXHAUSTED)
        away = self.stack[:-1] if _effect(x, jump=True) < 0 else [*self.stack, None]
        self._push(self._call(next, iterator, exhausted))
        self._branch(ast.Compare(self.stack[-1], [ast.Is()], [exhausted]), x, self.stack, away)

    # Patterns

    def _match(self, subject: ast.expr, pattern: ast.pattern, yes: ast.expr, no: object) -> None:
        name = self._new()
        cases = [
            ast.match_case(pattern, None, [_set(name, yes)]),
            ast.match_case(ast.MatchAs(), None, [_set(name, self._constant(no))]),
        ]
        self.body.append(ast.Match(subject, cases))
        self.stack.append(_load(name))

    def op_MATCH_SEQUENCE(self, x: dis.Instruction) -> None:
        self._match(self.stack[-1], ast.MatchSequence([ast.MatchStar()]), ast.Constant(True), False)

    def op_MATCH_MAPPING(self, x: dis.Instruction) -> None:
        self._match(self.stack[-1], ast.MatchMapping([], []), ast.Constant(True), False)

    def op_MATCH_CLASS(self, x: dis.Instruction) -> None:
        subject, kind, keywords = self._take(3)
        names = [self._new() for _ in range(x.argval + len(keywords.value))]
        parts: list[ast.pattern] = [ast.MatchAs(None, name) for name in names]
        pattern = ast.MatchClass(kind, parts[: x.argval], list(keywords.value), parts[x.argval :])
        self._match(subject, pattern, ast.Tuple(list(map(_load, names)), ast.Load()), None)

    def op_MATCH_KEYS(self, x: dis.Instruction) -> None:
        subject, keys = self.stack[-2], self._items(self.stack[-1])
        tests: list[ast.expr] = [ast.Compare(key, [ast.In()], [subject]) for key in keys]
        values = ast.Tuple([ast.Subscript(subject, key, ast.Load()) for key in keys], ast.Load())
        has_all = ast.BoolOp(ast.And(), [ast.Constant(True), ast.Constant(True), *tests])
        self._push(ast.IfExp(has_all, values, ast.Constant(None)))

    def op_GET_LEN(self, x: dis.Instruction) -> None:
        self._push(self._call(len, self.stack[-1]))

    # Exceptions

    def op_RAISE_VARARGS(self, x: dis.Instruction) -> None:
        self._end(ast.Raise(*self._take(x.arg)))

    def op_RERAISE(self, x: dis.Instruction) -> None:
        self._end(ast.Raise(self.stack.pop()))

    def op_PUSH_EXC_INFO(self, x: dis.Instruction) -> None:
        error = self.stack.pop()
        self._push(_load(_HANDLED))
        self.body.append(_set(_HANDLED, error))
        self.stack.append(error)
        self.handlers += 1
        self._jump(self.instructions[self.position].offset)

    def op_POP_EXCEPT(self, x: dis.Instruction) -> None:
        self.body.append(_set(_HANDLED, self.stack.pop()))
        self.handlers -= 1
        self._jump(self.instructions[self.position].offset)

    def op_CHECK_EXC_MATCH(self, x: dis.Instruction) -> None:
        kinds = self.stack.pop()
        self._push(self._call(isinstance, self.stack[-1], kinds))

    def op_BEFORE_WITH(self, x: dis.Instruction) -> None:
        self._push(hook("managing", self.stack.pop()))
        manager = self.stack.pop()
        self._push(_attribute(manager, "__exit__"))
        self._push(ast.Call(_attribute(manager, "__enter__"), [], []))

    def op_LOAD_SPECIAL(self, x: dis.Instruction) -> None:
        if x.argrepr == "__exit__":  # it comes first, with a copy of the manager beneath
            self._push(hook("managing", self._take(2)[0]))
            self.stack.append(self.stack[-1])
        self._push(_attribute(self.stack.pop(), x.argrepr), nulls=1)

    def op_WITH_EXCEPT_START(self, x: dis.Instruction) -> None:
        error, leave = self.stack[-1], self.stack[-4] or self.stack[-5]
        parts = [_attribute(error, "__class__"), error, _attribute(error, "__traceback__")]
        self._push(ast.Call(leave, parts, []))


def _unshared(node: Any) -> Any:
    """A copy in which no node occurs twice, since the rewriter changes nodes in place."""
    if isinstance(node, list):
        return list(map(_unshared, node))
    if not isinstance(node, ast.AST):
        return node
    new = type(node)(**{name: _unshared(part) for name, part in ast.iter_fields(node)})
    return ast.copy_location(new, node)


def _effect(x: dis.Instruction, jump: bool = False) -> int:
    return dis.stack_effect(x.opcode, x.arg, jump=jump)


def _load(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def _set(name: str, value: ast.expr) -> ast.stmt:
    return ast.Assign([ast.Name(name, ast.Store())], value)


def _attribute(owner: ast.expr, name: str) -> ast.expr:
    return ast.Attribute(owner, name, ast.Load())


def _joined(parts: Sequence[ast.expr]) -> ast.expr:
    return ast.JoinedStr([ast.FormattedValue(part, -1) for part in parts])


def _test(opname: str, value: ast.expr) -> ast.expr:
    if opname.endswith("NONE"):
        return ast.Compare(
            value, [ast.IsNot() if "NOT" in opname else ast.Is()], [ast.Constant(None)]
        )
    return value if "TRUE" in opname else ast.UnaryOp(ast.Not(), value)


def _define(name: str, parameters: ast.arguments, body: list[ast.stmt]) -> ast.FunctionDef:
    function: Any = ast.parse("def f(): pass").body[0]  # its fields depend on the release
    function.name, function.args, function.body, function.end_col_offset = name, parameters, body, 0
    return function  # type: ignore[no-any-return]


def _parameters(code: CodeType) -> ast.arguments:
    names: Iterator[ast.arg] = map(ast.arg, code.co_varnames)
    positional = [next(names) for _ in range(code.co_argcount)]
    named = [next(names) for _ in range(code.co_kwonlyargcount)]
    rest = next(names) if code.co_flags & inspect.CO_VARARGS else None
    others = next(names) if code.co_flags & inspect.CO_VARKEYWORDS else None
    only = code.co_posonlyargcount
    return ast.arguments(
        positional[:only], positional[only:], rest, named, [None] * len(named), others, []
    )


def _locate(statements: list[ast.stmt], x: dis.Instruction) -> None:
    if x.positions and (line := x.positions.lineno):
        for statement in statements:
            if not isinstance(statement, ast.FunctionDef):
                statement.lineno = statement.end_lineno = line
                statement.col_offset = statement.end_col_offset = 0
