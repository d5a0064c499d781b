"""The contributions to one node's adjoint: those that have arrived, and those still awaited."""

from microbp.viz.formula import Formula, equation, literal
from microbp.viz.lesson.graph_replay import Edge
from microbp.viz.lesson.steps import SO_FAR, Step, Table

_NEAR = 3  # rows shown on each side of the current one, so a lesson's size stays linear


class Ledger:
    """One row for each use of a node, in the order in which the reverse pass meets them."""

    def __init__(self, label: str, digits: int) -> None:
        self._label, self._digits = label, digits
        self._users: list[str] = []
        self._entries: list[Edge] = []

    @property
    def complete(self) -> bool:
        return len(self._entries) == len(self._users)

    def expect(self, user: str) -> None:
        """Note that a contribution will come from this user."""
        self._users.append(user)

    def enter(self, edge: Edge) -> None:
        """Add the next contribution."""
        self._entries.append(edge)

    def add_to(self, step: Step, adjoint: Formula, is_leaf: bool) -> None:
        """Show the adjoint so far and, for a node with several uses, how it adds up and why."""
        arrived, uses, edge = len(self._entries), len(self._users), self._entries[-1]
        addition = None
        if edge.before is not None:
            addition = literal(edge.before, step.digits) + literal(edge.passed, step.digits)
        worked = equation(adjoint, addition, literal(edge.after, self._digits))
        if not self.complete:
            worked = Formula(f"{worked.text} + ?", rf"{worked.latex} + {{?}}", worked.rank)
        step.lines.append((SO_FAR, worked))
        if uses == 1:
            return
        step.tables.append(self._table(step.digits))
        used = f"{self._label} is used {'twice' if uses == 2 else f'{uses:,} times'}"
        if self.complete:
            step.moral = (
                f"The node {used}, and {'both' if uses == 2 else 'all the'} contributions have "
                "now arrived. A small change in it travels along every one of those paths at "
                "once, and the effects add up. "
                + (
                    "The sum is its gradient."
                    if is_leaf
                    else "Only now may it pass its adjoint on."
                )
            )
        else:
            step.moral = (
                f"The node {used}, so it must wait: {arrived:,} of {uses:,} contributions "
                f"{'has' if arrived == 1 else 'have'} arrived, and the next comes from "
                f"{self._users[arrived]}. "
                + (
                    "Read now, its gradient would miss a path to the output. So contributions "
                    "are added with +=, and never assigned with =."
                    if is_leaf
                    else "If it passed this partial sum on now, every node behind it would miss "
                    "a path to the output."
                )
            )

    def _table(self, digits: int) -> Table:
        current, uses = len(self._entries) - 1, len(self._users)
        first, end = max(current - _NEAR, 0), min(current + _NEAR + 1, uses)
        rows: list[list[str | Formula]] = []
        if first:
            rows.append([f"{first:,} earlier", "", literal(self._entries[first - 1].after, digits)])
        position = len(rows) + current - first
        for i in range(first, end):
            if i <= current:
                edge = self._entries[i]
                total = literal(edge.after, digits if i < current else self._digits)
                rows.append([self._users[i], literal(edge.passed, digits), total])
            else:
                rows.append([self._users[i], "waiting", ""])
        if end < uses:
            rows.append([f"{uses - end:,} later", "waiting", ""])
        return Table(["From", "Contribution", "Sum so far"], rows, position)
