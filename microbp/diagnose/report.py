"""`Diagnosis`: the result, for programs and for people."""

import textwrap
from typing import Any

from microbp.diagnose.examination import Verdict
from microbp.diagnose.findings import EQUATIONS, OF_MATRICES, Finding, listing
from microbp.diagnose.styles import Style
from microbp.verify.outcome import Outcome

_WIDTH = 100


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

    def __init__(self, name: str, style: Style, outcome: Verdict | str) -> None:
        self._name, self._style = name, style
        self._verdict = outcome if isinstance(outcome, Verdict) else None
        self._findings = self._verdict.findings if self._verdict else []
        self.error = outcome.error if isinstance(outcome, Verdict) else outcome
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
        verdict = self._verdict
        if verdict is None:
            return f"{self._name} could not be checked.\n{self.error}"
        lines = [self._headline(), *_wrap(_read_as(verdict))]
        if passed := [EQUATIONS[name] for name in verdict.passed]:
            lines += _wrap(f"{'Checked' if self.ok else 'Right so far'}: {', '.join(passed)}.")
        for finding in self._findings:
            lines += ["", *self._explain(finding, len(verdict.bench.sizes) - 1)]
        if self.error:
            lines += ["", self.error]
        for note in verdict.notes:
            lines += _wrap(note, "  ")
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
            *_wrap(title),
            *_wrap(finding.computes, "  Your code computes  "),
            *_wrap(finding.should, "  It should compute   "),
            *_wrap(finding.example, "  For example         "),
            *_wrap(finding.advice, "  "),
        ]

    def _place(self, finding: Finding, matrices: int) -> str:
        if not finding.layers:
            return ""
        place = f" at {'layer' if len(finding.layers) == 1 else 'layers'} {listing(finding.layers)}"
        if finding.equation not in OF_MATRICES:
            return f"{place} (the input is layer 1)"
        if len(finding.layers) == matrices:
            return " in every layer"
        return f"{place} (that of {listing([self._style.matrix_name(n) for n in finding.layers])})"


def _read_as(verdict: Verdict) -> str:
    convention, style, layout = verdict.convention, verdict.homework.style, verdict.homework.layout
    parts = [f"{'-'.join(map(str, verdict.bench.sizes))} network", convention.network()]
    if style.batches:
        parts.append("mean" if convention.mean else "sum")
    if style.unrolled:
        parts.append("by rows" if layout.order == "C" else "by columns")
        parts.append(f"labels from {layout.first_label}")
    return f"Read as: {', '.join(parts)}."


def _wrap(text: str, label: str = "") -> list[str]:
    indent = " " * len(label)
    return textwrap.wrap(
        text, _WIDTH, initial_indent=label, subsequent_indent=indent, break_on_hyphens=False
    )
