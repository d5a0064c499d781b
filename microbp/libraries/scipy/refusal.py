"""Refuse a call by name, as a rule must when it runs in a reverse pass, outside followed code."""

from typing import NoReturn

from microbp.follow.refusal import Refusal


def refuse(name: str, why: str) -> NoReturn:
    raise Refusal(f"{name} {why}")
