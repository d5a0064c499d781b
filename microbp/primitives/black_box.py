"""An operation made from a user's function of whole arrays, and its pullback.

The inputs that vary are joined into one vector. The step then has one operand, and so the pullback
is called once in a pass, however many shares it gives.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import accumulate
from typing import Any, NoReturn

import numpy as np

from microbp import follow
from microbp.arrays.convert import operand
from microbp.engine.node import Node
from microbp.engine.op import Number, Operand
from microbp.ops import shape as moves
from microbp.ops.array_op import ArrayOp
from microbp.ops.shape import shape_of
from microbp.primitives.elementwise import real_result

Function = Callable[..., Any]


class BlackBox(ArrayOp):
    """One call of a user's function, with the arguments that are constant."""

    is_custom = True

    def __init__(
        self,
        name: str,
        function: Function,
        pullback: Function,
        args: Sequence[Any],
        options: dict[str, Any],
    ) -> None:
        super().__init__(name, self._value, self._share)
        self._function, self._pullback = function, pullback
        self._shapes = {i: shape_of(x) for i, x in enumerate(args) if isinstance(x, Operand)}
        self._bounds = (0, *accumulate(map(math.prod, self._shapes.values())))
        self._constants = [None if isinstance(x, Operand) else _own(x) for x in args]
        self._options = {key: _own(x) for key, x in options.items()}

        # Where the pullback takes only plain numbers, it is an operation too. It is linear in the
        # adjoint, so that much of its derivative is known, which is all that forward mode needs.
        self._pulled: ArrayOp = ArrayOp(
            f"{name}′",
            self._plain_share,
            lambda v, share, adjoint, h, x: self._pushed(v, h, x),
            *[self._refuse] * 2,
        )
        self._pushed: ArrayOp = ArrayOp(
            f"{name}′",
            self._plain_tangent,
            lambda adjoint, tangent, v, h, x: self._pulled(adjoint, h, x),
            *[self._refuse] * 2,
        )

    def joined(self, args: Sequence[Any]) -> Number:
        """The arguments that vary, or their shares, as the operation's one input."""
        parts = [args[i] for i in self._shapes]
        if len(parts) == 1:
            return parts[0]
        flat = (moves.reshape(part, shape=(-1,)) for part in parts)
        return moves.concatenate(*flat, axis=0, bounds=self._bounds)

    def _arguments(self, x: Number) -> list[Any]:
        args = list(self._constants)
        for k, (i, shape) in enumerate(self._shapes.items()):
            piece = (slice(*self._bounds[k : k + 2]),)
            args[i] = moves.reshape(moves.take(x, index=piece), shape=shape) if self._many else x
        return list(map(_own, args))

    @property
    def _many(self) -> bool:
        return len(self._shapes) > 1

    def _value(self, x: Number) -> Number:
        result = self._function(*self._arguments(x), **self._options)
        return np.array(real_result(self.name, result), float)

    def _share(self, adjoint: Number, h: Number, x: Number) -> Number:
        if isinstance(h, Node) or isinstance(adjoint, Node):
            with suppress(TypeError, ValueError, AttributeError):
                args = (_own(adjoint), _own(h), *self._arguments(x))
                return self._checked(follow.attempt(self._pullback, args, self._options))
        return self._pulled(adjoint, h, x)

    def _plain_share(self, adjoint: Number, h: Number, x: Number) -> Number:
        shares = self._pullback(_own(adjoint), _own(h), *self._arguments(x), **self._options)
        return np.array(real_result(self.name, self._checked(shares)), float)

    def _plain_tangent(self, v: Number, h: Number, x: Number) -> Number:
        tangent = np.zeros(shape_of(h))
        for place in np.ndindex(tangent.shape):
            unit = np.zeros(tangent.shape)
            unit[place] = 1.0
            tangent[place] = np.vdot(self._plain_share(operand(unit), h, x), v)
        return tangent

    def _checked(self, shares: Any) -> Number:
        count, whose = len(self._constants), f"the pullback of {self.name!r}"
        if count == 1 and shares is not None and not self._is_wrapped(shares):
            shares = (shares,)
        if not isinstance(shares, list | tuple) or len(shares) != count:
            found = len(shares) if isinstance(shares, list | tuple) else type(shares).__name__
            raise TypeError(
                f"{whose} must return a tuple with a share for each of its {count} input(s), "
                f"but gave {found}"
            )
        shares = list(shares)
        for i, shape in self._shapes.items():
            shares[i] = operand(np.zeros(shape) if shares[i] is None else shares[i])
            if shape_of(shares[i]) != shape:
                raise ValueError(
                    f"{whose} gave a share of shape {shape_of(shares[i])} for input {i}, "
                    f"whose shape is {shape}"
                )
        return self.joined(shares)

    def _is_wrapped(self, shares: Any) -> bool:
        """Whether the share of a lone input comes in a tuple, as it may but need not."""
        if not isinstance(shares, list | tuple):
            return False
        return isinstance(shares, tuple) or shape_of(operand(shares)) != self._shapes[0]

    def _refuse(self, *args: Any) -> NoReturn:
        raise TypeError(
            f"the primitive {self.name!r} has no higher derivative, because its pullback does not "
            "run on nodes. Write it with functions that have rules, or with other primitives."
        )


def _own(x: Any) -> Any:
    """A copy for the user's code, which may write to it."""
    return x.copy() if isinstance(x, np.ndarray) else x
