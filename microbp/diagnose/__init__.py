"""Find where someone's own backpropagation leaves the truth.

`script` judges a learner's program, and `submission` runs that and reports on it. `function`
examines a function that returns gradients. The slips that have names are in `catalogue`.
"""

import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any, overload

from microbp.diagnose.function import diagnose_function
from microbp.diagnose.function.conventions import Keywords
from microbp.diagnose.function.report import Diagnosis
from microbp.diagnose.submission.process import SECONDS, Settings, require_handout, time_limit
from microbp.diagnose.submission.report import ScriptDiagnosis, diagnose_script
from microbp.diagnose.submission.source import require_script

__all__ = ["Diagnosis", "ScriptDiagnosis", "diagnose"]


@overload
def diagnose(
    fn: str | os.PathLike[str],
    *,
    mend: bool = ...,
    timeout: float = ...,
    args: Sequence[str] = ...,
    stdin: str = ...,
    handout: str | os.PathLike[str] | None = ...,
    trust: bool = ...,
) -> ScriptDiagnosis: ...
@overload
def diagnose(
    fn: Callable[..., Any],
    style: str = ...,
    *,
    activation: str | None = ...,
    output: str | None = ...,
    loss: str | None = ...,
    sizes: Iterable[int] | None = ...,
    first_label: int | None = ...,
    seed: int = ...,
) -> Diagnosis: ...
def diagnose(
    fn: Callable[..., Any] | str | os.PathLike[str],
    style: str = "thetas",
    *,
    activation: str | None = None,
    output: str | None = None,
    loss: str | None = None,
    sizes: Iterable[int] | None = None,
    first_label: int | None = None,
    seed: int = 0,
    mend: bool = True,
    timeout: float = SECONDS,
    args: Sequence[str] = (),
    stdin: str = "",
    handout: str | os.PathLike[str] | None = None,
    trust: bool = True,
) -> Diagnosis | ScriptDiagnosis:
    """Check your own backpropagation, and say where it goes wrong.

    A script or a notebook is run for a few training steps, in a process that cannot change your
    files. A function is called on small networks: the keywords decide what it is meant to
    compute, then the cost that it returns, then its style. An exception in either is reported in
    the result, not raised.

    Args:
        fn: The path of a script or a notebook; or a function that returns the gradients, or
            `(cost, gradients)`.
        style: What `fn` takes: `"thetas"` for `(thetas, X, Y, ridge)`, `"unrolled"` for
            `(nn_params, input_layer_size, hidden_layer_size, num_labels, X, y, lambda_)`,
            `"nielsen"` for `(biases, weights, x, y)`, `"columns"` for `(parameters, X, Y, lambd)`
            or `"cs231n"` for `(params, X, y, reg)`.
        activation: The hidden units: `"sigmoid"`, `"tanh"` or `"relu"`.
        output: The output layer: `"sigmoid"`, `"softmax"` or `"linear"`.
        loss: `"cross_entropy"`, `"deviance"` or `"squared"`.
        sizes: The units in each layer, such as `(3, 4, 2)`, for code that is fixed to one network.
        first_label: 0 or 1, the number of the first class in `y`. Left out, `"unrolled"` takes
            either and `"cs231n"` takes 0.
        seed: Picks the probes.
        mend: For a script, whether to offer a mend and advice. False gives a hint alone.
        timeout: For a script, the seconds that the check may take.
        args: For a script, its command-line arguments.
        stdin: For a script, what it reads as its input. A prompt beyond that gets an empty line.
        handout: For a script, a folder whose data and modules it finds beside its own.
        trust: For a script, False takes away the network, your environment variables, and all
            files but its folder, the handout and Python's installation.

    Examples:
        >>> import numpy as np
        >>> def backprop(thetas, X, Y, ridge):  # logistic regression, with a slip
        ...     (theta,) = thetas
        ...     A = np.c_[np.ones(len(X)), X]
        ...     delta = 1 / (1 + np.exp(-A @ theta.T)) - Y
        ...     return [(delta.T @ A + ridge * theta) / len(X)]
        >>> report = diagnose(backprop, sizes=(3, 2))
        >>> report.ok, report.equations, report.layers, report.mistakes
        (False, ['ridge'], [1], ['bias_penalised'])
    """
    keywords = Keywords(activation, output, loss)
    if isinstance(fn, str | os.PathLike):
        if (style, *keywords, sizes, first_label, seed) != ("thetas", *[None] * 5, 0):
            raise ValueError(
                "a script is checked as it is. The style and the other options that describe a "
                "network are for a function."
            )
        if isinstance(args, str) or not isinstance(stdin, str):
            raise TypeError('args is a list and stdin a string, as in args=["300"], stdin="y\\n".')
        path, words = require_script(fn), [*map(str, args)]
        within = None if trust else [path.absolute().parent.resolve()]
        given = time_limit(timeout), words, stdin, require_handout(handout), within
        return diagnose_script(path, path.name, Settings(mend, *given))
    if args or stdin or handout or not trust:
        raise ValueError("args, stdin, handout and trust are for a script.")
    if not callable(fn):
        raise TypeError(
            f"diagnose needs the path of a script, or a function, not {type(fn).__name__}. Pass "
            "the function itself, without calling it."
        )
    return diagnose_function(fn, style, keywords, sizes, first_label, seed)
