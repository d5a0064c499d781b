"""`Diagnosis`: the result for a function, for programs and for people."""

from typing import Any

from microbp._pickles import picklable
from microbp.diagnose.catalogue import EQUATIONS
from microbp.diagnose.function.examination import Examination
from microbp.diagnose.function.matching import Finding
from microbp.diagnose.function.styles import Style
from microbp.diagnose.wording import listing, wrap
from microbp.verify.outcome import Outcome


@picklable
class Diagnosis(Outcome):
    """What `diagnose` found. Print it for the explanation.

    Attributes:
        equations: The equations that fail, out of `forward`, `output_delta`, `recursion`,
            `weight_gradient`, `averaging`, `ridge`, `layout` and `cost`, in that order.
        layers: The layers where they fail, in rising order. Layer 1 is the input. For a or δ this
            is the layer of the units, and for a gradient it is the ℓ of Θ⁽ℓ⁾.
        mistakes: The ids of the known slips that reproduce the function's numbers.
        error: What went wrong if the function raised or returned something unusable, else None.
    """

    def __init__(self, name: str, style: Style, outcome: Examination | str) -> None:
        self._name, self._style = name, style
        self._found = outcome if isinstance(outcome, Examination) else None
        self._findings = self._found.findings if self._found else []
        self.error = outcome.error if isinstance(outcome, Examination) else outcome
        self.equations = list(dict.fromkeys(finding.equation for finding in self._findings))
        self.layers = sorted({n for finding in self._findings for n in finding.layers})
        self.mistakes = list(dict.fromkeys(m for f in self._findings for m in f.mistakes))

    @property
    def ok(self) -> bool:
        """Whether the function is right."""
        return self.error is None and not self._findings

    def to_dict(self) -> dict[str, Any]:
        """Return the attributes, each finding apart and the printed text, as `--json` does.

        Examples:
            >>> import microbp as bp
            >>> list(bp.diagnose(lambda thetas, X, Y, ridge: None).to_dict())
            ['ok', 'equations', 'layers', 'mistakes', 'error', 'findings', 'text']
        """
        findings = [
            {"equation": f.equation, "layers": list(f.layers), "mistakes": list(f.mistakes)}
            for f in self._findings
        ]
        return {
            "ok": self.ok,
            "equations": list(self.equations),
            "layers": list(self.layers),
            "mistakes": list(self.mistakes),
            "error": self.error,
            "findings": findings,
            "text": self._text(),
        }

    def _text(self) -> str:
        found = self._found
        if found is None:
            return f"{self._name} could not be checked.\n{self.error}"
        lines = [self._headline(), *wrap(_read_as(found))]
        if passed := [EQUATIONS[name] for name in found.passed]:
            lines += wrap(f"{'Checked' if self.ok else 'Right so far'}: {', '.join(passed)}.")
        for finding in self._findings:
            lines += ["", *self._explain(finding, len(found.design.sizes) - 1)]
        if self.error:
            lines += ["", self.error]
        for note in found.notes:
            lines += wrap(note, "  ")
        return "\n".join(lines)

    def _headline(self) -> str:
        if self.ok:
            return f"{self._name} is right. Well done!"
        if not self._findings:
            return f"{self._name} does not work on every input."
        count = len(self._findings)
        return f"{self._name} has {'one thing' if count == 1 else f'{count} things'} to mend."

    def _explain(self, finding: Finding, matrices: int) -> list[str]:
        title = f"The {EQUATIONS[finding.equation]} goes wrong{self._place(finding, matrices)}"
        title += f": {', '.join(finding.mistakes)}" if finding.mistakes else "."
        return [
            *wrap(title),
            *wrap(finding.computes, "  Your code computes  "),
            *wrap(finding.should, "  It should compute   "),
            *wrap(finding.example, "  For example         "),
            *wrap(finding.advice, "  "),
        ]

    def _place(self, finding: Finding, matrices: int) -> str:
        if not finding.layers:
            return ""
        place = f" at {'layer' if len(finding.layers) == 1 else 'layers'} {listing(finding.layers)}"
        if finding.equation in ("forward", "output_delta", "recursion"):
            return f"{place} (the input is layer 1)"
        if len(finding.layers) == matrices:
            return " in every layer"
        return f"{place} (that of {listing([self._style.matrix_name(n) for n in finding.layers])})"


def _read_as(found: Examination) -> str:
    convention, style, layout = found.convention, found.homework.style, found.homework.layout
    parts = [f"{'-'.join(map(str, found.design.sizes))} network", *convention.words()]
    if unbiased := found.design.unbiased:
        some = f" in {listing([style.matrix_name(n) for n in unbiased])}"
        parts.append("no biases" + some * (len(unbiased) + 1 < len(found.design.sizes)))
    if style.batches:
        parts.append("mean" if convention.mean else "sum")
    if style.name == "unrolled":
        parts.append("by rows" if layout.order == "C" else "by columns")
        parts.append(f"labels from {layout.first_label}")
    return f"Read as: {', '.join(parts)}."
