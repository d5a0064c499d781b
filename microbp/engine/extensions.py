"""The one route from the engine to the rest: what a gradient does not need, such as `x.sum()`."""

from functools import cache
from pkgutil import resolve_name
from typing import Any


class Borrowed:
    """A method or property of another class, whose module is imported when it is first used."""

    def __init__(self, path: str) -> None:
        self.member = cache(lambda: resolve_name(path))

    def __get__(self, instance: object, owner: type) -> Any:
        return self.member().__get__(instance, owner)


def borrow(lender: str, names: str) -> type:
    """A base class with these members of the lender."""
    members = {name: Borrowed(f"{lender}.{name}") for name in names.split()}
    return type("Borrower", (), {"__slots__": (), **members})


ArrayMethods = borrow("microbp.arrays.methods:ArrayLike", """
    T all any argmax argmin argsort astype clip conj conjugate copy cumprod cumsum diagonal dot
    flatten imag item logsumexp mT max mean min ndim nonzero norm prod ravel real repeat reshape
    round size softmax squeeze std sum swapaxes take tolist trace transpose var _as_index _coerce
    arctan2 hypot logaddexp maximum minimum __array_function__ __array_ufunc__ __ceil__ __divmod__
    __floor__ __floordiv__ __int__ __matmul__ __mod__ __rdivmod__ __rfloordiv__ __rmatmul__
    __rmod__ __round__ __trunc__""")  # fmt: skip
NodeMethods = borrow("microbp.arrays.tensor:NodeMethods", """
    _apply _as_index _constant _copy_holding _keep_result _op _prev _refuse_conversion _single
    _start_from __copy__ __deepcopy__ __float__ __format__ __getstate__ __reduce_ex__ __setstate__
    """)  # fmt: skip
