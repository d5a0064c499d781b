"""`ScriptDiagnosis`: the result for a script, for programs and for people."""

import difflib
import itertools
import os
import re
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from microbp._files import write_whole
from microbp._pickles import picklable
from microbp.diagnose.script import Verdict, place
from microbp.diagnose.submission import page
from microbp.diagnose.submission.process import Settings, judged
from microbp.diagnose.submission.source import Source, read_source
from microbp.diagnose.wording import listing, quoted, wrap
from microbp.verify.outcome import Outcome

_PYTHON_2 = re.compile(
    r"Missing parentheses in call|multiple exception types|leading zeros in decimal|"
    r"'(xrange|raw_input|unicode|cPickle|urllib2|iteritems|has_key)'"
)
_CONTROLS = re.compile(r"[\0-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


@picklable
class ScriptDiagnosis(Outcome):
    """What `diagnose` found in a script or a notebook. Print it for the explanation.

    Attributes:
        parameters: Those whose steps are wrong, by the script's own names.
        lines: Where to look, most likely first; at most five. Each is counted in its own file, and
            a notebook's through its code cells, one after another.
        places: The same as `(file, line)`, with files relative to the script's folder.
        mistakes: The id of the known slip, if there is one, in a list.
        mends: The whole source of each file that a tested mend changes.
        mended: The script's own among them, or None.
        error: Why the script could not be checked, or None.
    """

    def __init__(self, path: Path, name: str, source: Source, verdict: Verdict) -> None:
        self._path, self._name, self._source = path.absolute(), legible(name), source
        self._verdict, self._files = verdict, verdict.files or {path.name: source.text}
        self.parameters, self.mends = verdict.wrong, verdict.mends
        self._places = [place(self._files, line) for line in verdict.lines]
        is_export = bool(source.cells) and not source.cells[0][0]
        self.places = [
            (file, source.origin(n)[1] if is_export and file == path.name else n)
            for file, n in self._places
        ]
        self.lines = [line for _, line in self.places]
        self.mended = self.mends.get(path.name)
        self.mistakes = [verdict.slip] if verdict.slip else []
        self.error = verdict.error and legible(self._placed(verdict.error))
        if self.error and _PYTHON_2.search(self.error):
            self.error += "\nThis looks like Python 2, and only Python 3 can be checked."

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A pickle of an earlier release has no files in its verdict, and a single mend."""
        path, stored = state["_path"], vars(state["_verdict"])
        verdict = Verdict(**{key: stored[key] for key in stored.keys() & vars(Verdict())})
        verdict.mends |= {path.name: stored["mended"]} if stored.get("mended") else {}
        ScriptDiagnosis.__init__(self, path, state["_name"], state["_source"], verdict)

    @property
    def ok(self) -> bool:
        """Whether its training steps follow the gradient."""
        return self._verdict.ok and self.error is None

    @property
    def _trouble(self) -> str:
        """In a few words, for a class's summary: the slip, or what a right script still lacks."""
        if not self.ok:
            return "" if self.error else self._verdict.title or "a slip with no name"
        if self._verdict.warnings:
            return "right, but cannot learn"
        return "right, but stops with an error" * bool(self._verdict.crash)

    def to_dict(self) -> dict[str, Any]:
        """Return the attributes, the rest of the verdict and the text, as `--json` does."""
        verdict = self._verdict
        return {
            "file": self._name,
            **{key: getattr(self, key) for key in ("ok", "parameters", "lines", "mistakes")},
            "mended": self.mended,
            "mends": self.mends,
            "slip": verdict.title,
            "error": self.error,
            "places": [self._where(*x) for x in self._places],
            "right": verdict.right,
            "loss": self._placed(verdict.loss),
            "finding": self._placed(verdict.finding),
            "warnings": [self._placed(x) for x in [*verdict.warnings, verdict.crash] if x],
            "remarks": list(map(self._placed, verdict.remarks)),
            "text": self._text(),
        }

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a web page that shows the code, with each backward line marked right or wrong."""
        require_destination(path, [self._path], (".html", ".htm"))
        write_whole(path, page.document(self._name, [self._repr_html_()]))

    def _repr_html_(self) -> str:
        paragraphs, diff = [*self._paragraphs()], self._diff()
        return page.section(self._headline(), paragraphs, diff, self._source, self._verdict)

    def _text(self) -> str:
        lines = [self._headline()]
        for kind, text in self._paragraphs():
            if kind == "code":
                lines += text.split("\n")
            else:
                lines += [""] * (kind == "apart") + wrap(text)
        if diff := self._diff():
            lines += ["", page.MEND, *(f"  {line}" for line in diff)]
        return legible("\n".join(lines))

    def _headline(self) -> str:
        if self.error:
            return f"{self._name} could not be checked."
        if not self.ok:
            return f"{self._name} does not follow the gradient."
        if self._verdict.warnings:
            return f"{self._name} has the right gradient, but cannot learn as it stands."
        if self._verdict.crash:
            return f"{self._name} has the right gradient, but stops with an error."
        return f"{self._name} is right. Well done!"

    def _paragraphs(self) -> Iterator[tuple[str, str]]:
        """Each is "prose", prose that stands "apart" from what comes before, or "code"."""
        verdict = self._verdict
        if self.error:
            yield from (("prose", x[0].upper() + x[1:]) for x in self.error.split("\n") if x)
        elif verdict.loss:
            steps = {0: "Its gradients are judged", 1: "Judged over one step"}
            judged = steps.get(verdict.steps, f"Judged over {verdict.steps} steps")
            yield "prose", f"{judged} by {self._placed(verdict.loss)}."
        for word, names in (("Right", verdict.right), ("Wrong", verdict.wrong)):
            if names:
                yield "prose", f"{word}: {quoted(names)}."
        for file, line in self._places[:1]:
            slip = verdict.title and f": {verdict.title}"
            yield "apart", f"Look at {self._where(file, line)}{slip}."
            yield "code", textwrap.indent(_statement(self._files[file], line), "    ")
        yield from (
            ("prose", self._placed(text)) for text in (verdict.finding, verdict.advice) if text
        )
        groups: dict[str, list[str]] = {}  # the numbers of the other lines, by cell or file
        for where in (self._where(*x) for x in self._places[1:]):
            before, n, after = re.split(r"(?<=line) (\d+)", where, maxsplit=1)
            groups.setdefault(f"{before}\0{after}", []).append(n)
        if also := [
            k.replace("\0", f"{'s' * (len(n) > 1)} {listing(n)}") for k, n in groups.items()
        ]:
            yield "prose", f"See also {'; '.join(also)}."
        warnings = [*verdict.warnings, verdict.crash]
        for label, notes in (("Warning", warnings), ("Remark", verdict.remarks)):
            yield from (("apart", f"{label}: {self._placed(note)}") for note in notes if note)

    def _diff(self) -> list[str]:
        lines = []
        for file, mended in self.mends.items():
            before, after = self._files[file].split("\n"), mended.split("\n")
            for tag, i, j, k, n in difflib.SequenceMatcher(None, before, after).get_opcodes():
                if tag != "equal":
                    at = f"after {self._where(file, i)}" if i == j else self._where(file, i + 1)
                    lines += [f"@@ {at} @@", *(f"-{line}" for line in before[i:j])]
                    lines += [f"+{line}" for line in after[k:n]]
        return lines

    def _where(self, file: str, line: int) -> str:
        return self._source.place(line) if file == self._path.name else f"line {line} of {file}"

    def _placed(self, text: str) -> str:
        """The judge counts lines right through all files and cells, and a learner in each."""

        def where(match: re.Match[str]) -> str:
            words = self._where(*place(self._files, int(match[2])))
            return words[0].upper() + words[1:] if match[1] == "L" else words

        return re.sub(r"\b([Ll])ine (\d+)", where, text)


def diagnose_script(path: Path, name: str, settings: Settings) -> ScriptDiagnosis:
    try:
        source = read_source(path)
    except ValueError as error:
        return ScriptDiagnosis(path, name, Source(), Verdict(error=str(error)))
    return ScriptDiagnosis(path, name, source, judged(path, source.text, settings))


def require_destination(
    path: str | os.PathLike[str], scripts: Sequence[Path], endings: tuple[str, ...]
) -> None:
    """Refuse to write to a folder, to a file of another kind, or over a learner's work."""
    given, target = os.fspath(path), Path(path)
    if given.endswith(("/", os.sep)) or target.is_dir():
        raise ValueError(
            f"{given} is a folder. Name a file, such as {target / 'report'}{endings[0]}."
        )
    if target.exists() and any(s.exists() and target.samefile(s) for s in scripts):
        raise ValueError(f"{given} is a file that is being checked. Choose another name.")
    if target.suffix.lower() not in endings:
        raise ValueError(f"cannot write {given}: its name must end in {endings[0]}.")
    if not target.absolute().parent.is_dir():
        raise ValueError(f"cannot write {given}: there is no folder {target.parent}.")


def _statement(source: str, line: int) -> str:
    """A line, with those that it takes to close its brackets."""
    lines = source.split("\n")[line - 1 : line + 5]
    depths = itertools.accumulate(
        sum(map(x.count, "([{")) - sum(map(x.count, ")]}")) for x in lines
    )
    count = next((k for k, depth in enumerate(depths, 1) if depth <= 0), 1)
    return textwrap.dedent("\n".join(lines[:count])).rstrip()


def legible(text: str) -> str:
    """Spell out the characters that a terminal would obey, or that no file can hold."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)
