"""`np.linalg`: linear systems, decompositions and norms, of real or complex matrices."""

import math
from typing import Any, NamedTuple

import numpy as np

from microbp._pickles import picklable
from microbp.arrays.convert import Axis, axes_of, numeric
from microbp.arrays.numpy import products, reductions, shapes
from microbp.arrays.numpy.queries import ask
from microbp.arrays.numpy.registry import Rules
from microbp.engine import table
from microbp.engine.op import Number
from microbp.ops import linalg, pairs
from microbp.ops import shape as moves
from microbp.ops import spectral as spectra
from microbp.ops.errors import NoRule
from microbp.ops.linalg import dagger
from microbp.ops.packed import Part, like
from microbp.ops.reductions import reduced_shape
from microbp.ops.shape import shape_of

RULES = Rules()
_EPSILON = float(np.finfo(float).eps)
_UNSET: Any = object()


@picklable
class EigResult(NamedTuple):
    eigenvalues: Any
    eigenvectors: Any


@picklable
class QRResult(NamedTuple):
    Q: Any
    R: Any


@picklable
class SVDResult(NamedTuple):
    U: Any
    S: Any
    Vh: Any


def matrix(a: Any) -> Number:
    a = numeric(a)
    if len(shape_of(a)) < 2:
        raise np.linalg.LinAlgError(f"expected a matrix, but got shape {shape_of(a)}")
    return a


def singular_values(a: Any) -> Number:
    return spectra.singular_values(matrix(a))


def square_matrix(a: Any) -> Number:
    a = numeric(a)
    shape = shape_of(a)
    if len(shape) < 2 or shape[-1] != shape[-2]:
        raise np.linalg.LinAlgError(f"expected a square matrix, but got shape {shape}")
    return a


def solve(a: Any, b: Any) -> Any:
    a, b = square_matrix(a), numeric(b)
    products.check_inner(a, b)
    if len(b.shape) > 1:
        return linalg.solve(a, b)
    return moves.reshape(linalg.solve(a, shapes.reshape(b, (-1, 1))), shape=a.shape[:-1])


def inv(a: Any) -> Any:
    return linalg.inverse(square_matrix(a))


def det(a: Any) -> Any:
    return linalg.det(square_matrix(a))


@picklable
class SlogdetResult(NamedTuple):
    sign: Any
    logabsdet: Any


def slogdet(a: Any) -> SlogdetResult:
    a = square_matrix(a)
    return SlogdetResult(linalg.det_sign(a), linalg.log_det(a))


@RULES.of("linalg.matrix_power")
def _matrix_power(a: Any, n: int) -> Number:
    a = square_matrix(a)
    if n != int(n):
        raise TypeError(f"the exponent of matrix_power must be an integer, not {n}")
    if (n := int(n)) < 0:
        return _matrix_power(inv(a), -n)
    if n < 2:
        return a if n else np.broadcast_to(np.eye(a.shape[-1]), a.shape).copy()
    half = _matrix_power(products.matmul(a, a), n // 2)
    return products.matmul(half, a) if n % 2 else half


@RULES.of("linalg.cholesky")
def _cholesky(a: Any, upper: bool = False) -> Number:
    a = square_matrix(a)
    return dagger(_cholesky(dagger(a))) if upper else linalg.cholesky.of(a, like(a))[0]


@RULES.of("linalg.qr")
def _qr(a: Any, mode: str = "reduced") -> Any:
    if mode not in ("reduced", "complete", "r"):
        raise NoRule(f"numpy.linalg.qr with mode={mode!r}")
    *stack, m, n = (a := matrix(a)).shape
    k, kind = m if mode == "complete" else min(m, n), pairs.is_complex(a)
    parts = Part((*stack, m, k), kind), Part((*stack, k, n), kind)
    q, r = linalg.qr.of(a, *parts, mode="reduced" if mode == "r" else mode)
    return r if mode == "r" else QRResult(q, r)


@RULES.of("linalg.eigh")
def _eigh(a: Any, UPLO: str = "L") -> EigResult:
    if UPLO.upper() not in ("L", "U"):
        raise ValueError(f"UPLO must be 'L' or 'U', not {UPLO!r}")
    a = square_matrix(a)
    return EigResult(*spectra.eigh.of(a, Part(a.shape[:-1]), like(a), lower=UPLO.upper() == "L"))


def _gives_complex(a: Any) -> bool:
    return np.iscomplexobj(np.linalg.eig(a).eigenvalues)


@RULES.of("linalg.eig")
def _eig(a: Any) -> EigResult:
    a = square_matrix(a)
    kind = pairs.is_complex(a) or bool(ask(_gives_complex, a))
    return EigResult(*spectra.eig.of(a, Part(a.shape[:-1], kind), Part(a.shape, kind)))


@RULES.of("linalg.svd")
def _svd(
    a: Any, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False
) -> Any:
    if hermitian:
        w, u = _eigh(a)
        order = ask(_by_size, w)
        w, u = moves.take(shapes.ravel(w), index=(order[0],)), _columns_in(u, order[1])
        values, v = table.absolute(w), u * spectra.as_row(table.where(w < 0, -1.0, 1.0))
    else:
        values, u, v = spectra.singular_triple(matrix(a), full_matrices and compute_uv)
    return SVDResult(u, values, dagger(v)) if compute_uv else values


def _by_size(w: Any) -> tuple[Any, Any]:
    """The flat places that put eigenvalues and their vectors in falling order of size."""
    order, n = np.argsort(abs(w))[..., ::-1], w.shape[-1]
    values, vectors = np.arange(w.size), np.arange(w.size * n)
    return (
        np.take_along_axis(values.reshape(w.shape), order, -1),
        np.take_along_axis(vectors.reshape(*w.shape, n), order[..., None, :], -1),
    )


def _columns_in(u: Number, places: Any) -> Number:
    return moves.take(shapes.ravel(u), index=(places,))


@RULES.of("linalg.pinv")
def pinv(a: Any, rcond: Any = None, hermitian: bool = False, rtol: Any = _UNSET) -> Number:
    *stack, m, n = (a := matrix(a)).shape
    if rcond is None:
        rcond = 1e-15 if rtol is _UNSET else max(m, n) * _EPSILON if rtol is None else rtol
    if hermitian:
        half = linalg.lower_half(a)
        a = half + dagger(half)
    if isinstance(rcond, int | float) and rcond < 1e-11:  # what is cut off is only rounding
        return linalg.pinv.of(a, Part((*stack, n, m), pairs.is_complex(a)), rcond=rcond)[0]
    values, u, v = spectra.singular_triple(a, False)
    kept = values > shapes.expand_dims(rcond, -1) * reductions.max(values, -1, keepdims=True)
    return (v * spectra.as_row(table.where(kept, table.divide(1.0, values), 0.0))) @ dagger(u)


def _rank(values: Any, rcond: float) -> Any:
    return np.sum(values > rcond * values.max(initial=0.0), dtype=np.int32)


@RULES.of("linalg.lstsq")
def _lstsq(a: Any, b: Any, rcond: Any = None) -> tuple[Any, ...]:
    a, b = matrix(a), numeric(b)
    if len(a.shape) != 2 or len(shape_of(b)) not in (1, 2) or a.shape[0] != b.shape[0]:
        raise np.linalg.LinAlgError(f"lstsq cannot fit shape {a.shape} to shape {shape_of(b)}")
    m, n = a.shape
    rcond = max(m, n) * _EPSILON if rcond is None else rcond if 0 <= rcond < 1 else _EPSILON / 2
    x, values = products.matmul(pinv(a, rcond), b), singular_values(a)
    rank, residuals = ask(_rank, values, rcond), np.zeros(0)
    if m > n and rank == n:
        residuals = shapes.ravel(reductions.sum(pairs.squared_size(b - products.matmul(a, x)), 0))
    return x, residuals, rank, values


@RULES.of("linalg.cond")
def _cond(a: Any, p: Any = None) -> Number:
    if p in (None, 2, -2):
        values = singular_values(a)
        ends = [moves.take(values, index=(..., k)) for k in (0, -1)]
        return table.divide(*(ends[::-1] if p == -2 else ends))
    return reductions.norm(a, p, (-2, -1)) * reductions.norm(inv(a), p, (-2, -1))


@RULES.of("linalg.vector_norm")
def _vector_norm(x: Any, axis: Axis = None, keepdims: bool = False, ord: Any = 2) -> Number:
    axes = axes_of(x := numeric(x), axis)
    kept = [k for k in axes_of(x, None) if k not in axes]
    sizes = [math.prod(shape_of(x)[k] for k in group) for group in (kept, axes)]
    lengths = reductions.norm(shapes.reshape(shapes.transpose(x, [*kept, *axes]), sizes), ord, 1)
    return shapes.reshape(lengths, reduced_shape(x, axes, keepdims))


@RULES.of("linalg.tensorinv")
def _tensorinv(a: Any, ind: int = 2) -> Number:
    shape = shape_of(a := numeric(a))
    inverse = inv(shapes.reshape(a, (math.prod(shape[:ind]), -1)))
    return shapes.reshape(inverse, shape[ind:] + shape[:ind])


@RULES.of("linalg.tensorsolve")
def _tensorsolve(a: Any, b: Any, axes: Any = None) -> Number:
    a, b = numeric(a), numeric(b)
    if axes is not None:
        last = axes_of(a, axes)
        a = shapes.transpose(a, [*(k for k in axes_of(a, None) if k not in last), *last])
    x = solve(shapes.reshape(a, (math.prod(shape_of(b)), -1)), shapes.ravel(b))
    return shapes.reshape(x, shape_of(a)[len(shape_of(b)) :])


RULES.add(
    {
        "linalg.solve": solve,
        "linalg.inv": inv,
        "linalg.det": det,
        "linalg.slogdet": slogdet,
        "linalg.eigvalsh": lambda a, UPLO="L": _eigh(a, UPLO).eigenvalues,
        "linalg.eigvals": lambda a: _eig(a).eigenvalues,
        "linalg.svdvals": singular_values,
        "linalg.norm": reductions.norm,
        "linalg.matrix_norm": lambda x, keepdims=False, ord="fro": reductions.norm(
            x, ord, (-2, -1), keepdims
        ),
    }
)
