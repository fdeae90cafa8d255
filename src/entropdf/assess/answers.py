"""Quantiles and probabilities as a user gets them: with an interval, and whether the data reaches there."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from entropdf.arrays import Array
from entropdf.assess.uncertainty import Uncertainty, usual_count
from entropdf.density.conditional import Conditional
from entropdf.density.density import Density

Statistic = Callable[[Density], Array]
Bracket = Callable[[Statistic], tuple[Array, Array]]  # gives a statistic's interval


@dataclass(frozen=True)
class Answer:
    value: float
    low: float  # NaN where no interval was asked for
    high: float
    beyond_data: bool

    def texts(self) -> tuple[str, str]:
        """The value and the interval, to the digits that the interval's width leaves meaningful."""
        if np.isnan(self.low):
            return f"{self.value:.6g}", ""
        width = self.high - self.low
        is_measurable = 0 < width < np.inf and 0 < abs(self.value) < np.inf
        digits = int(np.clip(np.log10(abs(self.value) / width) + 3, 3, 15)) if is_measurable else 6
        value, low, high = (f"{float(f'{x:.{digits}g}'):.15g}" for x in (self.value, self.low, self.high))
        return value, f"{low} to {high}"


def bracket_of(
    fitted: Density | Conditional, derive: Callable[[Any], Density], level: float, rng: int
) -> Bracket:
    """For statistics of `derive(fitted)`, such as a conditional, with enough replicates for the level."""
    count = max(usual_count(fitted), int(np.ceil(2 / (1 - level) - 1 - 1e-9)))
    whole = Uncertainty.of(fitted, rng, count)
    part = Uncertainty(derive(fitted), tuple(map(derive, whole.replicates)))
    return lambda statistic: part.interval(statistic, level)


def quantiles(
    density: Density, p: Sequence[float], upper: bool, bracket: Bracket | None
) -> dict[str, list[Answer]]:
    """For each column but those of labels, the values with probability `p` below or, if `upper`, above."""
    columns = [column for column in density.columns if not column.labels]

    def statistic(other: Density) -> Array:
        margins = (other.marginal(column.name) for column in columns)
        return np.array([margin.isf(p) if upper else margin.ppf(p) for margin in margins])

    values, seen = statistic(density), np.array([column.seen for column in columns])
    low, high = bracket(statistic) if bracket else np.full((2, *values.shape), np.nan)
    outside = (values < seen[:, :1]) | (values > seen[:, 1:])
    # A point mass, or a count at its bound, is the quantile of a whole range of p, however rare its end.
    masses = [(c.low, c.high) if c.kind == "count" else c.atoms for c in columns]
    on_atom = np.array(list(map(np.isin, values, masses, strict=True)))
    beyond = outside | (_is_unseen(density, np.array(p)) & ~on_atom)
    return {
        column.name: list(map(Answer, *(a[j].tolist() for a in (values, low, high, beyond)), strict=True))
        for j, column in enumerate(columns)
    }


def _answers(statistic: Statistic, density: Density, bracket: Bracket | None, beyond: Any) -> list[Answer]:
    values = statistic(density)
    low, high = bracket(statistic) if bracket else np.full((2, *values.shape), np.nan)
    columns = np.broadcast_arrays(values, low, high, beyond)
    return list(map(Answer, *(column.ravel().tolist() for column in columns), strict=True))


def life(density: Density, ages: Sequence[float], bracket: Bracket | None) -> dict[str, list[Answer]]:
    """For each of the answers of life data, its value at each age."""
    x, (first, last) = np.array(ages, float), density.columns[0].seen
    statistics: dict[str, Statistic] = {
        "failed": lambda d: d.cdf(x),
        "hazard": lambda d: d.hazard(x),
        "cumulative hazard": lambda d: d.cumulative_hazard(x),
        "restricted mean": lambda d: d.restricted_mean(x),
    }
    return {
        name: _answers(one, density, bracket, (x < first) | (x > last)) for name, one in statistics.items()
    }


def return_levels(
    density: Density, periods: Sequence[float], per: float, bracket: Bracket | None
) -> list[Answer]:
    beyond = np.multiply(periods, per) > density.report.rows
    return _answers(lambda d: d.return_level(periods, per), density, bracket, beyond)


def probability(
    density: Density,
    above: Mapping[str, float],
    below: Mapping[str, float],
    bracket: Bracket | None,
    equal: Mapping[str, Any] | None = None,
) -> tuple[Answer, float]:
    """P(above < X ≤ below), as `sf` and `cdf` count a point mass, and its numerical error."""
    lower = {name: np.nextafter(x, np.inf) for name, x in above.items()} | dict(equal or {})
    upper = {name: lower[name] if above.get(name) == x else x for name, x in below.items()} | dict(
        equal or {}
    )
    mass = density.probability(lower, upper)
    low, high = (
        bracket(lambda d: np.array(d.probability(lower, upper).value)) if bracket else (np.nan, np.nan)
    )
    outside = any(
        above.get(column.name, -np.inf) >= column.seen[1] or below.get(column.name, np.inf) < column.seen[0]
        for column in density.columns
        if not column.periodic
    )
    beyond = outside or bool(_is_unseen(density, np.array(mass.value)))
    return Answer(mass.value, float(low), float(high), beyond), mass.error


def _is_unseen(density: Density, p: Array) -> Array:
    """Whether the event, or its opposite, is expected in less than one row of the data."""
    rarity = np.minimum(p, 1 - p)
    return (rarity > 0) & (rarity * density.report.effective_rows < 1)
