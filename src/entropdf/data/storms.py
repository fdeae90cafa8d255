"""How the high values of a series gather in runs, each of which is one event."""

from dataclasses import dataclass

import numpy as np

from entropdf.arrays import Array
from entropdf.data.measurements import Measurements
from entropdf.data.trace import is_sorted
from entropdf.record import Record

HIGHEST_SHARE = 0.16  # of the rows, above the first threshold; each further one has half as many
FEWEST_STORMS, FEWEST_VALUES = 30, 20


@dataclass(frozen=True)
class Storms(Record, saved="storms: share index growth error"):
    """The extremal index: storms for each value above a level. It may rise with the level."""

    share: float  # of the rows above the level at which it was measured
    index: float
    growth: float  # the power of -log(share) with which it rises
    error: float  # the standard error of its logarithm

    def index_at(self, share: Array) -> Array:
        return np.minimum(
            self.index * (np.log(np.minimum(share, 0.5)) / np.log(self.share)) ** self.growth, 1
        )

    def share_for(self, rate: Array) -> Array:
        """The share of the rows above the level that `rate` storms pass for each row."""
        share = rate
        for _ in range(8):
            share = np.minimum(rate / self.index_at(share), 1)
        return share


def _index(places: Array, groups: Array | None) -> float:
    """Without groups, the intervals estimator of Ferro and Segers (2003)."""
    if groups is not None:
        return len(np.unique(groups[places])) / len(places)
    gaps = np.diff(places).astype(float)
    if gaps.max() <= 2:
        return 1 / len(places)
    return min(2 * (gaps - 1).sum() ** 2 / len(gaps) / ((gaps - 1) @ (gaps - 2)), 1.0)


def storms_of(rows: Measurements, j: int) -> Storms | None:
    """The rows must be in the order of time. None where high values come alone."""
    values, found = np.nan_to_num(rows.values[:, j], nan=-np.inf), list[tuple[float, float, float]]()
    if rows.tally or (rows.groups is None and is_sorted(rows.values[:, j])):
        return None
    ordered, count = np.sort(values), int(HIGHEST_SHARE * len(values))
    while (
        count >= FEWEST_VALUES
        and len(places := np.flatnonzero(values > ordered[-count - 1])) >= FEWEST_VALUES
    ):
        index = _index(places, rows.groups)
        if index * len(places) >= FEWEST_STORMS or not found:
            found.append((len(places) / len(values), index, index * len(places)))
        count = len(places) // 2
    if not found or min(index for _, index, _ in found) > 0.9:
        return None
    shares, indices, storms = np.transpose(found[-5:])
    x, y, weights = np.log(-np.log(shares)), np.log(indices), np.sqrt(storms)
    x, middle = x - (centre := np.average(x, weights=weights)), np.average(y, weights=weights)
    growth = np.clip(weights * x @ (y - middle) / (weights * x @ x + 1e-9), 0, 1)
    return Storms(
        float(np.exp(-np.exp(centre))), float(np.exp(middle)), float(growth), float(1.5 / weights.min())
    )


def peaks(values: Array, storms: Storms | None, groups: Array | None) -> Array:
    """The highest value of each storm, falling. The longest gaps between high values part the storms."""
    values = np.nan_to_num(values, nan=-np.inf)
    if storms is None:
        return np.sort(values[values > -np.inf])[::-1]
    places = np.sort(np.argsort(-values)[: max(int(storms.share * len(values)), 1)])
    if groups is None:
        count = max(round(storms.index * len(places)), 1)
        starts = np.sort(np.r_[0, 1 + np.argsort(-np.diff(places), kind="stable")[: count - 1]])
    else:
        places = places[np.argsort(groups[places], kind="stable")]
        starts = np.unique(groups[places], return_index=True)[1]
    return np.sort(np.maximum.reduceat(values[places], starts))[::-1]
