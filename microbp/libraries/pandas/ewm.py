"""`ewm`: means and variances in which older entries weigh less."""

from typing import Any

import numpy as np

from microbp.engine.op import Number
from microbp.follow.mutable.tracked import frozen, plain
from microbp.follow.refusal import refusal
from microbp.libraries.pandas.computing import values_of
from microbp.libraries.pandas.labelled import Table, labelled, labels_of


def _running(x: Number, kept: Number) -> Number:
    """yₖ = xₖ + kept · yₖ₋₁ down the rows, by doubling."""
    span = 1
    while span < len(x):
        x, span = np.concatenate([x[:span], x[span:] + kept**span * x[:-span]]), 2 * span
    return x


class ExponentialWindow:
    """What `ewm` gives where the table or the rate of decay is tracked."""

    def __init__(
        self,
        table: Table,
        com: Any = None,
        span: Any = None,
        halflife: Any = None,
        alpha: Any = None,
        min_periods: int = 0,
        adjust: bool = True,
        ignore_na: bool = False,
    ) -> None:
        com, span, halflife, alpha = rates = frozen((com, span, halflife, alpha))
        self._labels, x = labels_of(table), values_of(table)
        if all(x is None or isinstance(x, float | int) for x in plain(rates)):
            self._labels.ewm(*plain(rates))  # pandas says what is wrong with them
        if halflife is not None:
            alpha = 1 - 0.5 ** (1 / halflife)
        elif alpha is None:
            alpha = 1 / (1 + com) if span is None else 2 / (1 + span)
        known = np.asarray(np.isfinite(x))  # pandas takes an infinity for missing here
        seen = np.cumsum(known, 0)
        if (ignore_na or not adjust) and np.any(~known & (seen > 0)):
            raise refusal(
                "pandas' ewm", "across a gap, it has a rule only with its default weights"
            )
        self._weights = known * (1.0 if adjust else np.where(seen == 1, 1.0, alpha))
        self._x, self._kept = np.where(known, x, 0.0), 1 - alpha
        self._total = _running(self._weights, self._kept) + (seen == 0)
        self._seen, self._fewest = seen, max(min_periods or 0, 1)

    def _mean(self, x: Number) -> Number:
        return _running(self._weights * x, self._kept) / self._total

    def _table(self, x: Number, fewest: int = 1) -> Table:
        return labelled(self._labels, np.where(self._seen < max(self._fewest, fewest), np.nan, x))

    def _variance(self, bias: bool) -> Number:
        x = self._x - np.max(self._x, 0)  # any origin will do, and a near one keeps the digits
        variance = np.where(self._seen > 1, self._mean(x * x) - self._mean(x) ** 2, 0.0)
        if bias:
            return variance
        squares = _running(self._weights**2, self._kept**2) / self._total**2
        return variance / np.where(self._seen > 1, 1 - squares, 1.0)

    def mean(self) -> Table:
        return self._table(self._mean(self._x))

    def var(self, bias: bool = False) -> Table:
        return self._table(self._variance(bias), 2 - bias)

    def std(self, bias: bool = False) -> Table:
        return self._table(np.sqrt(self._variance(bias)), 2 - bias)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        raise refusal(f"pandas' ewm().{name}", "it has no derivative rule")
