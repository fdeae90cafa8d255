"""Which stretch of a column a picture shows, and in which bins."""

from dataclasses import dataclass

import numpy as np

from entropdf.arrays import Array
from entropdf.data.column import Column
from entropdf.plots.observed import Observed

REACH = 1.0  # past the data, in their ranges
SHORT_COUNT = 20  # so few values are all shown, however rare the last ones are


def near_data(column: Column) -> tuple[float, float]:
    """Heavy censoring leaves most of a law far past its data, which a picture must not shrink to a dot."""
    reach = REACH * (column.seen[1] - column.seen[0])
    return (column.seen[0] - reach, column.seen[1] + reach) if 0 < reach < np.inf else (-np.inf, np.inf)


@dataclass(frozen=True)
class View:
    column: Column
    low: float
    high: float
    spread: float  # the interquartile range
    is_cut: bool  # a heavy tail or an outlier runs on past an end

    @classmethod
    def of(cls, column: Column, draws: Array) -> View:
        first, last = near_data(column)
        near = draws[(draws >= first) & (draws <= last)]
        draws = near if len(near) > 20 else np.linspace(*column.seen, 100)
        smooth = draws[~column.at_atom(draws)]
        q = np.quantile(smooth if len(smooth) > 20 else draws, [0.002, 0.05, 0.25, 0.75, 0.95, 0.998])
        spread, span = q[3] - q[2] or column.scale, q[4] - q[1] or column.scale
        if column.periodic:
            return cls(column, column.low, column.high, spread, False)
        seen = np.where(np.isfinite(column.seen), column.seen, q[[0, 5]])
        cut = np.array([q[1] - seen[0], seen[1] - q[4]]) > 2 * span
        cut &= column.kind != "count" or seen[1] - seen[0] > SHORT_COUNT
        low = q[1] - 0.6 * span if cut[0] else min(seen[0], max(q[0], q[1] - span))
        high = q[4] + 0.6 * span if cut[1] else max(seen[1], min(q[5], q[4] + span))
        low, high = min((low, *column.atoms)), max((high, *column.atoms))
        margin = 0.05 * (high - low)
        return cls(column, max(low - margin, column.low), min(high + margin, column.high), spread, any(cut))

    @property
    def limits(self) -> tuple[float, float]:
        """Of the axis: a bound or a point mass must not hide under the frame."""
        margin = 0 if self.column.periodic else 0.015 * (self.high - self.low)
        return self.low - margin, self.high + margin

    def grid(self, size: int) -> Array:
        """Where to draw a curve: off the point masses, at which the pdf is a probability."""
        x = self.low + (self.high - self.low) * np.linspace(1e-6, 1 - 1e-6, size)
        return x[~self.column.at_atom(x)]

    def histogram(self, observed: Observed) -> tuple[Array, Array]:
        """Heights and edges. A bin holds whole steps of rounded data, or the bars would form a comb."""
        column, grain, length = self.column, observed.grain, self.high - self.low
        smooth = np.isfinite(observed.points) & ~column.at_atom(observed.points)
        points, shares = observed.points[smooth], observed.shares[smooth]
        inside = points[(points >= self.low) & (points <= self.high)]
        if not len(inside):
            return np.zeros(1), np.array([self.low, self.high])
        root = np.cbrt(observed.rows * shares.sum())
        width = max(min(2 * self.spread, length / 3.5) / root, length / 90)
        start, end = inside[0] - grain / 2, inside[-1] + grain / 2
        if column.periodic:
            start = column.low - grain / 2
            end, points = start + length, start + (points - start) % length
        if grain > width / 20:
            width = grain * max(round(width / grain), 1)
        edges = np.linspace(start, end, max(round((end - start) / width), 1) + 1)
        if grain > width / 20:
            edges = start + width * np.arange(np.ceil((end - start) / width - 1e-6) + 1)
        edges = np.unique(edges.clip(*((start, end) if column.periodic else (column.low, column.high))))
        if len(edges) < 2:
            edges = np.array([start - width / 2, start + width / 2])
        return np.histogram(points, edges, weights=shares)[0] / np.diff(edges), edges
