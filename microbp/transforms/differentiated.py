"""The functions that `grad` and its relatives return."""

import inspect
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from microbp._pickles import picklable
from microbp.arrays import pytree as trees
from microbp.arrays.convert import operand
from microbp.engine import Value
from microbp.engine.op import Number, Operand
from microbp.ops import shape as moves
from microbp.ops.shape import shape_of
from microbp.transforms import modes
from microbp.transforms.check.claim import Mode
from microbp.transforms.check.schedule import Schedule
from microbp.transforms.invocation import Invocation
from microbp.transforms.recording import Recording, Tree
from microbp.transforms.wrapper import Function, Wrapper, takes_self

Argnums = int | Sequence[int]
_NUMBERS = (np.ndarray, float, list, tuple, dict, Operand)
_REVERSE = modes.Reverse()


class Differentiated(Wrapper):
    """A function, and the arguments by which to differentiate it."""

    _as_output: Callable[[Tree], Tree] | None = None  # may refuse or convert the result

    def __init__(
        self,
        f: Function,
        argnums: Argnums,
        has_aux: bool = False,
        sparse: bool = False,
        check: bool = True,
    ) -> None:
        if not callable(f):
            raise TypeError(f"expected a function, but got {type(f).__name__}")
        super().__init__(f)
        self._argnums: int | tuple[int, ...] = (
            tuple(map(operator.index, argnums))
            if isinstance(argnums, Sequence)
            else operator.index(argnums)
        )
        self._has_aux, self._sparse, self._check = has_aux, sparse, check
        self.schedule = Schedule(check)

    def __reduce__(self) -> tuple[Any, ...]:
        settings = self._argnums, self._has_aux, self._sparse, self._check
        return type(self), (self._picklable(), *settings)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self.__name__}>"

    @property
    def is_checked(self) -> bool:
        return self._check

    def plan(self, args: Sequence[Tree], kwargs: dict[str, Tree]) -> tuple[Invocation, Mode]:
        """What a call with these arguments differentiates, and how."""
        return self._invocation(args, kwargs), _REVERSE

    def parts_of(self, result: Tree) -> tuple[Tree, Tree]:
        """The function's value in what a call returns, or else None; and the derivative."""
        return None, result[0] if self._has_aux else result

    def _invocation(self, args: Sequence[Tree], kwargs: dict[str, Tree]) -> Invocation:
        argnums = 1 if self._argnums == 0 and self._begins_with_self(args) else self._argnums
        single = isinstance(argnums, int)
        chosen = (argnums,) if isinstance(argnums, int) else argnums
        for i in chosen:
            if not -len(args) <= i < len(args):
                raise TypeError(
                    f"argnums is {argnums}, but the call has {len(args)} positional argument(s)"
                )
        if not single and len({i % len(args) for i in chosen}) < len(chosen):
            raise ValueError(f"argnums is {argnums}, which names an argument twice")

        return Invocation(self.__wrapped__, args, kwargs, argnums, self._has_aux, self._as_output)

    def _begins_with_self(self, args: Sequence[Any]) -> bool:
        """Whether this is a method, of an object that is not itself numbers."""
        if len(args) < 2 or isinstance(args[0], _NUMBERS) or trees.is_dataclass(args[0]):
            return False
        return takes_self(self)

    def _with_aux(self, result: Tree, recording: Recording) -> Tree:
        return (result, recording.aux) if self._has_aux else result


def _one_number(result: Tree) -> Number:
    if type(result) is Value:
        return result
    if isinstance(result, list | tuple | dict) or result is None or trees.is_dataclass(result):
        found = type(result).__name__
    elif math.prod(shape_of(result)) != 1:
        found = f"shape {result.shape}"
    else:
        return moves.reshaped(operand(result), ())
    pair = isinstance(result, tuple) and len(result) == 2
    raise TypeError(
        f"a gradient needs a function that returns one number, but it returned {found}; "
        + ("pass has_aux=True, " if pair else "")
        + "sum the result, or use bp.jacobian"
    )


@picklable
class ValueAndGradient(Differentiated):
    _as_output = staticmethod(_one_number)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        answer = self.schedule.answer(self._invocation(args, kwargs), _REVERSE)
        return self._with_aux(answer.result(), answer.recording), answer.derivative

    def parts_of(self, result: Tree) -> tuple[Tree, Tree]:
        return result[0][0] if self._has_aux else result[0], result[1]


@picklable
class Gradient(Differentiated):
    _as_output = staticmethod(_one_number)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        answer = self.schedule.answer(self._invocation(args, kwargs), _REVERSE)
        return self._with_aux(answer.derivative, answer.recording)


@picklable
class Jacobian(Differentiated):
    def plan(self, args: Sequence[Tree], kwargs: dict[str, Tree]) -> tuple[Invocation, Mode]:
        return self._invocation(args, kwargs), modes.Sparse() if self._sparse else modes.Dense()

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        answer = self.schedule.answer(*self.plan(args, kwargs))
        return self._with_aux(answer.derivative, answer.recording)


@picklable
class HessianTimesVector(Differentiated):
    """It wraps a gradient, and takes the vector after the point."""

    def plan(self, args: Sequence[Tree], kwargs: dict[str, Tree]) -> tuple[Invocation, Mode]:
        arguments = list(args)
        v = arguments.pop(2 if len(args) > 2 and self._begins_with_self(arguments) else 1)
        return self._invocation(arguments, kwargs), modes.Weighted(v)

    def __call__(self, x: Any, v: Any, /, *args: Any, **kwargs: Any) -> Any:
        answer = self.schedule.answer(*self.plan((x, v, *args), kwargs))
        return self._with_aux(answer.derivative, answer.recording)

    @property
    def __signature__(self) -> inspect.Signature:
        signature = inspect.signature(self.__wrapped__)
        parameters, place = list(signature.parameters.values()), 1 + takes_self(self)
        only = inspect.Parameter.POSITIONAL_ONLY
        if len(parameters) < place or parameters[place - 1].kind > only + 1:
            return inspect.signature(self.__call__)
        name = "v"
        while name in signature.parameters:
            name += "_"
        first = [p.replace(kind=only, default=p.empty) for p in parameters[:place]]
        return inspect.Signature([*first, inspect.Parameter(name, only), *parameters[place:]])
