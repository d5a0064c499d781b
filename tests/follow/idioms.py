"""Everyday Python, NumPy and pandas. Each function takes POINT, and means what it does on that."""

import cmath
import collections
import copy
import dataclasses
import functools
import heapq
import itertools
import math
import numbers
import operator
import statistics
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd

POINT = np.array([0.7, -1.3, 2.1, 0.4, 1.6, -0.8])
IDIOMS = {}

K = np.arange(1.0, 7.0).reshape(2, 3) / 3
T = np.linspace(0.5, 2.0, 4)


def idiom(f):
    IDIOMS[f.__name__] = f
    return f


def one_liners(**functions):
    IDIOMS.update(functions)


def filled(p):
    """A plain array that has received tracked numbers."""
    out = np.zeros(3)
    out[0], out[2] = p[0] * p[1], p[2] ** 2
    return out


# ---- Assignment, views and aliases


@idiom
def alias_through_helper(p):
    def scale(v):
        v *= p

    state = other = p + 1
    scale(state)
    return other


@idiom
def scalar_times_data_is_mutable(p):
    v = w = p[0] * T
    v[1] = p[1]
    v += v
    return w


@idiom
def view_sees_later_write(p):
    whole = p * 1
    head, turned = whole[:4], whole.reshape(2, 3).T
    whole[1] = p[0] ** 2
    turned[2] *= p[3]
    return np.concatenate([head, whole, turned.ravel()])


@idiom
def reshape_that_copies(p):
    a = (p * 1).reshape(2, 3)
    b = a.T.reshape(-1)
    c = b[1:]
    a[0, 1] = 9 * p[0]
    b[2] = p[1] ** 2
    return np.concatenate([a.ravel(), b, c])


@idiom
def memory_order_decides_views(p):
    a = p.reshape(2, 3).T * 2
    a.ravel()[0] = 0.0
    a.T.ravel()[1] = p[0] ** 2
    b = a.copy()
    b.ravel()[2] = p[1] ** 2
    return np.concatenate([a.ravel("K"), b.ravel("K"), a.flatten("F")])


@idiom
def writes_to_its_argument(p):
    p[0] = p[1] ** 2
    p[2:] *= p[0]
    return p


@idiom
def view_made_before_the_first_write(p):
    grid = np.zeros((2, 3))
    row, column = grid[1], grid[:, 2]
    row[:] = p[:3] ** 2
    column += p[3]
    return grid * row


@idiom
def overwritten_by_constants(p):
    out = filled(p)
    out[0] = 2.0
    kept = out * p[0]
    out.fill(1.0)
    return kept + out + np.linalg.norm(out)


@idiom
def masks_and_index_arrays(p):
    a = p * 1
    a[a < 0] = 0.5
    a[a > 1] = a[a > 1] ** 2
    a[[0, 0, 3]] += p[:3]
    data = T.copy()
    data[p[:4] > 0] = p[5]
    return np.concatenate([a, data, T[p[:4] > 0]])


@idiom
def mask_is_mutable(p):
    keep = alias = p > 0
    keep[0] = False
    keep &= p < 2
    flags = np.ones(6, bool)
    flags &= p > -1
    flags[1] = p[0] > 0
    return p[alias].sum() * p[flags]


@idiom
def overlapping_slices(p):
    a = p**2
    a[1:] += a[:-1]
    a[::-1] = a
    a[0], a[1] = a[1], a[0]
    return a


@idiom
def out_arguments(p):
    a, b, c = np.empty(6), np.ones(6), np.zeros(2)
    np.multiply(p, p, out=a)
    np.exp(a / 4, a)
    np.divide(a, p, out=b, where=p > 0)
    same = np.dot(K, p[:3], c)
    np.cumsum(b, out=b)
    np.clip(a, 1.1, 2.5, out=a)
    return np.concatenate([a, b, c * (same is c)])


@idiom
def ufunc_at(p):
    sums, products, grid = np.zeros(3), np.ones(3), np.zeros((2, 2))
    np.add.at(sums, [0, 2, 0, 0, 1, 2], p**2)
    np.multiply.at(products, [0, 2, 0, 0, 1, 2], p)
    np.maximum.at(sums, [1, 1], p[1:3] * 3)
    np.subtract.at(grid, ([0, 0, 1], [1, 1, 0]), p[0] ** 2)
    np.add.at(grid, 0, p[:2])
    return np.concatenate([sums, products, grid.ravel()])


@idiom
def writing_functions(p):
    a, b = np.ones((3, 3)), np.zeros(6)
    np.fill_diagonal(a, p[:3] ** 2)
    a.flat[1::4] += p[3]
    np.put(b, [0, 5], p[:2] ** 2)
    np.place(b, b == 0, p[2:4])
    np.putmask(b, p < 0, p**3)
    np.copyto(a[2], p[3:], where=[True, False, True])
    np.put_along_axis(a, np.array([[1], [0], [1]]), p[0] * p[1], axis=1)
    a[np.triu_indices(3, 2)] = p[4] ** 2
    b.put(1, p[0] ** 2)
    return np.concatenate([a.ravel(), b])


@idiom
def methods_in_place(p):
    a, b = p**3, np.empty(2)
    a.sort()
    b.fill(p[0] ** 2)
    a.shape = (2, 3)
    return a.T * b


@idiom
def loop_writes_ahead_of_itself(p):
    a = np.ones(5)
    for k, x in enumerate(a[:-1]):
        a[k + 1] = x * p[k]
    b = np.ones(4)
    for k, (x, y) in enumerate(zip(b, T, strict=True)):
        b[(k + 1) % 4] = x * y * p[k]
    return np.concatenate([a, b])


@idiom
def rows_are_views(p):
    a = np.ones((2, 3))
    for k, row in enumerate(a):
        row *= p[k] ** 2
    for row in a:
        row[0] += p[2]
    return a


@idiom
def buffers_in_containers(p):
    pair = [filled(p), filled(p[::-1])]
    total = sum(x * y * z for x, y, z in pair)
    (a, _, _), (_, _, b) = pair
    first, *rest = pair[0]
    chained = sum(itertools.chain.from_iterable(pair))
    return sum(pair) + np.stack(pair).T @ [total, a * b] + first * rest[1] + chained + max(pair[0])


@idiom
def builtins_on_a_buffer(p):
    out = filled(p)
    parts = [*out, *reversed(out), *sorted(out), *list(out), *out.tolist(), math.fsum(out)]
    parts.extend(out)
    return np.array([*parts, sum(out), min(out), math.hypot(*out), *abs(out), *-out, *out.flat])


@idiom
def zero_dimensional(p):
    a = b = np.array(p[0])
    a += p[1]
    a[...] = a * p[2]
    c = np.zeros(())
    c[()] = p[0] ** 2
    return b * c + np.asarray(p[3])[()] + p[4][None] + p[5][...]


@idiom
def complex_buffer(p):
    z = np.zeros(3, complex)
    z[0] = p[0] + 1j * p[1]
    z[1:] = np.exp(1j * p[2:4])
    z.imag[2] = p[4]
    z *= z[0]
    w = z.copy()
    w.real = p[:3]
    return abs(z) + np.angle(w) + (z @ w.conj()).real


@idiom
def like_constructors(p):
    a, b = np.zeros_like(p), np.full_like(T, p[0] ** 2)
    a[1:] = p[:-1] ** 2
    c = np.full((2, 2), p[1])
    c[0, 0] = 1
    return np.concatenate([a, b * np.ones_like(p[:4]), (c @ c).ravel()])


@idiom
def asarray_aliases_and_array_copies(p):
    a = p * 1
    same, other, out = np.asarray(a, dtype=float), np.array(a), filled(p)
    same[0], other[1] = p[1] ** 2, 0.0
    np.asarray(out)[1] = p[3] ** 2
    np.array(out)[0] = 0.0
    a.astype(float)[2] = 0.0
    np.atleast_2d(a)[0, 3] = p[0] ** 3
    np.split(a, 2)[1][2] *= p[0]
    np.flip(a)[1] = p[2] ** 2
    return np.concatenate([a, other, out])


@idiom
def object_array(p):
    a = np.empty(3, object)
    a[0], a[1:] = p[0] ** 2, p[1:3]
    a *= p[3]
    return np.exp(a.astype(float)) + a.sum() + np.array([p[0], p[1]], dtype=object).prod()


@idiom
def copies(p):
    state = {"w": p * 1, "b": [p[0]], "out": filled(p)}
    deep, shallow = copy.deepcopy(state), copy.copy(state["out"])
    deep["w"][0], deep["out"][1], shallow[0] = 0.0, p[1], 0.0
    return state["w"][:3] * deep["w"][:3] * deep["b"][0] + deep["out"] + shallow * copy.copy(p[1])


@idiom
def einsum_gives_a_view(p):
    a = np.outer(p[:3], p[3:])
    np.einsum("ii->i", a)[:] += p[0] ** 2
    return a


@idiom
def buffers_beside_lists(p):
    parts, recent = [0.0] * 3, collections.deque([filled(p), filled(-p)], maxlen=2)
    parts[:] = filled(p)
    return (np.ones(3) * [filled(p)])[0] * (T[:3] @ parts) + np.mean(recent, axis=0)


@idiom
def through_nditer(p):
    a = np.ones(3)
    for x in np.nditer(a, op_flags=["readwrite"]):
        x[...] = x * p[0] ** 2
    return a


@idiom
def shuffles(p):
    a, draw = p**2, np.random.default_rng(0)
    draw.shuffle(a)
    return a * draw.permutation(p) + draw.choice(p)


@idiom
def whole_arrays(p):
    ranks, counts = np.empty(6, int), (p > 0).astype(int)
    ranks[np.argsort(p)] = np.arange(6)
    counts[0] = 3
    return p**2 * ranks + p[counts] + p[: counts.sum() - 2].sum()


# ---- Classes and callbacks


class Field:
    def __init__(self, p):
        self.values, self.source = filled(p), p[0]

    def __array__(self, dtype=None, copy=None):
        return self.values

    def __enter__(self):
        self.values[1] = math.exp(self.source)
        return self.values

    def __exit__(self, *error):
        self.values *= self.source


@idiom
def protocols(p):
    with (field := Field(p)) as values:
        values += 1
    return np.sin(field) + np.sum(field) + np.ones(3) * field


@idiom
def matching_classes(p):
    match p[0], p:
        case int() | str(), _:
            return p
        case float(x), np.ndarray() as array if x > 0:
            return x * array


class Vector:
    def __init__(self, x, y):
        self.parts = np.zeros(2)
        self.parts[:] = x, y

    def __add__(self, other):
        return Vector(*(self.parts + other.parts))

    def __mul__(self, scale):
        return Vector(float(scale) * self[0], float(scale) * self[1])

    __rmul__ = __mul__

    def __neg__(self):
        return Vector(-math.fabs(self[0]), -self[1])

    def __iadd__(self, other):
        self.parts += other.parts
        return self

    def __matmul__(self, other):
        return self.parts.dot(other.parts)

    def __getitem__(self, k):
        return self.parts[k]

    def __setitem__(self, k, x):
        self.parts[k] = x

    def __iter__(self):
        yield from self.parts

    def __abs__(self):
        return math.sqrt(self @ self)

    def __float__(self):
        return float(self.parts[0])

    def __lt__(self, other):
        return math.exp(self[0]) < math.exp(other[0])

    def __call__(self, t):
        return math.sin(t * self[0])

    @property
    def angle(self):
        return math.atan2(self.parts[1], self.parts[0])

    @angle.setter
    def angle(self, angle):
        self.parts[:] = math.cos(angle), math.sin(angle)

    @functools.cached_property
    def length(self):
        return math.hypot(*self.parts)

    @classmethod
    def unit(cls, angle):
        return cls(math.cos(angle), math.sin(angle))

    @staticmethod
    def squash(x):
        return math.tanh(x)


class Scaled(Vector):
    def __init__(self, x, y):
        super().__init__(math.exp(x), y)
        self.__scale = float(y)

    @property
    def angle(self):
        return super().angle * self.__scale

    def __getattr__(self, name):
        if name != "twice":
            raise AttributeError(name)
        return 2 * math.sin(self.parts[0])


@idiom
def users_operators(p):
    u, v = Vector(p[0], p[1]), Vector.unit(p[2])
    w = p[3] * u + v * p[4] + -u + 2 * v
    w += u
    w[0] *= p[5]
    x, y = w
    return np.array([x * y, u @ v, abs(w), float(w), w(p[0]) * (v < u), sum([u, v], w)[1]])


@idiom
def properties(p):
    u, s = Vector(p[0], p[1]), Scaled(p[2], p[3])
    before = u.length
    u.angle += p[4]
    return np.array([before, u.angle, s.angle, s.twice, getattr(u, "angle"), u.squash(p[5])])  # noqa: B009


@dataclasses.dataclass(frozen=True)
class Decay:
    rate: float
    steps: dataclasses.InitVar[int] = 3
    path: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros(3))

    def __post_init__(self, steps):
        for k in range(steps):
            self.path[k] = math.exp(-k * self.rate)


Pair = collections.namedtuple("Pair", "x y")


@idiom
def records(p):
    pair = Pair(p[0], filled(p))._replace(x=p[1])
    return (
        Decay(p[0]).path * pair.x
        + pair.y * dataclasses.replace(Decay(1.0), rate=p[2], steps=2).path
    )


def bump(x, width=1.0):
    return math.exp(-x * x / width) if x > 0 else 0.0


@functools.lru_cache
def remembered(x):
    return math.sin(x)


def decorated(f):
    @functools.wraps(f)
    def wrapper(*args, **kwargs):
        return 2 * f(*args, **kwargs)

    return wrapper


def countdown(x, n):
    return x if n == 0 else countdown(math.sin(x), n - 1)


def powers(x):
    out = np.ones(1)
    while True:
        out[0] *= x
        yield float(out[0])


@idiom
def with_threads(p):
    out = np.zeros(3)

    def work(k):
        out[k] = bump(p[2 * k])

    thread = threading.Thread(target=work, args=(0,))
    thread.start()
    thread.join()
    with ThreadPoolExecutor(2) as pool:
        pool.submit(work, 1).result()
        return out + sum(pool.map(bump, p))


@idiom
def syntax(p):
    total: float = 0
    if (first := math.sin(p[0])) > 0 and 0 < p[3] < 1 < math.exp(p[3]) < 9:
        total += first
    match {"kind": "square", "x": p[1]}:
        case {"kind": "square", "x": x}:
            total += x**2
    table = {k: math.cos(x) for k, x in enumerate(p)}
    table[0] **= 2
    heap = list(p)
    heapq.heapify(heap)
    try:
        total += math.log(p[1])
    except ValueError:
        total *= heap[0]
    return total * table[0]


one_liners(
    map_and_sorted=lambda p: sum(map(math.sin, p)) * sorted(p, key=bump)[-1] * max(p, key=math.cos),
    partial_and_reduce=lambda p: (
        functools.partial(bump, width=p[2])(p[0]) * functools.reduce(operator.mul, filled(p) + 1)
    ),
    accumulate=lambda p: np.array(list(itertools.accumulate(p, math.hypot))),
    vectorize=lambda p: np.vectorize(bump)(p, width=p[2]) + np.vectorize(lambda t: t * p[0])(2.0),
    along_axis=lambda p: np.apply_along_axis(lambda r: math.exp(r[0]) * r, 1, p.reshape(2, 3)),
    fromiter=lambda p: np.fromiter((bump(x) for x in p), float) + np.fromiter(p, float, 6),
    fromfunction=lambda p: np.fromfunction(lambda i, j: p[0] ** 2 * i + j, (2, 2)),
    piecewise=lambda p: np.piecewise(p, [p < 0], [lambda x: x**2, np.exp]),
    cache_and_decorator=lambda p: remembered(p[0]) * decorated(bump)(p[2]),
    recursion_and_generator=lambda p: countdown(p[0], 600) * sum(itertools.islice(powers(p[1]), 3)),
    # ---- math, and Python's own conversions
    math_functions=lambda p: np.array(
        [
            *(f(p[3]) for f in (math.exp, math.expm1, math.log, math.log1p, math.log2, math.log10)),
            *(f(p[3]) for f in (math.sqrt, math.sin, math.cos, math.tan, math.asin, math.acos)),
            *(f(p[3]) for f in (math.atan, math.sinh, math.cosh, math.tanh, math.asinh, math.cbrt)),
            *(f(p[3]) for f in (math.atanh, math.degrees, math.radians, math.exp2, math.fabs)),
            *(math.acosh(p[2]), math.log(p[2], p[4]), math.pow(p[2], p[1]), math.pow(2, p[0])),
            *(math.copysign(p[0] ** 2, p[1]), math.fmod(p[2], p[3]), math.ldexp(p[0], 3)),
            *(math.remainder(p[2], p[3]), math.prod(p), math.dist(p[:3], p[3:]), *math.modf(p[2])),
            *math.frexp(p[2]),
        ]
    ),
    math_special=lambda p: np.array(
        [f(x) for f in (math.erf, math.erfc, math.gamma, math.lgamma) for x in p[:3]]
    ),
    whole_numbers=lambda p: (
        p[int(p[2])] * math.floor(p[1]) * math.ceil(p[0]) * round(p[4]) * round(p[0], 1)
        + sum(p[k] ** 2 for k in range(math.trunc(p[2])))
        + p[np.floor(p[2:5]).astype(int)].prod()
        + sum(divmod(p[2], p[3])) * (p[2] // 1) * math.isclose(p[0], 0.7, rel_tol=0.01)
    ),
    cmath_functions=lambda p: (
        (cmath.exp(complex(p[0], p[1])) * cmath.sqrt(p[1]) * cmath.rect(p[2], p[3])).real
        + cmath.phase(p[0] + 1j * p[4])
    ),
    statistics_functions=lambda p: statistics.fmean(p) * statistics.stdev(list(p)),
    conversions=lambda p: float(p[0]) * np.float64(p[1]) * p[2].astype(float) * p[3].real,
    kinds=lambda p: (
        p**2
        * (isinstance(p, np.ndarray) and not np.isscalar(p) and type(p) is np.ndarray)
        * (isinstance(p[0], float) and isinstance(p[0], numbers.Real) and np.isscalar(p[0]))
        * (not isinstance(p[0], int | np.ndarray) and not hasattr(p[0], "__len__"))
        * (p.dtype == float and p[0].dtype == float and np.iterable(p) and np.ndim(p[0]) == 0)
    ),
    booleans=lambda p: (
        p[0] ** 2 * ~(p[1] > 0) + p[1] * ((p[0] > 0) + (p[2] > 0)) + p[2] * ~np.isnan(p[0])
    ),
    # ---- Arrays of parts, and functions that move entries
    array_of_parts=lambda p: np.array([[p[0], 1], p[1:3] ** 2, (0.5, p[0] * p[1])], ndmin=3),
    methods_of_data=lambda p: K.dot(p[:3] ** 2) * T.clip(p[0], p[4]).sum() * T.searchsorted(p[0]),
    reducing_methods=lambda p: np.array(
        [p.sum(dtype=float), p.std(ddof=1), p.cumprod()[-1], p.reshape(2, 3).max(1).prod()]
    ),
    tile_repeat=lambda p: np.tile(p**2, 2) * np.repeat(p, 2) * p.take([1] * 12) * p.repeat(2),
    flips=lambda p: np.rot90(np.fliplr(p.reshape(2, 3))) * np.swapaxes(p.reshape(2, 3), 0, 1),
    triangles=lambda p: np.triu(np.outer(p, p), 1) + np.tril(np.diagflat(p)) + np.diag(p**2),
    insert_delete=lambda p: np.insert(np.delete(p, 1), 2, p[0] ** 2) * np.append(p[1:], [2]),
    blocks=lambda p: np.block([[p.reshape(2, 3) ** 2, np.eye(2)], [p[:5]]]),
    stacks=lambda p: np.dstack([p, p**2])[0] * np.column_stack([p, np.ones(6)]),
    r_and_c=lambda p: np.c_[np.r_[0, p**2, p[0]], np.ones(8)],
    pads=lambda p: np.concatenate(
        [np.pad(p**2, 2, mode) for mode in ("constant", "edge", "reflect", "mean", "linear_ramp")]
    ),
    windows=lambda p: np.lib.stride_tricks.sliding_window_view(p, 3).prod(1),
    meshgrid=lambda p: np.multiply(*np.meshgrid(p, T)) ** 2,
    ranges=lambda p: np.linspace(p[0], p[2], 4) ** 2 * np.arange(p[3], 2.2, 0.5),
    choose_compress=lambda p: np.choose([0, 1, 0], [p[:3] ** 2, 1.0]) * p.compress(p > 0)[:3],
    by_sorting=lambda p: (
        p[np.argsort(p)] ** 2 * p[p.argmax()] * np.take_along_axis(p, p.argsort(), 0)
    ),
    random_draws=lambda p: (
        np.random.default_rng(0).normal(p, p[0]) * np.random.RandomState(0).uniform(0, p[2], 6)
    ),
    frompyfunc=lambda p: np.frompyfunc(bump, 1, 1)(p).astype(float),
    mapping=lambda p: sum(collections.UserDict(a=filled(p), b=filled(-p)).values()),
    ndenumerate=lambda p: sum(k * x**2 for (k,), x in np.ndenumerate(filled(p))),
    numpys_own_source=lambda p: np.concatenate(
        [
            np.cross(p[:3], p[3:]),
            np.cov(p.reshape(2, 3)).ravel(),
            np.kron(p[:2], p[2:4]),
            [np.trapezoid(p**2, p), np.average(p, weights=p**2), np.polynomial.Polynomial(p)(p[0])],
            [np.poly1d(p)(0.3), *np.polynomial.chebyshev.chebval(T, p**2)],
        ]
    ),
)

# ---- pandas

GAPS = pd.Series([1.0, np.nan, 4.0, 2.0], index=list("abcd"), name="gaps")
TURNED = pd.Series([1.0, 10.0, 100.0, 3.0], index=list("dcbe"))
FRAME = pd.DataFrame({"x": T, "y": T**2, "n": [3, 1, 2, 1], "group": list("uvuv")})
NUMBERS = FRAME[["x", "y"]]


@idiom
def new_columns(p):
    table = FRAME.copy()
    table["fit"] = p[0] * table.x + np.exp(p[1] * table["y"])
    table["fit"] += p[2] ** 2
    table["plain"] = 2 * table["x"]
    table.loc[table["group"] == "u", "x"] = p[3] ** 2
    table.at[1, "y"] = p[4]
    chosen = table[table["fit"] > 5.3]
    return (table.fit * table.x * table.y * table.plain).to_numpy() + chosen["fit"].iloc[0]


@idiom
def cells_of_a_frame(p):
    table = pd.DataFrame({"t": T, "y": 0.0})
    for k in range(1, 4):
        table.loc[k, "y"] = table.loc[k - 1, "y"] * p[0] + table.t[k] * p[1]
    table.at[2, "y"] += p[3]
    return sum(row.y**2 for row in table.itertuples()) * table.y.values


@idiom
def series_in_place(p):
    series = alias = pd.Series(T.copy())
    series *= p[0] ** 2
    series[1] = p[1]
    return alias.values


one_liners(
    pandas_ddof_and_gaps=lambda p: np.array(
        [getattr(GAPS ** p[0], name)() for name in ("sum", "mean", "std", "var", "max", "prod")]
        + [np.sum(GAPS * p[0]), np.std(GAPS * p[0]), np.mean(p[1] / GAPS), (GAPS * p[0]).median()]
    ),
    pandas_alignment=lambda p: (
        ((GAPS * p[0] - TURNED) ** 2).sum() + (GAPS * p[1]).add(TURNED * p[2], fill_value=1).prod()
    ),
    pandas_axes=lambda p: (
        ((NUMBERS * p[:2]) ** 2).mean() * (NUMBERS * p[2]).sum(axis=1).iloc[1]
    ).to_numpy(),
    pandas_dot=lambda p: (
        NUMBERS.dot(p[:2]).std()
        + (NUMBERS @ pd.Series(p[:2], ["y", "x"])).pow(2).sum()
        + p[:2] @ NUMBERS.cov() @ p[:2]
    ),
    pandas_moves=lambda p: np.asarray(
        (pd.Series(p).cumsum().pct_change().dropna().reset_index(drop=True) * FRAME.x).fillna(p[0])
    ),
    pandas_constructors=lambda p: (
        pd.concat([pd.DataFrame({"a": p[:4] ** 2, "b": FRAME.x}), NUMBERS * p[4]], axis=1)
        .cov()
        .values
    ),
    pandas_apply=lambda p: (
        (
            FRAME.apply(lambda row: math.exp(p[0] * row.x) * row["n"], axis=1)
            * FRAME.x.map(lambda x: x ** p[1])
            * FRAME.assign(z=lambda table: table.y * p[2])["z"].clip(upper=3)
        ).values
    ),
    pandas_lookup=lambda p: FRAME["group"].map({"u": p[0] ** 2, "v": 1.0}).to_numpy(),
    pandas_where=lambda p: (
        np.where(FRAME.x * p[0] > 1, FRAME.y * p[1], (FRAME.x * p[2]).abs()) ** 2
    ),
    pandas_sorts_and_joins=lambda p: (
        pd.Series(p**2).sort_values().iloc[1] * pd.Series(p).nlargest(2).quantile(0.3)
        + FRAME.assign(z=p[:4] ** 2).merge(FRAME, on="n").set_index("n").z.sum()
    ),
    pandas_groups=lambda p: (
        FRAME.assign(z=FRAME.x ** p[0]).groupby("group")["z"].sum().values
        * (FRAME.y ** p[1]).groupby(FRAME["group"]).transform("mean").iloc[0]
    ),
    pandas_windows=lambda p: (
        pd.Series(p**2).rolling(3).mean() + pd.Series(p**3).expanding().std()
    ).sum(),
    set_merges_equal_numbers=lambda p: sum(set([p[0] ** 2, p[1], p[0] ** 2, 3.0])),  # noqa: C405
    pandas_decay=lambda p: (
        pd.Series(p**2).diff().ewm(span=3, adjust=False).mean()
        * pd.Series(p**3).ewm(halflife=2 + p[0] ** 2).std()
        + pd.Series(p).where(np.arange(len(p)) != 2).ewm(com=1, min_periods=3).var(bias=True)
    ).sum(),
    pandas_decay_of_data=lambda p: (
        FRAME[["x", "y"]].ewm(alpha=1 / (2 + p[1] ** 2), adjust=False).var().sum().prod()
    ),
)
