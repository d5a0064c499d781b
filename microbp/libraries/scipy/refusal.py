"""Refuse a call by name, as a rule must when it runs in a reverse pass, outside followed code."""

from typing import NoReturn

from microbp.follow.refusal import Refusal, refusal
from microbp.follow.state import IDLE, current


def refuse(name: str, why: str) -> NoReturn:
    why = f"{name} {why}"
    raise refusal(None, why) if current() is IDLE else Refusal(why)  # which followed code places
