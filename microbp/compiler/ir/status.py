"""How a run of a program ends."""

DONE, GUARD_FAILED, SAW_NAN = 0, 1, 2
