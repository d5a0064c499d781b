"""The rules for the linear filters of `scipy.ndimage`, on which its Gaussian filters are built."""

from functools import partial
from typing import Any

import numpy as np

from microbp import follow
from microbp.arrays.convert import operand
from microbp.engine.op import Number, Rule
from microbp.follow.registry import in_place
from microbp.libraries.scipy.convolution import convolve, flipped
from microbp.libraries.scipy.refusal import refuse
from microbp.libraries.signatures import arguments_of, existing
from microbp.ops.signal import padded

_MODES = {"reflect": "symmetric", "mirror": "reflect", "nearest": "edge", "wrap": "wrap"}
_MODES |= {"constant": "constant", "grid-mirror": "symmetric"}


def _correlate(
    input: Number,
    weights: Any,
    mode: str = "reflect",
    cval: Any = 0.0,
    origin: Any = 0,
    axes: Any = None,
    convolving: bool = False,
) -> Number:
    weights = operand(weights)
    if axes is not None or weights.ndim != input.ndim:
        refuse("scipy.ndimage", "has a derivative rule for weights with the input's own axes only")
    shifts = zip(weights.shape, np.broadcast_to(origin, input.ndim), strict=True)
    widths = [(k // 2 + shift, (k - 1) // 2 - shift) for k, shift in shifts]
    if convolving:
        widths = [pair[::-1] for pair in widths]
    x = padded(input, widths, _MODES.get(mode) or _MODES[mode.removeprefix("grid-")], operand(cval))
    return convolve(x, weights if convolving else flipped(weights), mode="valid", method="direct")


def _correlate1d(
    input: Number, weights: Any, axis: int = -1, origin: int = 0, **options: Any
) -> Any:
    along = np.arange(input.ndim) == axis % input.ndim
    weights = operand(weights).reshape(np.where(along, -1, 1).tolist())
    return _correlate(input, weights, origin=along * origin, **options)


def _uniform_filter1d(input: Number, size: int, **options: Any) -> Number:
    return _correlate1d(input, np.full(size, 1 / size), **options)


def _with_output(function: Any, rule: Rule) -> Rule:
    @in_place
    def filtered(*args: Any, **kwargs: Any) -> Any:
        options = arguments_of(function, args, kwargs)
        output, options = options.pop("output", None), follow.frozen(options)
        is_buffer = hasattr(output, "__len__") and not isinstance(output, type | str | np.dtype)
        kind = output.dtype if is_buffer else output
        kind = getattr(options["input"], "dtype", float) if kind is None else kind
        if np.dtype(kind) != float:
            refuse(
                f"scipy.ndimage.{function.__name__}", "rounds to its input's type; give it floats"
            )
        result = rule(**options | {"input": operand(options["input"])})
        if not is_buffer:
            return follow.thawed(result)
        follow.store(output, ..., result)
        return output

    return filtered


_RULES: dict[str, Rule] = {
    "correlate": _correlate,
    "convolve": partial(_correlate, convolving=True),
    "correlate1d": _correlate1d,
    "uniform_filter1d": _uniform_filter1d,
}
RULES = {
    function: _with_output(function, rule)
    for name, rule in _RULES.items()
    for function in existing("scipy.ndimage", f"{name} _filters.{name}")
}
