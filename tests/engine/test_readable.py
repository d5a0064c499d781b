"""The engine stays small, and is all that the gradient of a single number runs."""

import re
import sys
from pathlib import Path

import microbp as bp

ENGINE = Path(bp.engine.__file__).parent


def test_it_can_be_read_in_one_sitting():
    assert sum(len(path.read_text("utf-8").splitlines()) for path in ENGINE.glob("*.py")) < 480


def test_the_sigmoid_example_stays_in_it_but_for_the_public_function():
    outside = set()

    def note(frame, event, _):
        path = Path(frame.f_code.co_filename)
        if event == "call" and ENGINE.parent in path.parents and path.parent != ENGINE:
            outside.add(frame.f_code.co_name)

    sys.setprofile(note)
    try:
        x = bp.Value(0.5)
        bp.sigmoid(3 * x + 1).backward()
    finally:
        sys.setprofile(None)
    assert outside == {"sigmoid", "operand"}


def test_the_manual_quotes_the_real_code():
    page = (Path(__file__).parents[2] / "docs" / "engine.md").read_text("utf-8")
    quoted = "".join(re.findall(r"```py\n(.*?)```", page, re.DOTALL)).splitlines()
    source = "".join(path.read_text("utf-8") for path in ENGINE.glob("*.py")).splitlines()
    assert quoted
    assert set(map(str.strip, quoted)) <= set(map(str.strip, source))
