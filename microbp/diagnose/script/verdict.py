"""What the judging of a script finds, as plain data that can travel as JSON."""

from dataclasses import dataclass, field

from microbp._pickles import picklable


@picklable
@dataclass
class Verdict:
    """`dataclasses.asdict` gives JSON's own types, and `Verdict(**that)` brings them back."""

    ok: bool = False  # whether the training steps follow the gradient
    error: str | None = None  # why nothing could be checked
    steps: int = 0  # how many training steps were checked
    loss: str = ""  # the loss that it was judged by, as a phrase
    right: list[str] = field(default_factory=list)  # parameters, by the script's own names
    wrong: list[str] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)  # where to look, most likely first; at most 5
    right_lines: list[int] = field(default_factory=list)  # of the backward pass and the updates
    wrong_lines: list[int] = field(default_factory=list)  # where a wrong number starts
    affected_lines: list[int] = field(default_factory=list)  # which only pass a wrong number on
    finding: str = ""  # what is wrong, in a sentence, with one number beside the true one
    given: float | None = None  # those two numbers
    true: float | None = None
    slip: str | None = None  # its id in the catalogue
    remarks: list[str] = field(default_factory=list)  # worth knowing, but no fault
    warnings: list[str] = field(default_factory=list)  # why training cannot work all the same
    mended: str | None = None  # the whole source after an edit that passed the same check
