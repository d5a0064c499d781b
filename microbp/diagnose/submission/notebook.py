"""Turn a notebook, or a script that was exported from one, into Python. IPython reads the syntax.

The code under a magic such as `%time` is put in its place. Shell lines and the rest are dropped.
"""

import ast
import contextlib
import difflib
import json
import re
import textwrap
import warnings
from collections.abc import Iterator

Lines = list[tuple[int, str]]  # each with the number of the line that it came from
_RUN_THEIR_CODE = ("time", "timeit", "prun", "capture", "debug", "memit", "lprun")
_UNREADABLE = (SyntaxError, ValueError, RecursionError, MemoryError)


def code_cells(text: str) -> list[Lines]:
    try:
        listed = json.loads(text)["cells"]
        cells = ["".join(cell["source"]) for cell in listed if cell["cell_type"] == "code"]
    except (ValueError, LookupError, TypeError, RecursionError):
        raise ValueError("It is damaged, or no notebook of format 4. Save it again.") from None
    names: set[str] = set()
    return [_cell(re.sub(r"\r\n?", "\n", cell).rstrip(), names) for cell in cells]


def exported(text: str) -> Lines | None:
    """The Python of a script that holds IPython's lines, as nbconvert or Colab writes them."""
    runs_code = re.search(rf"_magic\(.({'|'.join(_RUN_THEIR_CODE)}|run|cd)\b", text)
    if runs_code or (re.search(r"(?m)^\s*[!%]\w", text) and not _parsed(text)):
        with contextlib.suppress(SyntaxError):  # which is then reported as a script's
            return _python(text.rstrip())
    return None


def _cell(cell: str, names: set[str]) -> Lines:
    """A cell that is not Python raises its error when it is run. `names` hide magics."""
    word = re.fullmatch(r"\s*(\w+)( +[^=,(\s].*)?", cell)
    is_magic = word and word[1] not in names and word[1] in _magics()
    try:
        lines = _python(f"%{cell.strip()}" if is_magic else cell)
    except SyntaxError as error:
        lines = [(n, f"# {line}") for n, line in enumerate(cell.split("\n"), 1)]
        n, line = lines[min(error.lineno or 1, len(lines)) - 1]
        lines[n - 1] = n, f"raise SyntaxError({error.msg!r})  {line}"
    names.update(re.findall(r"(\w+) *=", cell))
    return lines


def _magics() -> set[str]:
    _transformed("")
    from IPython.core import alias, magics

    classes = [getattr(magics, name) for name in dir(magics) if name.endswith("Magics")]
    own = {name for x in classes for name in x.magics.get("line", ())}
    return own | {name for name, _ in alias.default_aliases()}


def _transformed(cell: str) -> str:
    try:
        from IPython.core.inputtransformer2 import TransformerManager
    except ImportError:
        advice = 'pip install "microbp[notebooks]"'
        raise ValueError(f"IPython is needed to read a notebook: {advice}") from None
    try:
        with warnings.catch_warnings(action="ignore"):
            return str(TransformerManager().transform_cell(cell))
    except Exception as error:  # IPython's own prompt reports any of these as the cell's
        raise SyntaxError(str(error)) from None


def _python(cell: str) -> Lines:
    """No line moves up: what IPython drops or joins stays as a comment."""
    old, new = cell.split("\n"), _transformed(cell).rstrip().split("\n")
    with warnings.catch_warnings(action="ignore"):
        tree = ast.parse("\n".join(new).replace("\0", "\\0"))
    for x in sorted(_statements(tree), key=lambda x: -x.lineno):
        if (code := _in_place_of(x)) is not None and x.end_lineno:
            before = new[x.lineno - 1].encode()[: x.col_offset].decode()
            after = new[x.end_lineno - 1].encode()[x.end_col_offset :].decode()
            code = textwrap.indent(
                code or "pass" * bool(before or after), before * before.isspace()
            )
            new[x.lineno - 1 : x.end_lineno] = f"{before}{code.lstrip(' ')}{after}".split("\n")
    lines: Lines = []
    a, b = ([line.strip() for line in side] for side in (old, new))
    for _, i, j, k, n in difflib.SequenceMatcher(None, a, b, autojunk=False).get_opcodes():
        for step in range(max(j - i, n - k)):
            at = max(min(i + step, j - 1), 0)
            code = new[k + step] if k + step < n else ""
            lines.append((at + 1, code or (f"# {old[at]}" if i + step < j and old[at] else "")))
    with warnings.catch_warnings(action="ignore"):
        compile("\n".join(line for _, line in lines), "<cell>", "exec", dont_inherit=True)
    return lines


def _statements(tree: ast.AST) -> Iterator[ast.stmt]:
    return (x for x in ast.walk(tree) if isinstance(x, ast.Expr | ast.Assign | ast.ImportFrom))


def _in_place_of(statement: ast.stmt) -> str | None:
    """The code that stands for a statement, or None if that is Python's own."""
    match statement:
        case ast.ImportFrom("__future__"):  # any cell may have one, but only a script's first line
            return ""
        case ast.Expr(call) | ast.Assign(_, call):
            pass
        case _:
            return None
    match call:
        case ast.Call(ast.Attribute(ast.Call(ast.Name("get_ipython"))), arguments):
            name, line, body, *_ = [str(getattr(x, "value", "")) for x in arguments] + [""] * 3
        case _:
            return None
    words = line.split(" ")  # the options come first, and are no Python
    ends = (" ".join(words[k:]).strip() for k in range(len(words)) if name in _RUN_THEIR_CODE)
    code = next((x for x in ends if not x.startswith("-") and _parsed(x)), "")
    if isinstance(statement, ast.Assign):
        return f"{ast.unparse(statement.targets[0])} = {code}" if code else None
    if body and name in _RUN_THEIR_CODE:
        return "\n".join([code * (name == "timeit"), *(x for _, x in _python(body.rstrip()))])
    if name == "run" and (script := re.search(r"(\w+)\.py\b", line)):
        return f"from {script[1]} import *"
    if name == "cd" and not re.match(r"\W*[/\\~]|\W*\w:|$", line):  # not on the learner's machine
        return f"__import__('os').chdir({line.strip(' ' + chr(34) + chr(39))!r})"
    return code


def _parsed(code: str) -> ast.Module | None:
    with contextlib.suppress(*_UNREADABLE), warnings.catch_warnings(action="ignore"):
        return ast.parse(code)
    return None
