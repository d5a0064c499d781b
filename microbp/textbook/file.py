"""Read and write the JSON file that holds a network or a problem, in format 1."""

import json
import os
import reprlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from microbp._files import write_whole
from microbp.textbook.equations import Array
from microbp.textbook.inputs import one_of

FORMAT = 1
MAX_BYTES = 64 * 2**20
_KEYS = ("format", "thetas", "activation", "output", "X", "Y", "ridge", "loss", "gradients")
_TOO_LARGE = f"larger than the limit of {MAX_BYTES // 2**20} MiB"


@contextmanager
def naming(path: str | os.PathLike[str]) -> Iterator[None]:
    """Put the file's name before the message of any ValueError."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{os.fspath(path)}: {error}") from None


def read(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Return the file's fields. With `gradients` comes `typed_gradients`, their digits as text."""
    with open(os.fspath(path), "rb") as stream:
        content = stream.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise ValueError(f"the file is {_TOO_LARGE}. Use fewer examples, or pass arrays in Python.")
    fields = _parse(content, number=float)
    if not isinstance(fields, dict):
        raise ValueError('the file must hold one JSON object, as in {"thetas": [...], ...}.')
    _require_known_format(fields.get("format", float(FORMAT)))
    for key in fields:
        one_of("key", key, _KEYS)
    if "thetas" not in fields:
        raise ValueError("the key 'thetas' is missing. It holds the list of weight matrices.")
    if fields.get("gradients") is not None:
        fields["typed_gradients"] = _parse(content, number=str)["gradients"]
    return fields


def write(
    path: str | os.PathLike[str], thetas: Sequence[Array], activation: str, output: str
) -> None:
    """Save a network, one row of weights to a line. Python prints floats so that they read back."""
    matrices = [",\n   ".join(map(json.dumps, theta.tolist())) for theta in thetas]
    listed = ",\n".join(f"  [{rows}]" for rows in matrices)
    text = (
        f'{{\n "format": {FORMAT},\n "activation": "{activation}",\n "output": "{output}",\n'
        f' "thetas": [\n{listed}\n ]\n}}\n'
    )
    if len(text) > MAX_BYTES:
        raise ValueError(f"the file would be {_TOO_LARGE}. Save net.thetas with numpy.savez.")
    write_whole(path, text)


def _parse(content: bytes, number: type) -> Any:
    if not content.strip():
        raise ValueError("the file is empty. It must hold a JSON object.")
    try:
        return json.loads(content, parse_float=number, parse_int=number, object_pairs_hook=_unique)
    except json.JSONDecodeError as error:
        near = error.doc[max(error.pos - 15, 0) : error.pos + 15]
        raise ValueError(
            f"not valid JSON at line {error.lineno}, column {error.colno}, near {near!r}: "
            f"{error.msg}."
        ) from None
    except UnicodeDecodeError as error:
        raise ValueError(f"not JSON text (see byte {error.start}). Save it as UTF-8.") from None
    except RecursionError:
        raise ValueError(
            "the JSON is nested too deeply. The limit is 4 levels: the object, a list of "
            "matrices, a matrix and a row."
        ) from None


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = {}
    for key, value in pairs:
        if key in fields:
            raise ValueError(f"the key {reprlib.repr(key)} appears twice. Keep one of them.")
        fields[key] = value
    return fields


def _require_known_format(version: object) -> None:
    if not isinstance(version, float) or not version.is_integer() or version < FORMAT:
        raise ValueError(
            f"format is {reprlib.repr(version)}. Write the number {FORMAT}, without quotes."
        )
    if version > FORMAT:
        raise ValueError(
            f"the file has format {version:g}, which is newer than the format {FORMAT} that this "
            "version reads. Upgrade microbp."
        )
