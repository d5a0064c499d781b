"""What a node's lesson asks of a learner, and the slips that explain wrong answers."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from microbp.engine.op import Number, chain
from microbp.ops.shape import shape_of, unbroadcast
from microbp.ops.steps import Step
from microbp.viz.calculator import Rounding, Way
from microbp.viz.formula import Formula
from microbp.viz.lesson.graph_replay import Edge
from microbp.viz.lesson.questions import Task
from microbp.viz.lesson.steps import ASKED_DIGITS
from microbp.viz.numerals import rounded, shown_whole
from microbp.viz.slopes import share, slope

Attempt = Callable[[], Number]
_IN_DEGREES = "That is for an angle in degrees. Set the calculator to radians."
_FAMILIAR = {  # of the operations on whole arrays, those whose result a learner can work out
    *("matmul", "sum", "prod", "max", "min", "cumsum", "cumprod", "norm", "softmax", "logsumexp"),
    *("index", "reshape", "transpose", "broadcast_to", "stack", "concatenate", "det", "solve"),
}


def by_hand(step: Step) -> bool:
    """Whether a learner knows the operation, and is shown every number that it needs."""
    known = step.op.elementwise or step.op.name in _FAMILIAR
    return known and all(np.size(x) and shown_whole(x) for x in [step.result, *step.seen])


def ask_value(symbol: Formula, step: Step) -> Task:
    """The result of an operation."""
    name, x = step.op.name, step.seen[0]
    slips: dict[str, Attempt] = {}
    if name in ("sin", "cos", "tan"):
        slips[_IN_DEGREES] = lambda: step.op(np.radians(x))
    elif name in ("arcsin", "arccos", "arctan", "arctan2"):
        slips[_IN_DEGREES] = lambda: np.degrees(step.result)
    elif name == "log":
        slips["That is the logarithm to base 10. Use the natural one, ln."] = lambda: np.log10(x)
    elif name == "sigmoid":
        slips["The exponent has lost its minus sign."] = lambda: 1 - step.result
    elif name == "matmul":
        slips["That multiplies entry by entry. @ takes each row times a column."] = lambda: (
            x * step.seen[1]
        )
    if len(step.seen) == 1:
        slips["That is the input. The function has yet to be applied."] = lambda: x
    ways: list[Way] = [lambda r: step.op.compute(_as_shown(step, r).seen, **step.params)]
    return _task(symbol, step.result, ways, slips)


def ask_slope(symbol: Formula, step: Step, i: int, answer: Number) -> Task:
    """The local derivative of an elementwise operation."""
    x = step.seen[i]
    slips: dict[str, Attempt] = {}
    if step.op.name == "multiply":
        slips["The slope of a product for one factor is the other factor."] = lambda: x
    if step.op.name in ("sin", "cos"):
        slips[_IN_DEGREES] = lambda: slope(step._replace(seen=[np.radians(x)]), i)
    if len(step.seen) == 1:
        slips["That puts the input where the rule has the result."] = lambda: slope(
            step._replace(result=x), i
        )
        slips["That puts the result where the rule has the input."] = lambda: slope(
            step._replace(seen=[step.result]), i
        )
    slips["That is the function's value, not its slope."] = lambda: step.result
    return _task(symbol, answer, [lambda r: slope(_as_shown(step, r), i)], slips)


def ask_adjoint(symbol: Formula, step: Step, edge: Edge, adjoint: Number, local: Number) -> Task:
    """An input's adjoint, once the edge's share is added. `local` is its slope, if it has one."""
    i, passed, before = edge.slot, edge.passed, edge.before
    earlier = 0.0 if before is None else before
    ways: list[Way] = [
        lambda r: r(earlier) + share(_as_shown(step, r), i, r(adjoint)),
        lambda r: r(earlier) + r(share(_as_shown(step, r), i, r(adjoint))),
        lambda r: r(earlier) + r(passed),
    ]
    slips: dict[str, Attempt] = {}
    if before is not None:
        slips["That is this contribution alone. Add it to what has arrived."] = lambda: passed
        slips["Contributions add up. They do not multiply."] = lambda: before * passed
    if local is not None:

        def times(r: Rounding, factor: Number) -> Number:
            return r(earlier) + unbroadcast(chain(r(adjoint), r(factor)), shape_of(passed))

        ways += [lambda r: times(r, local), lambda r: times(r, slope(_as_shown(step, r), i))]
        slips["The local derivative is missing: multiply the adjoint by it."] = lambda: (
            earlier + adjoint
        )
        slips["That multiplies by the function's value, not by its slope."] = lambda: (
            earlier + adjoint * step.result
        )
    if step.op.name == "matmul":
        turned = step._replace(seen=[np.transpose(x) for x in step.seen])
        slips["A transpose is missing."] = lambda: earlier + share(turned, i, adjoint)
    slips["That is the local derivative alone. Multiply it by the adjoint that came back."] = (
        lambda: earlier + share(step, i, adjoint * 0 + 1)
    )
    task = _task(symbol, edge.after, ways, slips)
    if local is None:
        return task
    return task._replace(carried=lambda r: times(r, rounded(local, ASKED_DIGITS)))


def _as_shown(step: Step, r: Rounding) -> Step:
    return step._replace(seen=[r(x) for x in step.seen], result=r(step.result))


def _task(symbol: Formula, answer: Number, ways: list[Way], slips: dict[str, Attempt]) -> Task:
    def outcome(attempt: Attempt) -> Number:
        # On other numbers than its own, an operation may fail in any way, or change its shape.
        with suppress(Exception):
            if shape_of(result := np.asarray(attempt(), dtype=float)) == shape_of(answer):
                return result
        return None

    def guarded(way: Way) -> Way:
        return lambda r: np.nan * answer if (x := outcome(lambda: way(r))) is None else x

    wrong = [(x, why) for why, attempt in slips.items() if (x := outcome(attempt)) is not None]
    return Task(symbol, answer, list(map(guarded, ways)), wrong)
