"""Spell out the maths for a console that cannot print it."""

import re
import sys
import unicodedata

_SPELLINGS = {
    "−": "-", "′": "'", "″": "''", "·": "*", "×": "x", "⊙": ".*", "∂": "d", "∞": "inf",
    "Σ": "sum", "λ": "lambda", "ℓ": "l", "ᵀ": "^T", "²": "^2", "½": "1/2", "⁽": "(", "⁾": ")",
    "≤": "<=", "≥": ">=", "≠": "!=", "≈": "~", "→": "->", "←": "<-", "…": "...", "‖": "|",
    "–": "-", "—": "-", "─": "-", "±": "+/-", "√": "sqrt", "\N{COMBINING TILDE}": "~",
}  # fmt: skip


def printable(text: str) -> str:
    """Return `text`, or its ASCII spelling (δ as delta) where standard output cannot encode it."""
    try:
        text.encode(getattr(sys.stdout, "encoding", None) or "utf-8")
    except UnicodeEncodeError:
        return "".join(map(_spell, text))
    return text


def _spell(character: str) -> str:
    if character.isascii():
        return character
    if character in _SPELLINGS:
        return _SPELLINGS[character]
    if greek := re.fullmatch(r"GREEK (\w+) LETTER (\w+)", unicodedata.name(character, "")):
        return greek[2].lower() if greek[1] == "SMALL" else greek[2].title()
    plain = unicodedata.normalize("NFKC", character)
    if plain != character:
        return "".join(map(_spell, plain))
    return character.encode("ascii", "backslashreplace").decode()
