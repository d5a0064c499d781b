"""Keep a user's text as text, in each format that the pictures are written in."""

import html
import re
import unicodedata

LONGEST_LABEL = 200

_MARKDOWN = {ord(mark): "\\" + mark for mark in "\\`*_[]{}#"} | {
    ord("&"): "&amp;",
    ord("<"): "&lt;",
    ord(">"): "&gt;",
    # Not every Markdown takes a backslash before these.
    ord("|"): "&#124;",
    ord("$"): "&#36;",
    ord("~"): "&#126;",
}
_LATEX = {ord(mark): "\\" + mark for mark in "&%$#_{}"} | {
    ord("\\"): r"\textbackslash{}",
    ord("^"): r"\textasciicircum{}",
    ord("~"): r"\textasciitilde{}",
    ord("<"): r"\textless{}",
    ord(">"): r"\textgreater{}",
    ord("|"): r"\textbar{}",
    ord('"'): r"\textquotedbl{}",
    ord("'"): r"\textquotesingle{}",
    ord("`"): r"\textasciigrave{}",
    # After \\ or \item, a bracket would open an optional argument.
    ord("["): "{[}",
    ord("]"): "{]}",
}


def one_line(label: object) -> str:
    """Make a label fit for any format: one line of limited length, with no control character."""
    text = str(label)
    if len(text) > LONGEST_LABEL:
        text = text[: LONGEST_LABEL - 1] + "…"
    return "".join(map(_visible, text)).strip()


def _visible(character: str) -> str:
    if character.isspace():
        return character if unicodedata.category(character) == "Zs" else " "
    if unicodedata.category(character) in ("Cc", "Cs") or character in "\ufffe\uffff":
        return ascii(character)[1:-1]
    return character


def dot(text: str) -> str:
    r"""Escape for an HTML-like label, in which Graphviz still reads \N as the node's name."""
    # Its parser wraps a label in XML of its own, where "]]" confuses some versions.
    return html.escape(text).replace("\\", "\\\\").replace("]", "&#93;")


def markdown(text: str) -> str:
    """Escape for Markdown, anywhere but at the start of a line."""
    return text.translate(_MARKDOWN)


def latex(text: str) -> str:
    """Escape for LaTeX's text mode. The handout's preamble declares what lies outside ASCII."""
    # The kern keeps "--" and ",," from becoming ligatures.
    return re.sub(r"([-,])(?=\1)", r"\1\\kern0pt{}", text.translate(_LATEX))
