"""The rules for the iterative solvers of `scipy.sparse.linalg`, by the implicit function theorem.

If Ax = b, the adjoint of b is u = A⁻ᵀ x̄, and that of A is −u xᵀ. The derivative of the iterations
is not that: they stop as soon as x is right, however wrong its derivative still is.
"""

import warnings
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import linalg

from microbp import follow
from microbp.arrays.convert import is_complex, numeric, operand
from microbp.engine.op import Number, Rule
from microbp.follow.mutable.tracked import reaches
from microbp.libraries.scipy.linearization import Linearization
from microbp.libraries.scipy.operands import flat, is_traced, is_tracked, joined
from microbp.libraries.scipy.refusal import refuse
from microbp.libraries.scipy.solvers.problem import (
    PlainCallback,
    Problem,
    TrackedResult,
    plain_options,
    require_success,
    solver_rules,
)
from microbp.libraries.scipy.sparse.operators import (
    LinearMap,
    from_function,
    is_explicit,
    linear_map,
    product,
)
from microbp.libraries.signatures import arguments_of, existing
from microbp.ops.errors import Uncompilable
from microbp.ops.shape import shape_of
from microbp.ops.steps import seen_of

Routine = Callable[..., Any]

_SQUARE = "bicg bicgstab cg cgs gcrotmk gmres lgmres minres qmr tfqmr"
_SYMMETRIC, _RESTARTED = ("cg", "minres"), ("gcrotmk", "gmres", "lgmres")
_PRECONDITIONERS = ("M", "M1", "M2")
_CONVERGED = (0, 1, 2, 4, 5)  # the values of `istop` at which lsqr and lsmr have a solution
_TIGHT, _ENOUGH = 1e-12, 1e-7  # the relative residuals that an adjoint's solve asks for and accepts


class _Inverse(Problem):
    """x = A⁻¹b, from `(b, *parameters of A)`. Further inputs serve only the solver.

    `method(A, b, *further)` solves on plain numbers. It serves A and its transpose alike.
    """

    def __init__(self, name: str, A: LinearMap, method: Rule, users: Rule | None = None) -> None:
        super().__init__(name)
        self._map, self._method, self._users = A, method, users

    @cached_property
    def _transposed(self) -> "_Inverse":
        return type(self)(self.name, self._map.T, self._method)

    def solve(self, *inputs: Number) -> Number:
        if self._users is not None:
            return self._users(*inputs)
        b, end = inputs[0], 1 + self._map.count
        if not np.isfinite(b).all() or not b.any():
            return np.full(self._map.shape[1], np.nan if b.any() else 0.0)
        size = abs(b).max()  # some solvers test for breakdown in absolute terms
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            return size * self._method(self._map.on_plain(*inputs[1:end]), b / size, *inputs[end:])

    def share(self, i: int, adjoint: Number, h: Number, *inputs: Number) -> Number:
        n = self._map.shape[1]  # a report may follow the solution
        adjoint, x, parameters = adjoint[:n], h[:n], inputs[1 : 1 + self._map.count]
        u = self._transposed(adjoint, *inputs[1:])
        if i == 0:
            return u
        terms = self._outer_products(adjoint, x, u, inputs)
        return sum(
            Linearization(self._map.apply, [right, *parameters], [i]).vjp(left)[0]
            for left, right in terms
        )

    def _outer_products(
        self, adjoint: Number, x: Number, u: Number, inputs: tuple[Number, ...]
    ) -> list[tuple[Number, Number]]:
        """The adjoint of the matrix, as a sum of outer products."""
        return [(-u, x)]


class _Pseudoinverse(_Inverse):
    """x = A⁺b, with Golub and Pereyra's derivative, which holds while the rank stays the same."""

    def _outer_products(
        self, adjoint: Number, x: Number, u: Number, inputs: tuple[Number, ...]
    ) -> list[tuple[Number, Number]]:
        b, *rest = inputs
        A, parameters = self._map, rest[: self._map.count]
        residual, unreached = b - A.apply(x, *parameters), adjoint - A.T.apply(u, *parameters)
        return [
            (-u, x),
            (residual, self._transposed._transposed(u, *rest)),
            (self._transposed(x, *rest), unreached),
        ]


def _least_squares(name: str, A: Any, b: Number, *unused: Number) -> Number:
    x, stop, *_ = linalg.lsmr(A, b, atol=1e-14, btol=1e-14, conlim=0, maxiter=50 * len(b) + 100)
    if stop not in _CONVERGED:
        refuse(name, "has an adjoint system that does not converge. Scale the matrix's columns")
    return x


def _attempts(
    routine: Routine, A: Any, b: Number, preconditioners: dict[str, Any]
) -> Iterator[Any]:
    """Solutions of Ax = b: by the user's method, and then by surer and dearer ones."""
    n = len(b)
    steps = n // 2 + 50 if routine.__name__ in _RESTARTED else 10 * n + 100
    if routine.__name__ in ("bicg", "qmr"):  # these would need the preconditioners' transposes
        preconditioners = {}
    yield routine(A, b, rtol=_TIGHT, maxiter=steps, **preconditioners)[0]
    if isinstance(A, linalg.LinearOperator):
        yield linalg.gmres(A, b, rtol=_TIGHT, restart=min(n, 300), maxiter=n // 30 + 5)[0]
    else:
        yield linalg.spsolve(sparse.csc_array(A), b)


def _converged(A: Any, b: Number, solutions: Iterator[Any], rtol: float) -> Any:
    """The first solution that is accurate, or else the best that is as accurate as the user's."""
    best, least = None, max(rtol, _ENOUGH)
    for x in solutions:
        if (error := np.linalg.norm(A @ x - b) / np.linalg.norm(b)) <= least:
            best, least = x, float(error)
        if error <= _ENOUGH:
            break
    return best


def _if_untracked(routine: Routine, A: Any, b: Any, options: dict[str, Any]) -> Any:
    """SciPy's result, or None if anything that the call depends on is tracked."""
    if reaches([A, b, options]):
        return None
    if not is_explicit(A):  # its code may still find a tracked number
        A = linalg.aslinearoperator(A)
        matvec, rmatvec = (PlainCallback(f, stop=True) for f in (A.matvec, A.rmatvec))
        A = linalg.LinearOperator(A.shape, matvec, rmatvec, dtype=A.dtype)
    try:
        return routine(A, b, **options)
    except TrackedResult:
        return None


def _has_complex(*parts: Any) -> bool:
    kinds = (x if hasattr(x, "dtype") else numeric(x) for x in parts if x is not None)
    return any(is_complex(getattr(x, "entries", x)) or np.iscomplexobj(x) for x in kinds)


def _vector(name: str, x: Any, n: int) -> Number:
    x = operand(x)
    if shape_of(x) not in ((n,), (n, 1)):
        raise ValueError(f"{name} needs a vector of {n} entries, but got shape {shape_of(x)}")
    return flat(x)


class _Preconditioners:
    """Their parameters are inputs of the solve, with no gradient: x does not depend on them."""

    def __init__(self, given: dict[str, Any]) -> None:
        self._constant = {key: M for key, M in given.items() if not reaches([M])}
        self._maps: dict[str, LinearMap] = {}
        self.parameters: list[Number] = []
        for key in sorted(given.keys() - self._constant.keys()):
            self._maps[key], parameters = linear_map(given[key])
            self.parameters += map(seen_of, parameters)

    def on_plain(self, *parameters: Number) -> dict[str, Any]:
        found, waiting = dict(self._constant), iter(parameters)
        for key, M in self._maps.items():
            found[key] = M.on_plain(*(next(waiting) for _ in range(M.count)))
        return found


def _square(routine: Routine, /, *args: Any, **kwargs: Any) -> Any:
    name, options = f"scipy.sparse.linalg.{routine.__name__}", arguments_of(routine, args, kwargs)
    A, b = options.pop("A"), options.pop("b")
    if (result := _if_untracked(routine, A, b, options)) is not None:
        return result
    if not _has_complex(A, b, options.get("x0")):
        return _real_system(name, routine, *linear_map(A), b, options)
    # A complex system is a real one of twice the size.
    b, n = np.ravel(numeric(b)), np.shape(A)[0]

    def parts(z: Number) -> Number:
        return np.concatenate([z.real, z.imag])

    def matvec(x: Number) -> Number:
        return parts(numeric(product(A, x[:n] + 1j * x[n:])))

    kept = {key: x for key, x in options.items() if key in ("rtol", "atol")}
    result = _real_system(name, routine, *from_function(matvec, (2 * n, 2 * n)), parts(b), kept)
    if result is NotImplemented or options.keys() & {"callback", "shift"}:
        refuse(name, "has no derivative rule for this complex system; spsolve has one")
    return result[0][:n] + 1j * result[0][n:], 0


def _real_system(
    name: str, routine: Routine, A: LinearMap, parameters: list[Number], b: Any, options: Any
) -> Any:
    b, start = _vector(name, b, A.shape[0]), options.pop("x0", None)
    if not isinstance(start, str):  # "Mb" is a start too
        start = _vector(name, np.zeros(len(b)) if start is None else start, len(b))
    if "shift" in options:
        A, parameters = A.shifted(), [*parameters, operand(options.pop("shift"))]
    given = {key: M for key in _PRECONDITIONERS if (M := options.pop(key, None)) is not None}
    preconditioners, callback = _Preconditioners(given), options.pop("callback", None)
    options, count = plain_options(name, options), A.count
    named_start = start if isinstance(start, str) else None
    inputs = b, *parameters, b if named_start else start, *preconditioners.parameters
    inputs = *inputs[: 1 + count], *map(seen_of, inputs[1 + count :])
    # In a singular system, only these leave the start's part in the null space as it is.
    is_projection = routine.__name__ in _SYMMETRIC and not given and not is_tracked(start)

    def users(b: Number, *rest: Number, **more: Any) -> Any:
        more |= options | preconditioners.on_plain(*rest[count + 1 :])
        return routine(A.on_plain(*rest[:count]), b, named_start or rest[count], **more)

    def in_program(*inputs: Number) -> Number:
        x, info = users(*inputs)
        require_success(name, info == 0)
        return x

    def accurate(A: Any, b: Number, start: Number, *rest: Number) -> Number:
        attempts = _attempts(routine, A, b, preconditioners.on_plain(*rest))
        if (x := _converged(A, b, attempts, options.get("rtol", 1e-5))) is not None:
            return x
        if not is_projection:
            refuse(name, "has a matrix that is singular, or nearly so. Fix the free unknowns")
        return _least_squares(name, A, b)

    inverse = _Inverse(name, A, accurate, in_program)
    if any(map(is_traced, inputs)):
        if callback is not None:
            raise Uncompilable(f"it gives {name} a callback")
        return inverse(*inputs), 0
    steps: list[Number] = []
    noted = None if callback is None else lambda x: steps.append(np.array(x)[()])
    x, info = users(*map(seen_of, inputs), callback=noted)
    if info != 0:
        return NotImplemented  # it has stopped early, so the result is that of its iterations
    for step in steps:
        follow.run(callback, (step,), {})
    return inverse.known(x, *inputs), info


def _rectangular(routine: Routine, /, *args: Any, **kwargs: Any) -> Any:
    """lsqr and lsmr find x₀ + [A; damp · I]⁺ [b − Ax₀; 0]."""
    name, options = f"scipy.sparse.linalg.{routine.__name__}", arguments_of(routine, args, kwargs)
    given, b = options.pop("A"), options.pop("b")
    if (result := _if_untracked(routine, given, b, options)) is not None:
        return result
    if _has_complex(given, b) or options.get("calc_var"):
        refuse(name, "has no derivative rule for a complex system, or with `calc_var`")
    A, parameters = linear_map(given)
    (m, n), damp, start = A.shape, operand(options.pop("damp", 0.0)), options.pop("x0", None)
    b, start = _vector(name, b, m), _vector(name, np.zeros(n) if start is None else start, n)
    options, is_damped = plain_options(name, options), is_tracked(damp) or is_traced(damp) or damp
    whole, gap = A, b - A.apply(start, *parameters)
    if is_damped:
        whole, gap = A.damped(), joined([gap, np.zeros(n)])
    inputs = gap, *parameters, damp, seen_of(b), seen_of(start)

    def users(gap: Number, *rest: Number) -> Number:
        *parameters, damp, b, start = rest
        x, *report = routine(A.on_plain(*parameters), b, damp, x0=start, **options)
        return np.concatenate([x - start, report[:8]])

    def in_program(*inputs: Number) -> Number:
        found = users(*inputs)
        require_success(name, found[n] in _CONVERGED)
        return found

    inverse = _Pseudoinverse(name, whole, partial(_least_squares, name), in_program)
    if any(map(is_traced, inputs)):
        found = inverse(*inputs)
    elif (numbers := users(*map(seen_of, inputs)))[n] in _CONVERGED:
        found = inverse.known(numbers, *inputs)
    else:
        return NotImplemented  # it has stopped early, so the result is that of its iterations
    step, report = found[:n], list(seen_of(found)[n:])
    report[:2] = (x.astype(int) if is_traced(x) else int(x) for x in report[:2])
    x = start + step
    residual = b - A.apply(x, *parameters)
    damped = joined([residual, damp * step])
    is_lsqr = routine is linalg.lsqr
    for k, vector in ({2: residual, 3: damped, 7: step} if is_lsqr else {2: damped, 6: x}).items():
        size = np.linalg.norm(vector)  # SciPy's estimate of it, with the derivative of the real one
        report[k] = report[k] + (size - seen_of(size))
    return x, *report, *([np.zeros(n)] if is_lsqr else [])


RULES = solver_rules(_square, existing("scipy.sparse.linalg", _SQUARE))
RULES |= solver_rules(_rectangular, [linalg.lsqr, linalg.lsmr])
