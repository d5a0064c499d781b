"""`CheckReport`: the routes' comparisons as a table for people, or as data."""

import math
import unicodedata
from typing import Any

from microbp._console import printable
from microbp._pickles import picklable
from microbp.textbook import Run
from microbp.verify.check.comparison import Line, Route, lines
from microbp.verify.outcome import Outcome

_RAISED = str.maketrans("0123456789()", "⁰¹²³⁴⁵⁶⁷⁸⁹⁽⁾")


@picklable
class CheckReport(Outcome):
    """What `check` found. Print it for the table."""

    def __init__(self, run: Run, exact: list[Route], others: list[Route]) -> None:
        self._run = run
        self._exact = exact
        self._routes = exact + others

    @property
    def ok(self) -> bool:
        """Whether every route that ran agrees with the closed form."""
        return not any(route.mismatches for route in self._routes)

    @property
    def max_error(self) -> float:
        """The largest relative difference of the exact routes: Value, Tensor and compiled."""
        return max((e for route in self._exact for e in route.errors.values()), default=0.0)

    def to_dict(self) -> dict[str, Any]:
        """The report as `microbp check --json` prints it. A number that is not finite is None."""
        run = self._run
        return {
            "ok": self.ok,
            "max_error": _finite(self.max_error),
            "sizes": list(run.network.sizes),
            "examples": len(run.X),
            "cost": run.cost,
            "routes": [
                {
                    "name": route.name,
                    "status": _status(route),
                    "notes": list(route.notes),
                    "errors": [
                        line._asdict() | {"error": _finite(route.errors[line])}
                        for line in lines(run)
                        if line in route.errors
                    ],
                }
                for route in self._routes
            ],
            "mismatches": [
                {"route": route.name, **line._asdict(), **route.mismatches[line]._asdict()}
                | {"found": _finite(route.mismatches[line].found)}
                for line, route in self._mismatches()
            ],
        }

    def _mismatches(self) -> list[tuple[Line, Route]]:
        order = lines(self._run)
        return [(line, r) for line in order for r in self._routes if line in r.mismatches]

    def _text(self) -> str:
        run, routes = self._run, self._routes
        examples = f"{len(run.X):,} example{'s' * (len(run.X) > 1)}"
        table = [["The closed form", *(route.name for route in routes)]]
        table += [[_equation(run, line), *(_cell(r, line) for r in routes)] for line in lines(run)]
        table += [["", *map(_status, routes)]]
        text = [
            repr(run.network).strip("<>"),
            f"{examples}, loss {run.loss}, ridge λ = {run.ridge:g}, cost {run.cost:.6g}",
            "",
            *_align(table),
            "",
            "A cell is the largest relative difference from the closed form.",
            *(f"{route.name}: {note}." for route in routes for note in route.notes),
            "",
            self._conclusion(),
        ]
        return "\n".join(text)

    def _conclusion(self) -> str:
        if self.ok:
            all_ran = all(route.errors for route in self._routes)
            return f"OK: every route {'' if all_ran else 'that ran '}agrees with the closed form."
        line, route = self._mismatches()[0]
        row, column, found, expected, entries = route.mismatches[line]
        place = {
            "cost": "the cost",
            "delta": f"layer {line.layer}, δ of example {row}, unit {column}: "
            f"delta[{line.layer}][{row}][{column}]",
            "gradient": f"layer {line.layer}, gradient of Θ{_up(line.layer)}, row {row}, "
            f"column {column}: gradients[{line.layer - 1}][{row}][{column}]",
        }[line.quantity]
        more = f"\n  {entries - 1:,} more in this line differ too." if entries > 1 else ""
        return (
            f"MISMATCH, first at {place}\n"
            f"  {route.name:<12}{found: .12g}\n  {'closed form':<12}{expected: .12g}{more}"
        )


def _equation(run: Run, line: Line) -> str:
    here, above = _up(line.layer), _up(line.layer + 1)
    deviance = run.loss == "deviance"
    if line.quantity == "cost":
        penalty = " + λ·S" if deviance else " + λ/(2m)·S"
        return ("D = (2/m) Σ C" if deviance else "J = (1/m) Σ C") + (penalty if run.ridge else "")
    if line.quantity == "gradient":
        cost, factor, ridge = ("D", 2, "2λ") if deviance else ("J", 1, "(λ/m)")
        penalty = f" + {ridge} Θ̃{here}" if run.ridge else ""
        return f"∂{cost}/∂Θ{here} = ({factor}/m) Σ δ{above} a{here}ᵀ{penalty}"
    if line.layer < len(run.a):
        return f"δ{here} = (Θ̃{here}ᵀ δ{above}) ⊙ h′(z{here})"
    if run.loss == "squared" and run.network.output == "sigmoid":
        return f"δ{here} = (a{here} − y) ⊙ h′(z{here})"
    return f"δ{here} = a{here} − y"


def _up(layer: int) -> str:
    return f"({layer})".translate(_RAISED)


def _cell(route: Route, line: Line) -> str:
    if line not in route.errors:
        return "-"
    error = f"{route.errors[line]:.0e}" if route.errors[line] else "0"
    return f"! {error}" if line in route.mismatches else error


def _status(route: Route) -> str:
    if not route.errors:
        return "not run"
    return "differs" if route.mismatches else "agrees"


def _align(table: list[list[str]]) -> list[str]:
    """Equations to the left and numbers to the right, as wide as the console will print them."""
    equations = [printable(row[0]) for row in table]
    widths = [sum(not unicodedata.combining(c) for c in equation) for equation in equations]
    widest = max(widths)
    return [
        equation + " " * (widest - width) + "".join(f"{cell:>9}" for cell in row[1:])
        for equation, width, row in zip(equations, widths, table, strict=True)
    ]


def _finite(number: float) -> float | None:
    return number if math.isfinite(number) else None
