"""Match a style's arguments to a function's parameters, by name where the names are plain."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from inspect import Parameter
from typing import Any

from microbp._pickles import picklable
from microbp.diagnose.function.styles import STYLES, Style

# Names that mean the same argument, in lower case and without leading or trailing underscores.
_SYNONYMS = (
    {"thetas", "theta", "nn_params", "parameters", "params", "model", "weights", "w", "ws"},
    {"biases", "bias", "b", "bs"},
    {"input_layer_size", "input_size"},
    {"hidden_layer_size", "hidden_size"},
    {"num_labels", "output_size"},
    {"x", "xs", "inputs"},
    {"y", "ys", "targets", "labels"},
    {"ridge", "lambda", "lambd", "lmbda", "lamda", "lamb", "lam", "λ", "reg", "l2", "weight_decay"},
)
_BIASES, _RIDGE = _SYNONYMS[1], _SYNONYMS[-1]
_NOT_RIDGE = {"lr", "eta", "learning_rate", "rate", "step", "step_size", "eps", "epsilon"}
_POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)


@picklable
@dataclass(frozen=True)
class Binding:
    """Which of the style's arguments, by position, go where in the call."""

    positional: tuple[int, ...]
    keywords: dict[str, int]
    takes_ridge: bool

    def call(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        keywords = {name: arguments[i] for name, i in self.keywords.items()}
        return function(*(arguments[i] for i in self.positional), **keywords)


def bind(function: Callable[..., Any], style: Style) -> Binding | None:
    """Work out how to call `function`, or return None if its parameters do not fit the style."""
    meanings = [_meaning(name) for name in style.parameters]
    as_documented = Binding(tuple(range(len(meanings))), {}, _RIDGE in meanings)
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):  # compiled functions may not tell
        return as_documented
    if any(parameter.kind == Parameter.VAR_POSITIONAL for parameter in parameters):
        return as_documented
    parameters = [parameter for parameter in parameters if parameter.kind != Parameter.VAR_KEYWORD]

    meant = [_meaning(parameter.name) for parameter in parameters]
    place = {
        parameter.name: meanings.index(meaning)
        for parameter, meaning in zip(parameters, meant, strict=True)
        if meaning in meanings and meant.count(meaning) == 1
    }
    left = [i for i in range(len(meanings)) if i not in place.values()]
    for parameter in parameters:
        if left and parameter.name not in place and _may_take(parameter, meanings[left[0]]):
            place[parameter.name] = left.pop(0)

    unfilled = any(p.default is Parameter.empty and p.name not in place for p in parameters)
    if unfilled or any(meanings[i] not in (_BIASES, _RIDGE) for i in left):
        return None
    positional = []
    for parameter in parameters:
        if parameter.kind not in _POSITIONAL or parameter.name not in place:
            break
        positional.append(place.pop(parameter.name))
    return Binding(tuple(positional), place, as_documented.takes_ridge and not left)


def _meaning(name: str) -> set[str] | None:
    return next((names for names in _SYNONYMS if name.lower().strip("_") in names), None)


def _may_take(parameter: Parameter, meaning: set[str] | None) -> bool:
    """Whether a parameter with an unfamiliar name can stand for the next argument."""
    if parameter.kind not in _POSITIONAL or parameter.name == "self":
        return False
    if meaning is not _RIDGE or parameter.default is Parameter.empty:
        return True
    numeric = parameter.default is None or type(parameter.default) in (int, float)
    return numeric and parameter.name not in _NOT_RIDGE


def describe_misfit(function: Callable[..., Any], style: Style) -> str:
    """Say why `bind` failed, and which other style would do."""
    names = list(inspect.signature(function).parameters)
    text = (
        f"Your function takes ({', '.join(names)}), but style {style.name!r} calls it with "
        f"{style.signature}.\n"
    )
    fitting = [other.name for other in STYLES.values() if bind(function, other)]
    if fitting:
        return text + f"Its parameters would fit style {' or '.join(map(repr, fitting))}."
    return text + "Wrap it in a small function with those parameters, and diagnose that."
