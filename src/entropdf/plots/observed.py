"""The data as a picture needs it: matched to a density's columns, with censored values spread out."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from entropdf.arrays import Array
from entropdf.data.column import Column
from entropdf.data.measurements import Measurements
from entropdf.data.turnbull import self_consistent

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
    def of(
        cls, data: Measurements | None, j: int, column: Column, cdf: Callable[[Array], Array] | None = None
    ) -> Observed | None:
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
        boxes, windows = _ranges(points, lower, upper), None
        if (
            data.windows is not None
            and np.isfinite(ends := data.windows[~np.isnan(data.values[:, j]), :, j]).any()
        ):
            starts, stops = _ranges(points, *ends.T)
            windows = np.minimum(starts, boxes[0]), np.maximum(stops, boxes[1])
        shares = self_consistent(len(points), boxes, windows, weights, SWEEPS)
        if windows is not None and cdf is not None:  # the data say nothing of the share that no window shows
            low, high = cdf(np.array([ends[:, 0].min(), ends[:, 1].max()]))
            points, shares = np.r_[-np.inf, points, np.inf], np.r_[low, (high - low) * shares, 1 - high]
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


def _ranges(points: Array, lower: Array, upper: Array) -> tuple[Array, Array]:
    first = np.where(
        np.isinf(upper) & np.isfinite(lower), points.searchsorted(lower, "right"), points.searchsorted(lower)
    )
    end = np.where(
        np.isinf(lower) & np.isfinite(upper), points.searchsorted(upper), points.searchsorted(upper, "right")
    )
    return first, end
