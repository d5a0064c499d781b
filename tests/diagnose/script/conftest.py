import pytest

from microbp.diagnose.script import judging

collect_ignore = [
    "cases",
    "homework",
    "right",
]  # learners' scripts, which train when they are imported


@pytest.fixture(autouse=True)
def patient_search(monkeypatch):
    """Whether a mend is found must not depend on the speed of the machine."""
    monkeypatch.setattr(judging, "SEARCH", 40)
    monkeypatch.setattr(judging, "TO_THE_END", 0)
