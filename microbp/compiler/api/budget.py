"""Whether another trace is likely to cost less than it saves.

Costs are counted in nodes, and no clock is read, so a program that is run again does the same.
"""

_BUILD, _PER_NODE, _CALL = 1000, 4, 10
_FREE_BUILDS, _ALLOWANCE = 3, 32 * _BUILD
_FIRST_REST = 32  # calls


class Budget:
    """Builds are paid for by the calls that programs serve. Without credit, tracing rests."""

    __slots__ = ("_builds", "_failures", "_nodes", "_rest", "_spent", "hits", "resting")

    def __init__(self) -> None:
        self.hits = 0
        self.resting = 0  # calls to run uncompiled, before a trace is tried again
        self._builds = self._failures = self._spent = self._nodes = 0
        self._rest = _FIRST_REST

    def allows_a_trace(self) -> bool:
        self._spent -= self.hits * (self._nodes + _CALL)
        self.hits = self._failures = 0
        if self._builds < _FREE_BUILDS or self._spent < _ALLOWANCE:
            self._rest = _FIRST_REST if self._spent <= 0 else self._rest
            return True
        if self.resting < 0:  # the rest is over
            self.resting = 0
            return True
        self.resting, self._rest = self._rest, 2 * self._rest
        return False

    def rests(self) -> bool:
        """Count a call that no program has served, and say whether it is to run uncompiled."""
        if self.resting <= 0:
            return False
        self.resting = self.resting - 1 or -1
        return True

    def fails_often(self) -> bool:
        """Count a call that a program has left to the plain function."""
        self._failures += 1
        return 4 * self._failures > self.hits

    def charge(self, nodes: int) -> None:
        # Old savings cannot pay for a long run of new traces, nor old waste prevent all others.
        cost = _BUILD + _PER_NODE * nodes
        self._spent = min(max(self._spent, -_ALLOWANCE - 4 * cost), _ALLOWANCE) + cost
        self._builds, self._nodes = self._builds + 1, nodes
