"""Write a lesson as a LaTeX handout, for pdflatex, xelatex or lualatex."""

import re
import unicodedata

from microbp.viz import escape
from microbp.viz.formula import Formula
from microbp.viz.lesson.handout import listed, sections
from microbp.viz.lesson.steps import Derivation, Step, Table

_PREAMBLE = r"""\documentclass[11pt]{article}
\usepackage[margin=2cm]{geometry}
\usepackage{amsmath,iftex,longtable}
% \spell{code}{replacement} gives a character outside ASCII its meaning.
% \glyph{code} takes it from a font that has it. Failing that, it prints the code.
\ifPDFTeX
  \usepackage[T1]{fontenc}
  \IfFileExists{lmodern.sty}{\usepackage{lmodern}}{}
  \let\spell\DeclareUnicodeCharacter
  \newcommand\glyph[1]{\texttt{[U+#1]}}
  \newcommand\borrow[2]{\ifcsname u8:\detokenize{#2}\endcsname\else\spell{#1}{\glyph{#1}}\fi}
\else
  \usepackage{fontspec}
  % For a script that comes out as codes, name a font that has it here.
  \IfFontExistsTF{DejaVu Sans}{\newfontfamily\secondfont{DejaVu Sans}}{\let\secondfont\relax}
  \IfFontExistsTF{Noto Serif CJK JP}
    {\newfontfamily\thirdfont{Noto Serif CJK JP}}{\let\thirdfont\relax}
  \newcommand\spell[2]{\catcode"#1=\active
    \begingroup\lccode`\~="#1 \lowercase{\endgroup\protected\def~}{#2}}
  \newcommand\tryfont[3]{{#2\iffontchar\font"#1 \symbol{"#1}\else#3\fi}}
  \newcommand\glyph[1]{\tryfont{#1}{}{\tryfont{#1}\secondfont{\tryfont{#1}\thirdfont
    {\texttt{[U+#1]}}}}}
  \newcommand\borrow[2]{\spell{#1}{\glyph{#1}}}
\fi
\setlength\parindent{0pt}
\setlength\parskip{5pt}
\setcounter{LTchunksize}{200}
\setlength\LTpre{8pt}
\setlength\LTpost{2pt}
\renewcommand\arraystretch{1.35}
\newcommand\worked[2]{{\raggedright\hangindent=10.5em \lineskiplimit=3pt \lineskip=5pt
  \makebox[9.5em][l]{\small\itshape#1}$\displaystyle#2$\par}}
"""
_SIGNS = {
    "−": "-", "×": r"\times", "·": r"\cdot", "∂": r"\partial", "∞": r"\infty", "′": "{}'",
    "⋯": r"\cdots", "⊙": r"\odot", "≤": r"\le", "≥": r"\ge", "≠": r"\ne", "→": r"\to",
    "ᵀ": r"{}^{\top}", "λ": r"\lambda", "Λ": r"\Lambda", "ℓ": r"\ell",
}  # fmt: skip
_GREEK = "αβγδεζηθικμνξπρστυφχψωΓΔΘΞΠΣΦΨΩ"  # those that TeX has under their Unicode names
_WIDEST_ROW = 90  # characters; past it, the cells of a table wrap


def latex(derivation: Derivation) -> str:
    """A section for each pass, and a numbered heading for each step."""
    blocks = [rf"{{\LARGE\bfseries {escape.latex(derivation.title)}\par}}", derivation.rounding]
    for number, step, opens_phase, _ in sections(derivation):
        if opens_phase:
            blocks.append(rf"\section*{{{step.phase}}}")
        blocks += _step(step, number)
    if derivation.worksheet:
        blocks.append(r"\clearpage\section*{Answers}")
        for number, answers in derivation.answers():
            blocks.append(rf"\worked{{Step {number}}}{{{listed(answers).latex}}}")
    body = "\n\n".join(filter(None, blocks))
    declared = "\n".join(map(_declaration, sorted(set(re.findall(r"[^\x00-\x7f]", body)))))
    return f"{_PREAMBLE}{declared}\n\\begin{{document}}\n{body}\n\\end{{document}}\n"


def _step(step: Step, number: int) -> list[str]:
    lines = (rf"\worked{{{escape.latex(caption)}}}{{{f.latex}}}" for caption, f in step.lines)
    return [
        rf"\subsubsection*{{{number}. {escape.latex(step.title)}}}",
        escape.latex(step.note),
        "\n".join(lines),
        *map(_table, step.tables),
        rf"\begin{{quote}}{escape.latex(step.moral)}\end{{quote}}" if step.moral else "",
    ]


def _table(table: Table) -> str:
    def cell(content: str | Formula) -> str:
        return escape.latex(content) if isinstance(content, str) else f"${content.latex}$"

    # The braces keep a row that starts with * from being read as part of the \\ before it.
    head, *rows = ("{}" + " & ".join(map(cell, row)) + r" \\" for row in [table.head, *table.rows])
    texts = [[c if isinstance(c, str) else c.text for c in row] for row in table.rows]
    count = len(table.head)
    wide = max(len("".join(row)) for row in texts) > _WIDEST_ROW
    column = rf"p{{\dimexpr\linewidth/{count}-2\tabcolsep}}" if wide else "l"
    opening = rf"\begin{{longtable}}[l]{{{column * count}}}"
    return "\n".join([opening, head + r"* \hline", *rows, r"\end{longtable}"])


def _declaration(character: str) -> str:
    code = f"{ord(character):04X}"
    style, _, plain = unicodedata.decomposition(character).partition(" ")
    if character in _SIGNS:
        maths = _SIGNS[character]
    elif character in _GREEK:
        letter = unicodedata.name(character).split()[-1]
        maths = "\\" + (letter.lower() if character.islower() else letter.title())
    elif style in ("<sub>", "<super>") and re.fullmatch("00[2-7].|2212", plain):
        script = "_" if style == "<sub>" else "^"
        maths = f"{{}}{script}{{{chr(int(plain, 16)).replace('−', '-')}}}"
    else:
        return rf"\borrow{{{code}}}{{{character}}}"
    return rf"\spell{{{code}}}{{\ensuremath{{{maths}}}}}"
