"""A root as an operation. If F(x, θ) = 0, then ∂x/∂θ = −(∂F/∂x)⁻¹ ∂F/∂θ."""

import numpy as np

from microbp.engine.op import Number, Rule, chain
from microbp.engine.table import divide
from microbp.libraries.scipy.linearization import Linearization
from microbp.libraries.scipy.refusal import refuse
from microbp.libraries.scipy.solvers.problem import Problem
from microbp.ops import shape as moves
from microbp.ops.array_op import ArrayOp
from microbp.ops.linalg import solve
from microbp.ops.matmul import transposed
from microbp.ops.shape import shape_of
from microbp.ops.steps import seen_of


class Root(Problem):
    """The number or vector x at which `residual(x, *inputs)` is 0, to within `slack`."""

    def __init__(
        self,
        name: str,
        residual: Rule,
        slack: float,
        is_elementwise: bool = False,
        solver: Rule | None = None,
    ) -> None:
        super().__init__(name)
        self._residual, self._slack, self._is_elementwise = residual, slack, is_elementwise
        self._solver = solver

    def solve(self, *inputs: Number) -> Number:
        assert self._solver is not None
        return self._solver(*inputs)

    def share(self, i: int, adjoint: Number, h: Number, *inputs: Number) -> Number:
        at = Linearization(self._residual, [h, *inputs], [0, 1 + i])
        shape = shape_of(h)
        if self._is_elementwise or shape in ((), (1,)):
            slope = at.vjp(np.ones(shape) if shape else 1.0)[0]
            sound = _is_root(*map(seen_of, (h, at.value, slope)), root=self)
            weights = chain(adjoint, divide(sound, slope))
        else:
            slope = Linearization(self._residual, [h, *inputs], [0]).jacobians()[0]
            sound = _is_root(*map(seen_of, (h, at.value, slope)), root=self)
            column = moves.reshape(adjoint * sound, shape=(*shape, 1))
            weights = moves.reshape(solve(transposed(slope), column), shape=shape)
        return -at.vjp(weights)[1]

    def check(self, x: Number, residual: Number, slope: Number) -> float:
        """1, if Newton's next step would be short. Elsewhere the theorem does not hold."""
        try:
            step = np.linalg.solve(slope, residual) if np.ndim(slope) == 2 else residual / slope
        except (np.linalg.LinAlgError, ZeroDivisionError):
            step = np.inf
        if np.any(np.isfinite(x) & np.logical_not(abs(step) <= self._slack * (1 + abs(x)))):
            refuse(
                self.name,
                "has not converged to an isolated, smooth solution, so its result has no "
                "derivative. Check the starting point and the tolerances",
            )
        return 1.0


_is_root = ArrayOp("is_root", lambda *numbers, root: root.check(*numbers))
