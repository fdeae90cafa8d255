"""The data as a picture needs it: matched to a density's columns, with censored values spread out."""

from dataclasses import dataclass

import numpy as np

from entropdf.arrays import Array
from entropdf.data.column import Column
from entropdf.data.measurements import Measurements

SWEEPS = 300


@dataclass(frozen=True)
class Observed:
    """One column's empirical law. Mass that censoring leaves unplaced lies at an infinity."""

    points: Array  # rising
    shares: Array
    rows: float  # effective, without those that are censored on one side
    grain: float  # the step of rounding, or the typical width of an interval
    limits: Array  # at which values were censored

    @classmethod
    def of(cls, data: Measurements | None, j: int, column: Column) -> "Observed | None":
        if data is None:
            return None
        lower, upper, values = data.lower[:, j], data.upper[:, j], data.values[:, j]
        weights = np.ones(len(data)) if data.weights is None else data.weights / data.weights.max()
        lower, upper, values, weights = (a[~np.isnan(values)] for a in (lower, upper, values, weights))
        weights = weights / weights.sum()
        closed = np.isfinite(lower) & np.isfinite(upper)
        shift = column.wrap(values) - values
        lower, upper, values = lower + shift, upper + shift, values + shift
        points = np.unique(values[closed])
        if (lower[np.isinf(upper)] >= points.max(initial=-np.inf)).any():
            points = np.r_[points, np.inf]
        if (upper[np.isinf(lower)] <= points.min(initial=np.inf)).any():
            points = np.r_[-np.inf, points]
        width = float(np.median((upper - lower)[closed])) if closed.any() else 0.0
        rows = weights[closed].sum() ** 2 / (weights[closed] @ weights[closed] or 1)
        shares = _turnbull(points, lower, upper, weights)
        return cls(points, shares, rows, max(column.step, width), values[~closed])

    def cdf(self, x: Array) -> Array:
        return np.r_[0, np.cumsum(self.shares)][self.points.searchsorted(x, "right")]

    def ranked(self, most: int = 600, own: float = 0.5) -> tuple[Array, Array, Array]:
        """Values with the shares below and above them, which hold this much of their `own`.

        Of many, the extremes and some others are kept.
        """
        below, above = (np.cumsum(self.shares[::way])[::way] - (1 - own) * self.shares for way in (1, -1))
        kept = np.flatnonzero(np.isfinite(self.points) & (self.shares > 0))
        if len(kept) > most:
            ranks = np.geomspace(1, len(kept) / 2, most // 2).astype(int)
            kept = kept[np.unique(np.r_[ranks - 1, len(kept) - ranks])]
        return self.points[kept], below[kept], above[kept]


def _turnbull(points: Array, lower: Array, upper: Array, weights: Array) -> Array:
    """Each row shares its weight among the points that it could be. For run-outs this is Kaplan-Meier."""
    first = np.where(np.isinf(upper), points.searchsorted(lower, "right"), points.searchsorted(lower))
    end = np.where(np.isinf(lower), points.searchsorted(upper), points.searchsorted(upper, "right"))
    size, sure = len(points) + 1, end - first == 1
    placed = np.bincount(first[sure], weights[sure], len(points))
    first, end, weights, shares = first[~sure], end[~sure], weights[~sure], placed + 1 / size
    for _ in range(SWEEPS if len(weights) else 0):
        total = np.r_[0, np.cumsum(shares)]
        rates = weights / np.maximum(total[end] - total[first], 1e-12)
        claims = np.cumsum(np.bincount(first, rates, size) - np.bincount(end, rates, size))[:-1]
        shares = placed + shares * np.maximum(claims, 0)
    return shares if len(weights) else placed
