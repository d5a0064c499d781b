"""Functions of a matrix, and the matrix equations of Sylvester, Lyapunov and Riccati."""

from functools import partial
from typing import Any

import numpy as np
from scipy import linalg

from microbp.arrays.convert import is_complex, numeric, operand, parts_of
from microbp.engine.op import Number, Operand, Rule
from microbp.libraries.scipy.linalg.exponential import formula
from microbp.libraries.scipy.operands import flat
from microbp.libraries.scipy.refusal import refuse
from microbp.libraries.scipy.solvers.implicit import Root
from microbp.ops import shape as moves
from microbp.ops.array_op import ArrayOp
from microbp.ops.matmul import chain_matmul, transposed
from microbp.ops.pairs import paired
from microbp.ops.shape import shape_of


def _blocks(a: Number, b: Number, c: Number, d: Number) -> Number:
    return np.concatenate([np.concatenate([a, b], -1), np.concatenate([c, d], -1)], -2)


def _block(x: Number, row: int, column: int) -> Number:
    n = x.shape[-1] // 2
    return moves.take(x, index=(..., *(slice(k * n, k * n + n) for k in (row, column))))


def _value(a: Number, name: str, more: tuple[float, ...]) -> Number:
    if a.ndim > 2:
        return np.array([_value(matrix, name, more) for matrix in a])
    result = getattr(linalg, name)(a, *more)
    if np.iscomplexobj(result) and abs(result.imag).max() > 1e-9 * abs(result.real).max():
        refuse(
            f"scipy.linalg.{name}", "has no derivative rule where a real matrix gives a complex one"
        )
    return np.array(result.real, float)


def _frechet(a: Number, e: Number, **function: Any) -> Number:
    """f([[A, E], [0, A]]) has the derivative of f at A in the direction E as its corner."""
    size = abs(e).max(initial=0.0)
    if size == 0 or not np.isfinite(a).all() or not np.isfinite(size):
        return np.full(e.shape, np.nan if size else 0.0)
    scale = size / (abs(a).max() or 1.0)
    return _block(_value(_blocks(a, e / scale, np.zeros(a.shape), a), **function), 0, 1) * scale


def _frechet_by_matrix(adjoint: Number, h: Number, a: Number, e: Number, **function: Any) -> Number:
    zero = np.zeros(a.shape)
    whole = transposed(_blocks(a, e, zero, a))
    share = frechet(whole, _blocks(zero, adjoint, zero, zero), **function)
    return _block(share, 0, 0) + _block(share, 1, 1)


def _along(adjoint: Number, h: Number, a: Number, *direction: Number, **function: Any) -> Number:
    return frechet(transposed(a), adjoint, **function)


frechet: ArrayOp = ArrayOp("frechet", _frechet, _frechet_by_matrix, _along, formula=formula)
matrix_function = ArrayOp("matrix_function", _value, _along, formula=formula)


def _function(name: str, A: Any, t: Any = None, **options: Any) -> Any:
    a, more = numeric(A), () if t is None else (t,)
    if not options.get("disp", True):
        refuse(f"scipy.linalg.{name}", "has no derivative rule with `disp`")
    if isinstance(t, Operand):
        return _function("expm", t * _function("logm", a))
    a = moves.reshaped(a, shape_of(a) if len(shape_of(a)) > 1 else (1, 1))
    if not is_complex(a):
        return matrix_function(a, name=name, more=more)
    real, imag = parts_of(a)  # as a real matrix of twice the size
    result = matrix_function(_blocks(real, -imag, imag, real), name=name, more=more)
    return paired(_block(result, 0, 0), _block(result, 1, 0))


def _sylvester_back(adjoint: Number, h: Number, a: Number, b: Number, q: Number) -> Number:
    return sylvester(transposed(a), transposed(b), adjoint)


sylvester: ArrayOp = ArrayOp(
    "solve_sylvester",
    linalg.solve_sylvester,
    lambda adjoint, h, *inputs: -chain_matmul(_sylvester_back(adjoint, h, *inputs), transposed(h)),
    lambda adjoint, h, *inputs: -chain_matmul(transposed(h), _sylvester_back(adjoint, h, *inputs)),
    _sylvester_back,
)


def _lyapunov_by_matrix(adjoint: Number, h: Number, a: Number, q: Number) -> Number:
    back = discrete_lyapunov(transposed(a), adjoint)
    return chain_matmul(back, a @ transposed(h)) + chain_matmul(transposed(back), a @ h)


discrete_lyapunov: ArrayOp = ArrayOp(
    "solve_discrete_lyapunov",
    linalg.solve_discrete_lyapunov,
    _lyapunov_by_matrix,
    lambda adjoint, h, a, q: discrete_lyapunov(transposed(a), adjoint),
)


def _matrices(*args: Any) -> list[Number]:
    return [np.atleast_2d(operand(x)) for x in args]


def _continuous_lyapunov(a: Any, q: Any) -> Number:
    a, q = _matrices(a, q)
    return sylvester(a, transposed(a), q)


def _continuous_riccati(x: Number, a: Number, b: Number, q: Number, r: Number) -> Number:
    return a.T @ x + x @ a - x @ b @ np.linalg.solve(r, b.T @ x) + q


def _discrete_riccati(x: Number, a: Number, b: Number, q: Number, r: Number) -> Number:
    return a.T @ x @ a - x - a.T @ x @ b @ np.linalg.solve(r + b.T @ x @ b, b.T @ x @ a) + q


def _riccati(routine: Any, equation: Rule, a: Any, b: Any, q: Any, r: Any, **options: Any) -> Any:
    name, inputs = f"scipy.linalg.{routine.__name__}", _matrices(a, b, q, r)
    if options.get("e") is not None or options.get("s") is not None:
        refuse(name, "has no derivative rule with `e` or `s`")
    shape = inputs[0].shape

    def residual(x: Number, *inputs: Number) -> Number:
        return flat(equation(moves.reshape(x, shape=shape), *inputs))

    root = Root(name, residual, 1e-3, solver=lambda *inputs: routine(*inputs, **options).ravel())
    return moves.reshape(root(*inputs), shape=shape)


_FUNCTIONS = ["expm", "sqrtm", "logm", "cosm", "sinm", "coshm", "sinhm", "fractional_matrix_power"]
RULES: dict[Any, Rule] = {
    **{getattr(linalg, name): partial(_function, name) for name in _FUNCTIONS},
    linalg.solve_sylvester: lambda a, b, q: sylvester(*_matrices(a, b, q)),
    linalg.solve_continuous_lyapunov: _continuous_lyapunov,
    linalg.solve_discrete_lyapunov: lambda a, q, method=None: discrete_lyapunov(*_matrices(a, q)),
    **{
        routine: partial(_riccati, routine, equation)
        for routine, equation in [
            (linalg.solve_continuous_are, _continuous_riccati),
            (linalg.solve_discrete_are, _discrete_riccati),
        ]
    },
}
