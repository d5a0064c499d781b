"""Find the source of a function's code, check that it is that code's, and compile it with hooks.

Where there is none, the decompiler's tree serves.
"""

import __future__

import ast
import dis
import linecache
import sys
import threading
import warnings
from collections import deque
from collections.abc import Iterator
from itertools import count, pairwise, takewhile
from types import CodeType
from typing import Any, NamedTuple

from microbp.follow.rewrite.decompiler import Unsupported, decompiled
from microbp.follow.rewrite.rewriter import Rewriter, codes_in, compile_followed
from microbp.follow.rewrite.scopes import is_added

_compiling = threading.RLock()  # two threads must not swap the filters of warnings at once
_FUTURE = __future__.annotations.compiler_flag
_NOT_A_START = (*" \t\r\n\f#)]}", "else", "elif", "except", "finally")


class _Original(NamedTuple):
    """A statement as Python compiles it, and the lines of its assertions."""

    module: CodeType
    assertions: set[int]

    def place_of(self, code: CodeType) -> int | None:
        """Which of the functions with its name and line means what the code does."""
        if code.co_filename != self.module.co_filename:
            return None
        is_tested = any(map(_is_from_pytest, (code, *codes_in(code))))
        skipped = self.assertions if is_tested else set()
        for k, candidate in enumerate(_namesakes(code, self.module)):
            if candidate == code or _meaning(candidate, skipped) == _meaning(code, skipped):
                return k
        return None


class _Rewritten(NamedTuple):
    lines: list[str]
    original: _Original
    rewriter: type[Rewriter]
    module: CodeType


_latest: deque[_Rewritten] = deque(maxlen=16)  # one statement may hold hundreds of lambdas


def rewritten(
    code: CodeType, namespace: dict[str, Any], hooks: object, rewriter: type[Rewriter]
) -> CodeType | None:
    """`code` with hooks, or None if it has no source and cannot be decompiled."""
    with _compiling, warnings.catch_warnings():
        for category in (SyntaxWarning, DeprecationWarning):  # as the import has said them
            warnings.simplefilter("ignore", category)
        for lines in _versions(code, namespace):
            for earlier in (x for x in _latest if x.lines is lines and x.rewriter is rewriter):
                if (k := earlier.original.place_of(code)) is not None:
                    return _namesakes(code, earlier.module)[k]
            for tree in _candidates(code, lines):
                if (found := _from_tree(code, lines, tree, hooks, rewriter)) is not None:
                    return found
        return _from_bytecode(code, hooks, rewriter)


def _from_bytecode(code: CodeType, hooks: object, rewriter: type[Rewriter]) -> CodeType | None:
    try:
        tree, constants = decompiled(code)
    except Unsupported:
        return None
    module = compile_followed(tree, code.co_filename, hooks, rewriter, constants=constants)
    scope = next(codes_in(module))
    return next(x for x in codes_in(scope) if x.co_name == code.co_name and not is_added(x))


def _versions(code: CodeType, namespace: dict[str, Any]) -> Iterator[list[str]]:
    """The file as Python remembers it, and as it is on disk."""
    if code.co_filename.startswith("<frozen "):
        yield linecache.getlines(namespace.get("__file__", ""))
        return
    lines = linecache.getlines(code.co_filename, namespace)
    yield lines or getattr(linecache, "_getlines_from_code", lambda code: [])(code)  # the prompt
    if not lines:
        yield from (text.splitlines(keepends=True) for text in _commands(code, namespace))
    linecache.checkcache(code.co_filename)
    if (on_disk := linecache.getlines(code.co_filename, namespace)) != lines:
        yield on_disk


def _commands(code: CodeType, namespace: dict[str, Any]) -> Iterator[str]:
    """The program of `python -c`, and the bodies of IPython's cell magics such as `%%time`."""
    yield from (text for flag, text in pairwise(sys.orig_argv) if flag == "-c")
    if (find_shell := namespace.get("get_ipython")) and (shell := find_shell()):
        for cell in reversed(shell.history_manager.input_hist_raw):
            first, _, body = cell.lstrip().partition("\n")
            if first.startswith("%%") and code.co_name.strip("<>") in body:
                yield shell.transform_cell(body)


def _candidates(code: CodeType, lines: list[str]) -> Iterator[ast.Module]:
    """Top-level statements that may hold the code, the cheapest guess first."""
    first = code.co_firstlineno
    if first <= len(lines):
        last = max(end or first for _, end, _, _ in code.co_positions())
        start = next((k for k in range(first - 1, 0, -1) if _starts(lines[k])), 0)
        owner, _, member = code.co_qualname.partition(".")
        if member == code.co_name and start < first - 1:  # its class may be very long
            header = "\n" * (first - 2) + f"class {owner}:\n"
            yield from _around(first, _parsed(header + "".join(_block(lines, first, last))))
        stop = next(k for k in count(max(first, last) + 1) if _ends(lines, k))
        yield from _around(first, _parsed("\n" * start + "".join(lines[start : stop - 1])))
    source = "".join(lines)
    yield from _around(first, _parsed(source))
    for k, line in enumerate(lines, start=1):  # lines may have been added or removed above it
        if line.lstrip().startswith(f"def {code.co_name}("):
            for node in ast.walk(tree := _parsed(source)):
                if isinstance(node, ast.FunctionDef) and node.lineno == k:
                    shift = _first_line(node) - first
                    for found in _around(k, tree):
                        if _first_line(found.body[0]) > shift != 0:
                            yield ast.increment_lineno(found, -shift)
                    break


def _block(lines: list[str], first: int, last: int) -> list[str]:
    """The lines with these numbers, and those that follow at a greater depth."""
    depth = len(lines[first - 1]) - len(lines[first - 1].lstrip())
    rest = takewhile(lambda line: not line[: depth + 1].strip(), lines[last:])
    return [*lines[first - 1 : last], *rest]


def _starts(line: str) -> bool:
    return not line.startswith(_NOT_A_START)


def _ends(lines: list[str], number: int) -> bool:
    return number > len(lines) or (
        _starts(lines[number - 1]) and not lines[number - 2].startswith(("@", "def ", "class "))
    )


def _parsed(source: str) -> ast.Module:
    try:
        return ast.parse(source)
    except (SyntaxError, ValueError):
        return ast.Module([], [])


def _first_line(node: Any) -> int:
    return min(int(part.lineno) for part in (node, *getattr(node, "decorator_list", ())))


def _around(line: int, tree: ast.Module) -> Iterator[ast.Module]:
    """The statements that span a line. Of a class, only the member that does is kept."""
    body: Any = tree
    while True:
        body.body = [s for s in body.body if _first_line(s) <= line <= s.end_lineno] or body.body
        if len(body.body) != 1 or not isinstance(body := body.body[0], ast.ClassDef):
            break
    if tree.body and _first_line(tree.body[0]) <= line <= (tree.body[0].end_lineno or 0):
        yield tree


def _from_tree(
    code: CodeType, lines: list[str], tree: ast.Module, hooks: object, rewriter: type[Rewriter]
) -> CodeType | None:
    flags = code.co_flags & _FUTURE | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    try:
        plain = compile(tree, code.co_filename, "exec", flags, dont_inherit=True)
    except SyntaxError:
        return None
    original = _Original(plain, _assertions(tree))
    if (k := original.place_of(code)) is None:
        return None
    module = compile_followed(tree, code.co_filename, hooks, rewriter, flags)
    _latest.append(_Rewritten(lines, original, rewriter, module))
    return _namesakes(code, module)[k]


def _namesakes(code: CodeType, module: CodeType) -> list[CodeType]:
    name = code.co_name, code.co_firstlineno
    codes = (found for found in codes_in(module) if not is_added(found))
    return [found for found in codes if (found.co_name, found.co_firstlineno) == name]


def _is_from_pytest(code: CodeType) -> bool:
    return "@pytest_ar" in code.co_names


def _assertions(tree: ast.Module) -> set[int]:
    """The lines that pytest compiles in its own way."""
    asserts = (node for node in ast.walk(tree) if isinstance(node, ast.Assert))
    return {line for node in asserts for line in range(node.lineno, (node.end_lineno or 0) + 1)}


def _meaning(code: CodeType, skipped: set[int]) -> Any:
    """What some code does and where, apart from how calls and jumps are laid out.

    The layout depends on the rest of the file, such as on which names it imports.
    """
    steps: set[Any] = set()
    for step in dis.get_instructions(code):
        place, argument = step.positions, step.argval
        if place is None or place.lineno in skipped or place.lineno is None:
            continue
        if isinstance(argument, CodeType):
            steps.add((place, _meaning(argument, skipped) if argument.co_flags & 1 else None))
        elif step.opname == "KW_NAMES":
            steps.add((None, code.co_consts[step.arg or 0]))
        elif step.opcode in dis.hasconst and argument is not None:
            is_set = isinstance(argument, frozenset)
            where = place.lineno if type(argument) is tuple else place  # it may name keywords
            steps.add((where, argument if is_set else repr(argument)))
        elif step.opcode in _NAMING or step.opname in _OPERATING:
            steps.add((place, argument))
        elif step.opname.startswith("UNARY"):
            steps.add((place, step.opname))
    arguments = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    return frozenset(steps), arguments, code.co_freevars


_NAMING = {*dis.hasname, *dis.haslocal, *dis.hasfree}
_OPERATING = (
    "BINARY_OP",
    "COMPARE_OP",
    "IS_OP",
    "CONTAINS_OP",
    "LOAD_SMALL_INT",
    "LOAD_COMMON_CONSTANT",
)
