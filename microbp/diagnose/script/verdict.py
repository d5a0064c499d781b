"""What the judging of a script finds, as plain data that can travel as JSON."""

from dataclasses import dataclass, field

from microbp._pickles import picklable


@picklable
@dataclass
class Verdict:
    """`dataclasses.asdict` gives JSON's own types, and `Verdict(**that)` brings them back.

    Lines are counted right through `files`, in sentences too. `place` finds a line's file.
    """

    ok: bool = False  # whether the training steps follow the gradient
    error: str | None = None  # why nothing could be checked
    files: dict[str, str] = field(default_factory=dict)  # the learner's sources, the script first
    steps: int = 0  # how many training steps were checked; 0 if it only computes gradients
    loss: str = ""  # the loss that it was judged by, as a phrase
    right: list[str] = field(default_factory=list)  # parameters, by the script's own names
    wrong: list[str] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)  # where to look, most likely first; at most 5
    right_lines: list[int] = field(default_factory=list)  # only those that were tested
    wrong_lines: list[int] = field(default_factory=list)  # where a wrong number starts
    affected_lines: list[int] = field(default_factory=list)  # which only pass a wrong number on
    finding: str = ""  # what is wrong, in a sentence, with one number beside the true one
    slip: str | None = None  # its id in the catalogue
    title: str = ""  # the slip in words
    advice: str = ""  # what to do about it, in the script's own names
    remarks: list[str] = field(default_factory=list)  # worth knowing, but no fault
    warnings: list[str] = field(default_factory=list)  # why training cannot work all the same
    crash: str | None = None  # where a right script stops with an error of its own
    mends: dict[str, str] = field(default_factory=dict)  # the files that a tested mend changes
