"""From SciPy 1.17, each compiled function behind `Rotation` has a twin in Python."""

import sys
from typing import Any

from microbp.engine.op import Rule
from microbp.follow.registry import in_place
from microbp.follow.runtime.calls import following


def rule_for(function: Any) -> Rule | None:
    module = getattr(function, "__module__", None) or ""
    if not module.endswith("_cy") or (twins := sys.modules.get(f"{module[:-3]}_xp")) is None:
        return None
    twin = vars(twins).get(getattr(function, "__name__", ""))
    return None if twin is None else in_place(following(twin))
